// Package fakesearch is an Elasticsearch 8 in memory, for the simulator. It answers the requests that Tailrace sends, and
// shares no code with Tailrace. TestSameAnswersAsTheRealEngine compares it with a real engine.
//
// It starts no goroutine and never waits, so it can run inside a testing/synctest bubble. Its answers depend only on the
// requests and the clock.
//
// It models one node without security, index templates or ingest pipelines, and each index has one shard.
package fakesearch

import (
	"slices"
	"sync"
	"time"
)

// Options configure an Engine.
type Options struct {
	// GCDeletes, if set, is how long every index remembers a delete. Otherwise index.gc_deletes decides, by default 60s.
	GCDeletes time.Duration
	// RejectItem, if set, may refuse one item of a bulk request with a status, such as 429 or 400. Zero accepts it.
	// It is given the physical index, and runs under the engine's lock.
	RejectItem func(index, id string) int
	// OnWrite, if set, is told of each write that is applied, even the delete of a document that did not exist. It is given
	// the physical index, and source is nil for a delete. It may keep source but not change it. It runs under the engine's lock.
	OnWrite func(index, id string, version int64, source []byte)
}

// An Engine is one node with its indexes. It is safe for concurrent use.
type Engine struct {
	options Options

	mu          sync.Mutex
	cluster     cluster
	scrolls     scrolls
	unsupported []string
}

// New makes an engine without indexes.
func New(options Options) *Engine {
	return &Engine{options: options, cluster: cluster{replies: map[address][]byte{}}}
}

// Searchable gives the _source of each document by its id, as a search of that index or alias finds them now. It gives nil
// if there is no such name. The result never changes, and the caller must not change it either.
func (e *Engine) Searchable(name string) map[string][]byte {
	e.mu.Lock()
	defer e.mu.Unlock()
	var all map[string][]byte
	for _, x := range e.cluster.indexes {
		if !x.answersTo(name) {
			continue
		}
		x.shard.catchUp(time.Now())
		all = union(all, x.shard.sources())
	}
	return all
}

// Resolve gives the physical indexes behind a name, in order of their names.
func (e *Engine) Resolve(name string) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	var names []string
	for _, x := range e.cluster.behind(name) {
		names = append(names, x.name)
	}
	return names
}

// DeleteIndex deletes the index of that name, or those behind that alias.
func (e *Engine) DeleteIndex(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, x := range e.cluster.behind(name) {
		e.cluster.remove(x)
	}
}

// A Snapshot is a copy of an engine's files.
type Snapshot struct{ indexes []*index }

// Snapshot copies the engine's files. They hold every acknowledged write.
func (e *Engine) Snapshot() *Snapshot {
	e.mu.Lock()
	defer e.mu.Unlock()
	return &Snapshot{indexes: copyIndexes(e.cluster.indexes)}
}

// Restore restarts the engine with older files. Each index keeps the uuid that it had in them.
func (e *Engine) Restore(files *Snapshot) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cluster.indexes = copyIndexes(files.indexes)
	e.start()
}

// Restart restarts the engine with its own files. Every write becomes searchable, and open scrolls are lost. So is the
// memory of recent deletes, as after a real node's clean shutdown.
func (e *Engine) Restart() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.start()
}

func (e *Engine) start() {
	e.scrolls.open = nil
	e.cluster.reopen(time.Now())
}

// Unsupported describes each distinct request that the engine did not understand, up to 100. Each was answered with a 400.
func (e *Engine) Unsupported() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.unsupported)
}

func (e *Engine) noteUnsupported(description string) {
	const limit = 100
	if len(e.unsupported) < limit && !slices.Contains(e.unsupported, description) {
		e.unsupported = append(e.unsupported, description)
	}
}
