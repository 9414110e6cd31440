package document

import (
	"sync"
	"unsafe"
)

const blockBytes = 32 << 10

// A slab hands out small slices from larger blocks, which it can use again.
type slab[T any] struct {
	blocks [][]T
	used   int // blocks
	free   []T // the rest of the last used block
}

// take gives count zero values.
func (s *slab[T]) take(count int) []T {
	blockLength := blockBytes / int(unsafe.Sizeof(s.free[0]))
	if count > blockLength/4 {
		return make([]T, count)
	}
	if count > len(s.free) || s.free == nil {
		if s.used == len(s.blocks) {
			s.blocks = append(s.blocks, make([]T, blockLength))
		}
		s.free, s.used = s.blocks[s.used], s.used+1
	}
	taken := s.free[:count:count]
	s.free = s.free[count:]
	return taken
}

// clone copies values into the slab. nil stays nil.
func (s *slab[T]) clone(values []T) []T {
	if values == nil {
		return nil
	}
	taken := s.take(len(values))
	copy(taken, values)
	return taken
}

// reset takes back all that the slab has given.
func (s *slab[T]) reset() {
	for i, block := range s.blocks[:s.used] {
		if i == s.used-1 {
			block = block[:len(block)-len(s.free)]
		}
		clear(block)
	}
	s.used, s.free = 0, nil
}

// A rowMemory holds the rows of one batch, so that a batch does not allocate for each.
type rowMemory struct {
	rows   slab[row]
	lists  slab[[]*row]
	values slab[[]byte]
	data   slab[byte]
}

var rowMemories = sync.Pool{New: func() any { return new(rowMemory) }}

func newRowMemory() *rowMemory { return rowMemories.Get().(*rowMemory) } //nolint:errcheck // the pool holds nothing else

// release lets a later batch use the memory, unless this one has needed unusually much.
func (m *rowMemory) release() {
	const keptBytes = 4 << 20
	if (m.rows.used+m.lists.used+m.values.used+m.data.used)*blockBytes > keptBytes {
		return
	}
	m.rows.reset()
	m.lists.reset()
	m.values.reset()
	m.data.reset()
	rowMemories.Put(m)
}

// keep copies values out of a result.
func (m *rowMemory) keep(values [][]byte) [][]byte {
	kept := m.values.take(len(values))
	for i, value := range values {
		kept[i] = m.data.clone(value)
	}
	return kept
}
