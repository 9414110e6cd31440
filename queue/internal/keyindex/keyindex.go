// Package keyindex is the broker's IndexFile: it finds the messages of a key within one segment of the log, newest
// first. It keeps hashes only, so the caller discards collisions.
package keyindex

import (
	"encoding/binary"
	"iter"

	"tailrace/queue/internal/record"
)

const (
	entryBytes     = 12
	entriesPerSlot = 4
	// BytesPerKey is the most that a message adds to a table.
	BytesPerKey = entryBytes + 4/entriesPerSlot
)

var le = binary.LittleEndian

// Hash files a key under its topic.
func Hash(topic uint32, key []byte) uint32 { return uint32(record.KeyHash(key)>>32) + topic*0x9e3779b1 }

// Keys is the index of one segment: a Builder while the segment grows, a Table afterwards.
type Keys interface {
	// Lookup yields where the messages with this hash start in the segment. The sequence is fixed by the call, and may
	// be read while more keys are added.
	Lookup(hash uint32) iter.Seq[int]
}

// A Builder gathers a segment's keys in memory. It links no chains until Encode, which keeps dispatch cheap.
type Builder struct{ entries []byte }

// Len counts the keys.
func (b *Builder) Len() int { return len(b.entries) / entryBytes }

// Add notes a message.
func (b *Builder) Add(hash, at uint32) {
	b.entries = le.AppendUint32(le.AppendUint32(le.AppendUint32(b.entries, hash), at), 0)
}

// Lookup implements Keys.
func (b *Builder) Lookup(hash uint32) iter.Seq[int] {
	entries := b.entries
	return func(yield func(int) bool) {
		for at := len(entries) - entryBytes; at >= 0; at -= entryBytes {
			if le.Uint32(entries[at:]) == hash && !yield(int(le.Uint32(entries[at+4:]))) {
				return
			}
		}
	}
}

// Encode returns the parts that, joined, make a Table. It writes only the links, which Lookup here does not read.
func (b *Builder) Encode() [][]byte {
	slotCount := uint32(b.Len()/entriesPerSlot + 1)
	head := make([]byte, 4+4*slotCount)
	le.PutUint32(head, slotCount)
	for i := range b.Len() {
		entry := b.entries[i*entryBytes:]
		slot := head[4+4*(le.Uint32(entry)%slotCount):]
		le.PutUint32(entry[8:], le.Uint32(slot))
		le.PutUint32(slot, uint32(i+1))
	}
	return [][]byte{head, b.entries}
}

// A Table is the stored form: hash slots, then entries that each name the previous one of their slot.
// The caller has verified its checksum.
type Table []byte

// Lookup implements Keys.
func (t Table) Lookup(hash uint32) iter.Seq[int] {
	return func(yield func(int) bool) {
		slotCount := le.Uint32(t)
		entries := t[4+4*slotCount:]
		for number := le.Uint32(t[4+4*(hash%slotCount):]); number != 0; {
			entry := entries[(number-1)*entryBytes:]
			if le.Uint32(entry) == hash && !yield(int(le.Uint32(entry[4:]))) {
				return
			}
			number = le.Uint32(entry[8:])
		}
	}
}
