package queue

import "tailrace/queue/internal/record"

// MaxBodyBytes limits a message's body and a state value. A key may have 1 MiB, a route 64 KiB and a batch 1 GiB.
const MaxBodyBytes = record.MaxBodyBytes

// A Batch gathers messages and changes of state that are stored together or not at all. The zero value is ready for
// use. If a part is over its limit, Append refuses the whole batch with ErrTooLarge. It is not safe for concurrent use.
type Batch struct{ entries record.Batch }

// Add copies a message whose body is the parts joined. The hash of the key picks the queue.
func (b *Batch) Add(route *Route, key []byte, bodyParts ...[]byte) {
	b.entries.Add(route, record.KeyHash(key), key, bodyParts...)
}

// AddInRuns is Add, except that keys which end in consecutive numbers share a queue, a hundred at a time. To keep each
// key's order, all messages of a topic must be added the same way.
func (b *Batch) AddInRuns(route *Route, key []byte, bodyParts ...[]byte) {
	b.entries.Add(route, record.RunHash(key), key, bodyParts...)
}

// Put sets an entry of the state. It copies the value.
func (b *Batch) Put(key string, value []byte) { b.entries.Change(record.KindPut, key, value) }

// Delete removes an entry of the state, if there is one.
func (b *Batch) Delete(key string) { b.entries.Change(record.KindDelete, key, nil) }

// Len counts the messages.
func (b *Batch) Len() int { return b.entries.Messages() }

// Size is the number of bytes that the messages and the changes of state take.
func (b *Batch) Size() int { return b.entries.EntryBytes() }

// Empty reports whether nothing was added, put or deleted.
func (b *Batch) Empty() bool { return b.Size() == 0 && b.entries.Err() == nil }

// Reset empties the batch for reuse. It keeps the buffer unless that has grown beyond 4 MiB.
func (b *Batch) Reset() { b.entries.Reset() }
