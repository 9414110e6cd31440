package store

import (
	"bytes"
	"fmt"
	"runtime/debug"
	"sort"
	"sync"
	"time"

	"tailrace/queue/internal/commitlog"
	"tailrace/queue/internal/consumequeue"
	"tailrace/queue/internal/record"
)

// Arm makes a disk error under a mapping, which would kill the process, panic in this goroutine.
func Arm() (before bool) { return debug.SetPanicOnFault(true) }

// Guard turns that panic into an ErrDamaged in *err. Use it as defer Guard(Arm(), &err).
func Guard(before bool, err *error) {
	debug.SetPanicOnFault(before)
	switch problem := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*err = record.Damaged("the disk cannot read a mapped file")
	default:
		panic(problem)
	}
}

// A Cursor reads the messages of one queue that lie in one segment. They point into the segment, and stay valid
// until Close.
type Cursor struct {
	consumequeue.Run
	store   *Store
	segment *commitlog.Segment
	data    []byte
	recent  [4]knownRoute
	evict   int
	old     bool  // its pages may have to come from the disk
	warmed  int64 // the offset up to which Warm has gone
	touched byte  // keeps the compiler from dropping Warm's reads
}

// Seek opens a cursor on the segment that holds a dispatched offset. It reports false if retention has deleted that.
func (s *Store) Seek(c *Cursor, topic *Topic, queue int, offset int64) bool {
	id := consumequeue.NewID(topic.ID, queue)
	s.indexMu.RLock()
	defer s.indexMu.RUnlock()
	// A binary search in which a segment without the queue defers to its nearest older neighbour.
	// It starts at the newest, where a current consumer reads.
	low, high := 0, len(s.indexes)-1
	for probe := high; low <= high; probe = (low + high) / 2 {
		at := probe
		run, found := s.indexes[at].queues.Find(id)
		for !found && at > low {
			at--
			run, found = s.indexes[at].queues.Find(id)
		}
		switch {
		case !found || offset >= run.End():
			low = probe + 1
		case offset < run.First:
			high = at - 1
		default:
			segment := s.indexes[at].segment
			segment.Retain()
			*c = Cursor{Run: run, store: s, segment: segment, data: segment.Bytes(s.log.Committed())}
			c.old = at < len(s.indexes)-residentSegments
			return true
		}
	}
	return false
}

// Prefetch prepares an old segment for reading so many messages, unless they lie too far apart for that to pay.
func (c *Cursor) Prefetch(offset int64, messages int) {
	const maxBytes, maxBytesEach = 8 << 20, 16 << 10
	if !c.old {
		return
	}
	first, last := c.Entry(offset), c.Entry(offset+int64(messages)-1)
	from, to := int(first.At), int(last.At+last.Size)
	if from < to && to <= len(c.data) && to-from <= messages*max(maxBytesEach, 16*int(first.Size)) {
		c.segment.Prefetch(from, min(to, from+maxBytes))
	}
}

// Warm pulls the next few messages before limit into the processor's cache. A queue's messages lie apart, so reading
// them one by one waits for memory at each; these reads do not depend on each other, and wait together.
func (c *Cursor) Warm(offset, limit int64) {
	const messages, bytesEach, cacheLine = 16, 1024, 64
	if offset < c.warmed {
		return
	}
	c.warmed = min(offset+messages, limit, c.End())
	var touched byte
	for ; offset < c.warmed; offset++ {
		entry := c.Entry(offset)
		end := min(int(entry.At)+min(int(entry.Size), bytesEach), len(c.data))
		for at := int(entry.At); at < end; at += cacheLine {
			touched |= c.data[at]
		}
	}
	c.touched = touched
}

// Segment hands over the cursor's reference, which the caller releases in place of Close.
func (c *Cursor) Segment() *commitlog.Segment { return c.segment }

// Close ends the cursor's hold on its segment.
func (c *Cursor) Close() { c.segment.Release() }

// Read verifies and decodes the message at an offset within the run. Damage stops the whole store.
func (c *Cursor) Read(offset int64, message *record.Message) error {
	var entry record.Entry
	at := int(c.Entry(offset).At)
	err := entry.Decode(c.data, at)
	if err == nil && (entry.Kind != record.KindMessage || entry.Offset != offset || consumequeue.NewID(entry.Topic, entry.Queue) != c.ID) {
		err = record.Damaged("a consume queue points to another record")
	}
	var route *record.Route
	if err == nil {
		route, err = c.route(entry.Route)
	}
	if err != nil {
		return c.store.damaged(err, c.segment, at)
	}
	*message = newMessage(&entry, route)
	return nil
}

func newMessage(entry *record.Entry, route *record.Route) record.Message {
	return record.Message{Route: route, Offset: entry.Offset, StoredAt: time.Unix(0, entry.StoredAt), Key: entry.Key, Body: entry.Value}
}

func (s *Store) damaged(err error, segment *commitlog.Segment, at int) error {
	return s.Fault.Set(fmt.Errorf("%w, in %s at byte %d", err, segment.Name(), at))
}

type knownRoute struct {
	entry []byte
	route *record.Route
}

func (c *Cursor) route(entry []byte) (*record.Route, error) {
	for i := range c.recent {
		if bytes.Equal(c.recent[i].entry, entry) {
			return c.recent[i].route, nil
		}
	}
	route, err := c.store.routes.decode(entry)
	if err == nil {
		c.recent[c.evict%len(c.recent)] = knownRoute{entry, route}
		c.evict++
	}
	return route, err
}

// routeCache lets messages with equal routes share one Route. Its keys are whole entries that were verified once.
type routeCache struct {
	mu     sync.Mutex
	routes map[string]*record.Route
	bytes  int
}

const maxRouteCacheBytes = 2 << 20

func (c *routeCache) decode(entry []byte) (*record.Route, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if route := c.routes[string(entry)]; route != nil {
		return route, nil
	}
	route, err := record.DecodeRoute(entry)
	if err != nil {
		return nil, err
	}
	if c.bytes += len(entry); c.routes == nil || c.bytes > maxRouteCacheBytes {
		c.routes, c.bytes = map[string]*record.Route{}, len(entry)
	}
	c.routes[string(entry)] = route
	return route, nil
}

// OffsetAtTime returns the offset of a queue's first message stored at or after a time, or else its end.
func (s *Store) OffsetAtTime(topic *Topic, queue int, at time.Time) (int64, error) {
	return s.search(topic, queue, func(c *Cursor, offset int64) (bool, error) {
		var message record.Message
		err := c.Read(offset, &message)
		return !message.StoredAt.Before(at), err
	})
}

// OffsetAtPosition returns the offset of a queue's first message at or after a position of the log, or else its end.
func (s *Store) OffsetAtPosition(topic *Topic, queue int, position int64) (int64, error) {
	return s.search(topic, queue, func(c *Cursor, offset int64) (bool, error) {
		return c.segment.Start+int64(c.Entry(offset).At) >= position, nil
	})
}

func (s *Store) search(topic *Topic, number int, reached func(*Cursor, int64) (bool, error)) (offset int64, err error) {
	defer Guard(Arm(), &err)
	queue := topic.Layout().Queues[number]
	first := queue.First()
	skipped := sort.Search(int(queue.Dispatched()-first), func(i int) (found bool) {
		var c Cursor
		if err == nil && s.Seek(&c, topic, number, first+int64(i)) {
			defer c.Close()
			found, err = reached(&c, first+int64(i))
		}
		return found
	})
	return first + int64(skipped), err
}
