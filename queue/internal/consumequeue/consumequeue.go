// Package consumequeue is the broker's ConsumeQueue: for each queue of each topic, an array of fixed-size entries
// that turns an offset into a place in the commit log.
//
// The arrays are cut where the log's segments are, and all queues' pieces for one segment share a file. So an idle
// queue costs no file and no mapping, and a piece is deleted with the segment that it describes.
package consumequeue

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"sort"
)

// Sizes of an entry, and of a queue's row in the directory of a table.
const (
	EntryBytes = 12
	RowBytes   = 24
)

var le = binary.LittleEndian

// An ID names a queue of a topic.
type ID uint64

// NewID joins a topic's number and a queue's.
func NewID(topic uint32, queue int) ID { return ID(topic)<<32 | ID(queue) }

// Topic is the topic's number.
func (id ID) Topic() uint32 { return uint32(id >> 32) }

// Queue is the queue's number.
func (id ID) Queue() int { return int(uint32(id)) }

// An Entry locates a message within its segment.
type Entry struct{ At, Size, TagHash uint32 }

// A Run is the piece of one queue that lies in one segment.
type Run struct {
	ID      ID
	First   int64
	entries []byte
}

// End is the offset after the run's last.
func (r Run) End() int64 { return r.First + int64(len(r.entries)/EntryBytes) }

// Entry returns the entry of an offset within the run.
func (r Run) Entry(offset int64) Entry {
	entry := r.entries[(offset-r.First)*EntryBytes:][:EntryBytes]
	return Entry{le.Uint32(entry), le.Uint32(entry[4:]), le.Uint32(entry[8:])}
}

// Runs are the pieces in one segment: a Builder while the segment grows, a Table afterwards.
type Runs interface {
	Find(ID) (Run, bool)
	All() iter.Seq[Run]
}

// A Builder gathers a segment's entries in memory. A Run that it has returned stays valid while more are added.
type Builder map[ID]*Run

// Add appends an entry, and reports false if its offset does not follow the last.
func (b Builder) Add(id ID, offset int64, entry Entry) bool {
	run := b[id]
	if run == nil {
		run = &Run{ID: id, First: offset}
		b[id] = run
	}
	if offset != run.End() {
		return false
	}
	run.entries = le.AppendUint32(le.AppendUint32(le.AppendUint32(run.entries, entry.At), entry.Size), entry.TagHash)
	return true
}

// Find implements Runs.
func (b Builder) Find(id ID) (Run, bool) {
	if run := b[id]; run != nil {
		return *run, true
	}
	return Run{}, false
}

// All implements Runs.
func (b Builder) All() iter.Seq[Run] {
	return func(yield func(Run) bool) {
		for _, run := range b {
			if !yield(*run) {
				return
			}
		}
	}
}

// Encode returns the parts that, joined, make a Table.
func (b Builder) Encode() [][]byte {
	parts := [][]byte{nil}
	directory := le.AppendUint32(nil, uint32(len(b)))
	at := 4 + len(b)*RowBytes
	for _, id := range slices.Sorted(maps.Keys(b)) {
		run := b[id]
		directory = le.AppendUint64(le.AppendUint64(directory, uint64(id)), uint64(run.First))
		directory = le.AppendUint32(le.AppendUint32(directory, uint32(at)), uint32(len(run.entries)))
		parts = append(parts, run.entries)
		at += len(run.entries)
	}
	parts[0] = directory
	return parts
}

// A Table is the stored form: a directory sorted by ID, then the entries. The caller has verified its checksum.
type Table []byte

func (t Table) rows() int { return int(le.Uint32(t)) }

func (t Table) run(i int) Run {
	row := t[4+i*RowBytes:]
	return Run{ID(le.Uint64(row)), int64(le.Uint64(row[8:])), t[le.Uint32(row[16:]):][:le.Uint32(row[20:])]}
}

// Find implements Runs.
func (t Table) Find(id ID) (Run, bool) {
	i := sort.Search(t.rows(), func(i int) bool { return ID(le.Uint64(t[4+i*RowBytes:])) >= id })
	if i == t.rows() {
		return Run{}, false
	}
	run := t.run(i)
	return run, run.ID == id
}

// All implements Runs.
func (t Table) All() iter.Seq[Run] {
	return func(yield func(Run) bool) {
		for i := range t.rows() {
			if !yield(t.run(i)) {
				return
			}
		}
	}
}
