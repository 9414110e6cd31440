// Package state is the keyed state that commits with the log: a sorted map in memory, whose prefixes can be watched.
package state

import (
	"iter"
	"math/rand/v2"
	"strings"
	"sync"
	"unsafe"

	"github.com/google/btree"
	"github.com/klauspost/compress/s2"

	"tailrace/queue/internal/notify"
)

// maxWatched bounds the prefixes with a version. Beyond it all are forgotten, which watchers see as a change.
const maxWatched = 1 << 14

// An entry keeps its key and its value in one allocation.
type entry struct {
	text       string
	keyBytes   int
	dictionary *s2.Dict // set if the value is compressed
}

func (e entry) key() string { return e.text[:e.keyBytes] }

func entryFor(key string) entry { return entry{text: key, keyBytes: len(key)} }

type watched struct {
	entries int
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
	values  compressor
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
	var dictionary *s2.Dict
	before := m.tree.Len()
	if before >= compressFrom {
		value, dictionary = m.values.compress(value)
	}
	m.tree.ReplaceOrInsert(entry{string(key) + string(value), len(key), dictionary})
	m.touch(key, m.tree.Len()-before)
}

// Delete removes a key, if it is there.
func (m *Map) Delete(key []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, found := m.tree.Delete(entryFor(string(key))); found {
		m.touch(key, -1)
	}
}

func (m *Map) touch(key []byte, added int) {
	for length := range m.lengths {
		if length > len(key) {
			continue
		}
		if w := m.watched[string(key[:length])]; w != nil {
			m.clock++
			w.version = m.clock
			w.entries += added
			w.changed.Fire()
		}
	}
}

// Version returns a number that changes with any key under prefix, and a channel that is closed when it does.
func (m *Map) Version(prefix string) (uint64, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.watch(prefix)
	return w.version, w.changed.Next()
}

// Count counts the entries under a prefix. Only the first call for a prefix has to go through them.
func (m *Map) Count(prefix string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.watch(prefix).entries
}

func (m *Map) watch(prefix string) *watched {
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
		for range (View{m.tree}).entries(prefix) {
			w.entries++
		}
		m.watched[prefix], m.lengths[len(prefix)] = w, struct{}{}
	}
	return w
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

func (v View) entries(prefix string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		v.tree.AscendGreaterOrEqual(entryFor(prefix), func(e entry) bool {
			return strings.HasPrefix(e.key(), prefix) && yield(e)
		})
	}
}

// Under yields the keys that start with prefix, in order, with their values.
func (v View) Under(prefix string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		var buffer []byte
		for e := range v.entries(prefix) {
			value := e.text[e.keyBytes:]
			if e.dictionary != nil {
				buffer = e.appendValue(buffer[:0])
				value = string(buffer)
			}
			if !yield(e.key(), value) {
				return
			}
		}
	}
}

// Scan visits the entries under a prefix in order, each by the rest of its key, and allocates nothing for them.
// A value is valid only during its visit, and is nil unless withValues is set.
func (v View) Scan(prefix string, withValues bool, visit func(name string, value []byte) error) error {
	var value []byte
	for e := range v.entries(prefix) {
		if withValues {
			value = e.appendValue(value[:0])
		}
		if err := visit(e.key()[len(prefix):], value); err != nil {
			return err
		}
	}
	return nil
}

// Find gives the entries whose keys are the prefix and one of the names, by name. It allocates nothing for a missing one.
func (v View) Find(prefix string, names [][]byte) map[string][]byte {
	found, key := map[string][]byte{}, []byte(prefix)
	for _, name := range names {
		key = append(key[:len(prefix)], name...)
		if e, exists := v.tree.Get(entryFor(unsafe.String(unsafe.SliceData(key), len(key)))); exists {
			found[string(name)] = e.appendValue(nil)
		}
	}
	return found
}
