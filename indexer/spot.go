package indexer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/drift"
	"tailrace/indexer/internal/spotcheck"
	"tailrace/internal/change"
)

const (
	spotReason = "a spot check found documents that differ from MySQL"
	// The walks through an index and through its tables aim to come round in turnsPerLap turns. They skip over at most
	// maxStride keys for each one that is checked, which bounds what MySQL reads.
	turnsPerLap, maxStride = 8, 40
)

// runSpotChecks checks every index in turn, until the context ends.
func (k *Keeper) runSpotChecks(ctx context.Context) {
	checks := make([]*spotcheck.Check, len(k.indexes))
	for i, x := range k.indexes {
		checks[i] = x.spot
	}
	// An outage shows in the status by itself, and there the time of the last spot check shows that they have stopped.
	spotcheck.Run(ctx, checks, k.options.SpotCheck.Rate, func(position int, err error) {
		k.indexes[position].logger.Debug("a spot check failed", zap.Error(err))
	})
}

// describeSpotChecks adds to a status what they have found.
func (x *index) describeSpotChecks(s *Status) {
	spot := x.spot.Status()
	s.SpotChecked, s.SpotDiffered, s.SpotCheckedAt = spot.Checked, spot.Differed, spot.At
	found := fmt.Sprintf("A spot check found documents of the index %q that differ from MySQL, with no binlog event to explain it.", x.name)
	switch {
	case slices.ContainsFunc(s.Jobs, func(job change.Job) bool { return job.Reason == spotReason }):
		s.Differs = found + " The whole index is being compared and repaired."
	case spot.Unmended && x.options.SpotCheck.Repair:
		s.Differs = found + " Writing them again did not help. To fix it: look for another program that writes to the index, or a proxy that drops writes."
	case spot.Unmended:
		s.Differs = found + " To fix it: tailrace verify " + x.name + " --repair"
	}
	if skipped := nameableFields(spot.Skipped); len(skipped) > 0 {
		const shown = 10
		s.Warnings = append(s.Warnings, fmt.Sprintf("Spot checks of the index %q skip fields that the search engine changes or does not store: %s.",
			x.name, strings.Join(skipped[:min(len(skipped), shown)], ", ")))
	}
	if spot.Dropped {
		s.Warnings = append(s.Warnings, fmt.Sprintf("Spot checks of the index %q do not look for missing documents, because its ingest pipeline drops some.", x.name))
	}
}

// nameableFields cuts each path to its first name. The names inside a JSON column are row data.
func nameableFields(paths []string) (names []string) {
	for _, path := range paths {
		name, _, _ := strings.Cut(path, ".")
		names = append(names, name)
	}
	return slices.Compact(names)
}

// A spotTarget is an index as its spot checks see it. Only their goroutine uses its fields.
type spotTarget struct {
	index *index
	// after is where the walk through the index goes on from, in the engine's own order of documents.
	after int64
	// storage and effect are as the last sample with a difference found them.
	storage drift.Storage
	effect  ingestEffect
}

func (s *spotTarget) Ready() bool {
	x := s.index
	e := x.entry.Load()
	live := e.Live
	jobs, held := x.source.Jobs(live.Name)
	if e.Next != nil { // the live index is not copied again if its mapping cannot hold the table, so its replacement counts too
		replacing, heldBack := x.source.Jobs(e.Next.Name)
		held += heldBack
		jobs = append(jobs, slices.DeleteFunc(replacing, func(job change.Job) bool { return !job.Stale })...)
	}
	// Cascades may follow each other without a break. A proof waits for those that are under way.
	busy := slices.ContainsFunc(jobs, func(job change.Job) bool { return job.Kind != "cascade" })
	return live.Identity != "" && live.obstacle() == "" && !busy && held == 0
}

