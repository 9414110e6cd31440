package record

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/cespare/xxhash/v2"
)

const (
	keptBufferBytes = 4 << 20 // Reset drops a larger buffer
	keptRoutes      = 4096    // and forgets the encodings of more routes than this
)

// A Batch builds the entries of one frame. A message's checksum is begun here, outside the broker's lock; until Seal
// its stamp holds the number of its route and the selector of its queue. The zero value is ready for use.
type Batch struct {
	entries  []byte
	messages int
	changes  []int // where the state entries start
	routes   []*Route
	known    map[*Route]*knownRoute
	last     *knownRoute
	round    int // counts the resets
	err      error
}

type knownRoute struct {
	route      *Route
	entry      []byte
	round      int // at and number hold in this round alone
	at, number int
}

// KeyHash picks a key's queue, and files it in the key index.
func KeyHash(key []byte) uint64 { return xxhash.Sum64(key) }

// RunHash picks one queue for a run of a hundred consecutive numbers. It leaves out the last two digits of a key that ends
// in four or more. Shorter numbers stay apart, so that a small table uses all queues too.
func RunHash(key []byte) uint64 {
	if len(key)-len(bytes.TrimRight(key, "0123456789")) >= 4 {
		key = key[:len(key)-2]
	}
	return KeyHash(key)
}

// Add copies a message into the batch. The selector, modulo the topic's queue count, is its queue.
func (b *Batch) Add(route *Route, selector uint64, key []byte, bodyParts ...[]byte) {
	bodyBytes := 0
	for _, part := range bodyParts {
		bodyBytes += len(part)
	}
	if !b.admit(len(key), bodyBytes) || !b.use(route) {
		return
	}
	at := len(b.entries)
	var head [messageHead]byte
	le.PutUint32(head[entryPrefix:], uint32(at-b.last.at))
	le.PutUint32(head[entryPrefix+4:], uint32(len(key)))
	b.entries = append(append(b.entries, head[:]...), key...)
	for _, part := range bodyParts {
		b.entries = append(b.entries, part...)
	}
	closeEntry(b.entries[at:], KindMessage, len(b.entries)-at+messageStamp)
	var stamp [messageStamp]byte
	Stamp{Topic: uint32(b.last.number), Offset: int64(selector)}.put(stamp[:])
	b.entries = append(b.entries, stamp[:]...)
	b.messages++
}

// Change adds a change of the state or of the catalog.
func (b *Batch) Change(kind Kind, key string, value []byte) {
	if !b.admit(len(key), len(value)) {
		return
	}
	at := len(b.entries)
	var head [entryPrefix + 4]byte
	le.PutUint32(head[entryPrefix:], uint32(len(key)))
	b.entries = append(append(append(b.entries, head[:]...), key...), value...)
	closeEntry(b.entries[at:], kind, len(b.entries)-at)
	b.changes = append(b.changes, at)
}

func closeEntry(entry []byte, kind Kind, size int) {
	le.PutUint32(entry[4:], uint32(size))
	entry[8] = byte(kind)
	le.PutUint32(entry, Checksum(0, entry[4:]))
}

func (b *Batch) admit(keyBytes, bodyBytes int) bool {
	switch {
	case b.err != nil:
	case keyBytes > MaxKeyBytes:
		b.err = fmt.Errorf("%w: a key of %d bytes, over the limit of %d", ErrTooLarge, keyBytes, MaxKeyBytes)
	case bodyBytes > MaxBodyBytes:
		b.err = fmt.Errorf("%w: a body of %d bytes, over the limit of %d", ErrTooLarge, bodyBytes, MaxBodyBytes)
	case b.FrameBytes()+MaxRouteBytes+messageHead+keyBytes+bodyBytes+messageStamp > MaxFrameBytes:
		b.err = fmt.Errorf("%w: a batch over the limit of %d bytes; append it in parts", ErrTooLarge, MaxFrameBytes)
	}
	return b.err == nil
}

// use makes route the last one, and writes it unless this batch already holds it.
func (b *Batch) use(route *Route) bool {
	if route == nil {
		b.err = Invalid("a message has no route")
		return false
	}
	if b.last == nil || b.last.route != route {
		if b.last = b.known[route]; b.last == nil {
			entry, err := encodeRoute(route)
			if err != nil {
				b.err = err
				return false
			}
			if b.known == nil {
				b.known = map[*Route]*knownRoute{}
			}
			b.last = &knownRoute{route: route, entry: entry, round: -1}
			b.known[route] = b.last
		}
	}
	if known := b.last; known.round != b.round {
		known.round, known.at, known.number = b.round, len(b.entries), len(b.routes)
		b.entries = append(b.entries, known.entry...)
		b.routes = append(b.routes, route)
	}
	return true
}

// Reset empties the batch and keeps its memory, unless that has grown unusually large.
func (b *Batch) Reset() {
	if cap(b.entries) > keptBufferBytes {
		b.entries, b.changes = nil, nil
	}
	if len(b.known) > keptRoutes {
		b.known, b.last, b.routes = nil, nil, nil
	}
	b.entries, b.changes, b.routes = b.entries[:0], b.changes[:0], b.routes[:0]
	b.messages, b.err = 0, nil
	b.round++
}

// Err returns why something could not be added.
func (b *Batch) Err() error { return b.err }

// Messages counts the messages.
func (b *Batch) Messages() int { return b.messages }

// EntryBytes is the size of all that was added.
func (b *Batch) EntryBytes() int { return len(b.entries) }

// FrameBytes is the room that the batch takes in the log.
func (b *Batch) FrameBytes() int { return HeaderBytes + len(b.entries) }

// Routes lists the routes by their numbers.
func (b *Batch) Routes() []*Route { return b.routes }

// Changes yields the state and catalog entries in order.
func (b *Batch) Changes() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, at := range b.changes {
			var e Entry
			if e.split(b.entries, at, entryAt(b.entries, at)); !yield(e) {
				return
			}
		}
	}
}

// EachMessage calls visit with what Add was given, in order, and the route's number.
func (b *Batch) EachMessage(visit func(route int, selector uint64, key, body []byte)) {
	var e Entry
	for at := 0; at < len(b.entries); at += e.Size {
		if e.split(b.entries, at, entryAt(b.entries, at)); e.Kind == KindMessage {
			visit(int(e.Topic), uint64(e.Offset), e.Key, e.Value)
		}
	}
}

// Seal writes the frame into dst, which has FrameBytes, and leaves the batch as it was.
// It asks place for each message's topic, queue and offset.
func (b *Batch) Seal(dst []byte, h Header, place func(route int, selector uint64) Stamp) {
	entries := dst[HeaderBytes:]
	copy(entries, b.entries)
	for at := 0; at < len(entries); {
		end := at + int(le.Uint32(entries[at+4:]))
		if Kind(entries[at+8]) == KindMessage {
			tail := entries[end-messageStamp : end]
			pending := readStamp(tail)
			stamp := place(int(pending.Topic), uint64(pending.Offset))
			stamp.StoredAt = h.StoredAt
			stamp.put(tail)
			le.PutUint32(entries[at:], Checksum(le.Uint32(entries[at:]), tail))
		}
		at = end
	}
	h.Size = len(dst)
	h.put(dst)
}
