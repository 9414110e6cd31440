// Package state is the keyed state that commits with the log: a sorted map in memory, whose prefixes can be watched.
package state

import (
	"iter"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/google/btree"

	"tailrace/queue/internal/notify"
)

// maxWatched bounds the prefixes with a version. Beyond it all are forgotten, which watchers see as a change.
const maxWatched = 1 << 14

// An entry keeps its key and its value in one allocation.
type entry struct {
	text     string
	keyBytes int
}

func (e entry) key() string { return e.text[:e.keyBytes] }

type watched struct {
	version uint64
	changed notify.Signal
}

// A Map is safe for concurrent use.
type Map struct {
	mu      sync.Mutex
	tree    *btree.BTreeG[entry]
	watched map[string]*watched
	lengths map[int]struct{} // of the watched prefixes
	clock   uint64
}

// New returns an empty map.
func New() *Map {
	return &Map{
		tree:    btree.NewG(32, func(a, b entry) bool { return a.key() < b.key() }),
		watched: map[string]*watched{}, lengths: map[int]struct{}{},
		clock: rand.Uint64N(1 << 52), // so that a version from before a restart does not match
	}
}

// Put copies a key and its value.
func (m *Map) Put(key, value []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tree.ReplaceOrInsert(entry{string(key) + string(value), len(key)})
	m.touch(key)
}

// Delete removes a key, if it is there.
func (m *Map) Delete(key []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, found := m.tree.Delete(entry{string(key), len(key)}); found {
		m.touch(key)
	}
}

func (m *Map) touch(key []byte) {
	for length := range m.lengths {
		if length > len(key) {
			continue
		}
		if w := m.watched[string(key[:length])]; w != nil {
			m.clock++
			w.version = m.clock
			w.changed.Fire()
		}
	}
}

// Version returns a number that changes with any key under prefix, and a channel that is closed when it does.
func (m *Map) Version(prefix string) (uint64, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.watched[prefix]
	if w == nil {
		if len(m.watched) == maxWatched {
			for _, old := range m.watched {
				old.changed.Fire()
			}
			clear(m.watched)
			clear(m.lengths)
		}
		m.clock++
		w = &watched{version: m.clock}
		m.watched[prefix], m.lengths[len(prefix)] = w, struct{}{}
	}
	return w.version, w.changed.Next()
}

// A View is a map as it stood at one moment.
type View struct{ tree *btree.BTreeG[entry] }

// View takes constant time: the map copies its nodes as it changes them.
func (m *Map) View() View {
	m.mu.Lock()
	defer m.mu.Unlock()
	return View{m.tree.Clone()}
}

// Len counts the entries.
func (v View) Len() int { return v.tree.Len() }

// Under yields the keys that start with prefix, in order, with their values.
func (v View) Under(prefix string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		v.tree.AscendGreaterOrEqual(entry{prefix, len(prefix)}, func(e entry) bool {
			return strings.HasPrefix(e.key(), prefix) && yield(e.key(), e.text[e.keyBytes:])
		})
	}
}