func (s *spotTarget) Sample(ctx context.Context, documents int, keys []string) (change.Report, error) {
	m := s.index.live.Load()
	documents = max(2, documents-len(keys))
	picks := documents * 2 / 5
	walk, err := m.client.Walk(ctx, m.physical, s.after, max(1, picks)*maxStride/2, turnsPerLap)
	if err != nil {
		return change.Report{}, err
	}
	s.after = walk.Next
	keys, routed := slices.Clone(keys), false
	for _, each := range change.Spread(walk.Documents, max(1, picks)) {
		if key, known := change.KeyOf(each.ID); known {
			keys = append(keys, key)
		}
		routed = routed || each.Routing != "" && walk.Shards > 1
	}
	rows := documents - picks
	stride := min(max(walk.Total/(rows*turnsPerLap)+1, 1), maxStride)
	report, err := s.compare(ctx, m, change.Sample{Keys: keys, Rows: rows, Stride: stride})
	if err == nil && routed { // another program has written these, and a request by id may not find them
		err = m.options.Engine.findStrays(ctx, m.physical, false, &report)
	}
	if err != nil || !slices.ContainsFunc(report.Examples, func(d change.Difference) bool { return !d.InFlight }) {
		return report, err
	}
	found, err := m.options.Engine.require(ctx, m.physical)
	if err != nil {
		return report, err
	}
	s.storage = storageOf(found)
	s.effect, err = m.options.Engine.ingestEffect(ctx, m.physical, found)
	return report, err
}

func (s *spotTarget) Rewrite(ctx context.Context, keys []string) ([]change.Difference, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	report, err := s.compare(ctx, s.index.live.Load(), change.Sample{Keys: keys, Rewrite: true})
	return report.Examples, err
}

func (s *spotTarget) compare(ctx context.Context, m *mirror, sample change.Sample) (change.Report, error) {
	report, err := m.source.Verify(ctx, m.physical, change.Verification{Sample: &sample})
	if err != nil || len(report.Examples) == 0 {
		return report, err
	}
	listed, _, err := m.parked.load(ctx)
	_, overflowed := listed[overflowID]
	// What was found in an index that has since been replaced or blocked says nothing.
	void := overflowed || s.index.live.Load() != m || !s.Ready()
	report.Examples = slices.DeleteFunc(report.Examples, func(d change.Difference) bool {
		_, isParked := listed[d.ID]
		return isParked || void
	})
	return report, err
}

func (s *spotTarget) MayAlter(field change.Field) bool {
	if s.storage.Synthetic {
		return true
	}
	if s.index.options.SpotCheck.Repair { // the document has just been written again, which is evidence enough
		return s.storage.Ingested || field.Absent
	}
	return s.storage.Ingested && (s.effect.unread || s.effect.Mentions(field.Path))
}

func (s *spotTarget) MayDrop() bool { return s.storage.Ingested && s.effect.Drops }

func (s *spotTarget) Repair(ctx context.Context) error {
	x := s.index
	m := x.live.Load()
	x.logger.Warn(spotReason + "; comparing and repairing the whole index")
	// A comparison cannot see the fields that are left out of _source, so then all is written again.
	request := change.Request{Reason: spotReason, Stale: true, Compare: !s.storage.Hides(), Since: time.Now()}
	if err := x.source.Resync(ctx, m.physical, request); err != nil {
		return err
	}
	if was := x.drift.Load(); was != nil { // the repair covers what the last verify found
		x.drift.Store(&Drift{At: was.At})
	}
	return x.options.Engine.findStrays(ctx, m.physical, true, new(change.Report)) // the comparison looks only by id
}

func (s *spotTarget) Count(ctx context.Context) error {
	report, err := s.index.Verify(ctx, s.index.name, change.Verification{})
	if err == nil && report.Remaining > 0 {
		s.index.logger.Warn(spotReason+", and repair is off", zap.Int("missing", report.Missing), zap.Int("stale", report.Stale), zap.Int("extra", report.Extra))
	}
	return err
}
