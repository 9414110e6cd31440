// Package catalog is what the indexer stores in the queue's state. The index manager and the writers may run in
// different processes, and this state is all that passes between them.
package catalog

import (
	"context"
	"crypto/rand"
	"slices"

	"tailrace/internal/stored"
	"tailrace/queue"
)

// The keys of the queue's state. They are stored, so they cannot change.
const (
	// EntryPrefix is followed by a configured name, and holds an Entry.
	EntryPrefix = "index/"
	// AbandonedPrefix is followed by the name of a physical index whose rule is gone, and which may still have its aliases.
	AbandonedPrefix = "abandoned/"
	// SuspectPrefix holds lists of Suspects.
	SuspectPrefix = "suspect/"
	// WriterErrorPrefix is followed by a physical index's name, and holds the error of a writer in another process.
	WriterErrorPrefix = "trouble/"
	// CeilingPrefix holds CeilingRequests.
	CeilingPrefix = "ceiling/"

	schemaRevisionPrefix = "shape/"
	restorePrefix        = "restore/"
	parkedPrefix         = "parked/" // followed by a physical index's name and a document's id
)

// SchemaRevisionKey holds a number that changes when those who render an index's documents have to read the
// definitions of its tables again. For a rule with tenants, the name of a group after it gives the number for that group.
func SchemaRevisionKey(physicalName string) string { return schemaRevisionPrefix + physicalName + "/" }

// RestoreKey holds the settings that a first load has turned off, as the index's _meta does.
func RestoreKey(physicalName string) string { return restorePrefix + physicalName + "/" }

// Suspects are keys whose documents may be wrong after a write. The source reads them again.
type Suspects struct {
	Topic string   `json:"topic"`
	Keys  []string `json:"keys"`
	// Conflict is the highest version for which the index Target refused one of them.
	Target   string `json:"target,omitempty"`
	Conflict uint64 `json:"conflict,omitempty"`
}

// A CeilingRequest asks the source to raise the ceiling of a physical index above a version. The source then deletes it.
type CeilingRequest struct {
	Index   string `json:"index"`
	Version uint64 `json:"version"`
}

// pipelineKey holds the random name by which the indexes know this stored state.
const pipelineKey = "pipeline"

// LoadPipelineName gives the name of this pipeline, or "" if it has none yet.
func LoadPipelineName(ctx context.Context, log queue.Queue) (string, error) {
	names, err := stored.Load[string](ctx, log, pipelineKey)
	return names[""], err
}

// EnsurePipelineName gives the name of this pipeline, and makes one up the first time.
func EnsurePipelineName(ctx context.Context, log queue.Queue) (string, error) {
	name, err := LoadPipelineName(ctx, log)
	if err != nil || name != "" {
		return name, err
	}
	name = rand.Text()
	return name, stored.Put(ctx, log, pipelineKey, name)
}

// Release deletes the consumer group of a physical index. If withState is set, it also deletes what is stored under its name.
func Release(ctx context.Context, log queue.Queue, p PhysicalIndex, withState bool) error {
	if err := log.DeleteGroup(ctx, p.Group); err != nil || !withState {
		return err
	}
	keys := []string{RestoreKey(p.Name), WriterErrorPrefix + p.Name}
	for _, prefix := range []string{SchemaRevisionKey(p.Name), ParkedIn(log, p.Name).Prefix, RejectionsOf(p.Name)} {
		err := queue.ScanState(ctx, log, prefix, false, func(name string, _ []byte) error {
			keys = append(keys, prefix+name)
			return nil
		})
		if err != nil {
			return err
		}
	}
	for some := range slices.Chunk(keys, 10_000) {
		if err := stored.Delete(ctx, log, some...); err != nil {
			return err
		}
	}
	return nil
}
