package write

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"go.uber.org/zap"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/seal"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/queue"
)

// A batch turns some deliveries into one write for each of their keys.
type batch struct {
	worker
	writer      *writer
	layout      *document.Layout // the writer's layout, under the history of columns that these messages need
	deliveries  []queue.Delivery
	inLane      bool // its deliveries are from the slow lane
	unanswered  bool // its last request got no reply
	unconfirmed bool // something was sent, so a lost lease may have left a wrong document

	items      []item
	latest     map[string]int // by id, into items
	superseded []supersededRow
	body       []byte
	parents    []byte // the sealed references of one row
	reply      bytes.Buffer
}

// A worker has what one goroutine uses for batch after batch.
type worker struct {
	shaper              *document.Shaper
	sealer              *seal.Sealer
	bulkSlot, buildSlot *pace.Slot
}

func (w *worker) releaseSlots() {
	w.bulkSlot.Release()
	w.buildSlot.Release()
}

// A position is where a message is among a batch's deliveries.
type position struct{ delivery, message int32 }

// A supersededRow is a message with a row, and the item that has a higher version of its key.
type supersededRow struct {
	position position
	item     int32
}

// An item is the latest state of one key. Its bytes point into the delivery.
type item struct {
	id, row, parents []byte
	hashedKey        string
	version          uint64
	op               change.Op
	position         position
	built            bool // row is a whole document
	hasRootParents   bool // it has no document, and parents are those of its root row
	// forThisIndex is set if a job has sent the record. inherited is set if an earlier writer may have had any message
	// of the key, and mustWrite if that is so or a job has sent any.
	forThisIndex, inherited, mustWrite bool
	swept                              bool // it was a delete that ends a copy
	supersedes                         bool // the batch has an older message of the key
	failures                           int
	rejection                          string
	// outdated is set if the engine refused the write for another version, and conflict is that version if it said.
	outdated bool
	conflict uint64

	// The rest is for a routed index. settled is set once no other shard can have a copy.
	routing          string
	settled, orEqual bool
}

func newItem(id []byte, record *change.Record, at position) item {
	return item{
		id: id, row: record.Row, parents: record.Parents, hashedKey: record.Key, version: record.Version,
		op: record.Op, rejection: record.Reason, position: at, forThisIndex: record.For != "",
	}
}

func (it *item) key() string { return (&change.Record{Key: it.hashedKey}).RawKey(it.id) }

// supersede makes the item stand for an older one of its key too.
func (it *item) supersede(older *item) {
	it.supersedes, it.inherited, it.mustWrite = true, it.inherited || older.inherited, it.mustWrite || older.mustWrite
}

func idsOf(items []*item) []string {
	ids := make([]string, len(items))
	for i, it := range items {
		ids[i] = string(it.id)
	}
	return ids
}

var batches = sync.Pool{New: func() any { return &batch{latest: map[string]int{}} }}

func newBatch(owner *writer, tools worker) *batch {
	b := batches.Get().(*batch) //nolint:errcheck // the pool holds nothing else
	b.writer, b.worker, b.inLane, b.unconfirmed, b.unanswered = owner, tools, false, false, false
	return b
}

func (b *batch) release() {
	b.releaseSlots()
	clear(b.deliveries)
	clear(b.items)
	b.writer, b.deliveries, b.items, b.superseded = nil, b.deliveries[:0], b.items[:0], b.superseded[:0]
	if cap(b.body) <= 2*largestBulkBytes && b.reply.Cap() <= largestBulkBytes {
		batches.Put(b)
	}
}

func isLeaseLost(err error) bool { return errors.Is(err, queue.ErrLeaseLost) }

func (b *batch) hasLease() bool {
	return !slices.ContainsFunc(b.deliveries, func(d queue.Delivery) bool { return !d.Held() })
}

// run writes or parks every key. It fails only when it is stopped, has lost its queues, or cannot read a record.
func (b *batch) run(ctx context.Context) error {
	if b.writer.index.BlockReason() != "" {
		return b.discard(ctx)
	}
	if err := b.collapse(); err != nil {
		return err
	}
	if err := b.followHistory(ctx); err != nil {
		return err
	}
	if err := b.spareSkipped(ctx); err != nil {
		return err
	}
	err := b.fenceDeletes(ctx)
	if err == nil {
		err = b.writeAll(ctx)
	}
	if err == nil {
		err = b.settleUnsent(ctx)
	}
	if b.unconfirmed && !b.hasLease() && ctx.Err() == nil {
		return b.reportLostLease(ctx)
	} else if err != nil {
		b.reportCutWrite(ctx)
		return err
	}
	if err := b.reportConflicts(ctx); err != nil {
		return err
	}
	b.readRootParents(ctx)
	return b.persist(ctx, func() error {
		added, err := b.writer.parking.park(ctx, b.items, b.layout.ReadsOtherTables())
		if added > 0 && err == nil {
			b.writer.logger.Warn("parked rejected documents; `tailrace parked list` has the reasons", zap.Int("documents", added))
		}
		return err
	})
}

// collapse keeps each key's highest version.
func (b *batch) collapse() error {
	defer clear(b.latest)
	var record change.Record
	for d, delivery := range b.deliveries {
		messages := delivery.Messages()
		for m := range messages {
			message := &messages[m]
			if err := record.Parse(message.Body); err != nil {
				return fmt.Errorf("the topic %s, queue %d, offset %d: %w", message.Topic, delivery.Queue(), message.Offset, err)
			}
			if record.For != "" && record.For != b.writer.index.Name {
				continue
			}
			next := newItem(message.Key, &record, position{int32(d), int32(m)})
			next.inherited = b.writer.inherited.has(delivery.Queue(), message.Offset)
			next.mustWrite = next.forThisIndex || next.inherited
			id := unsafe.String(unsafe.SliceData(message.Key), len(message.Key)) // the map is cleared before the delivery ends
			at, seen := b.latest[id]
			if !seen {
				b.latest[id] = len(b.items)
				b.items = append(b.items, next)
				continue
			}
			older := next
			if next.version >= b.items[at].version {
				older, b.items[at] = b.items[at], next
			}
			b.items[at].supersede(&older)
			if older.row != nil {
				b.superseded = append(b.superseded, supersededRow{older.position, int32(at)})
			}
		}
	}
	return nil
}

// followHistory gives the batch the layout for its messages. A copy that needs a newer history follows it in the log,
// so the history is read after the messages have arrived.
func (b *batch) followHistory(ctx context.Context) error {
	b.layout = b.writer.layout
	if !b.writer.layout.NeedsHistory() {
		return nil
	}
	return b.persist(ctx, func() error {
		entries, _, err := b.writer.pool.entries.Load(ctx)
		if err != nil {
			return err
		}
		e := entries[b.writer.index.Rule.Name]
		if e == nil || e.Find(b.writer.index.Name) == nil || e.Columns != nil && !e.Columns.Covers(b.writer.layout) {
			return queue.ErrLeaseLost // this writer is about to be stopped
		}
		b.layout, err = b.writer.renderer.Layout(e.Columns)
		if err == nil {
			b.shaper.Follow(b.layout)
		}
		return err
	})
}

func (b *batch) writeAll(ctx context.Context) error {
	var direct, toBuild []*item
	for i := range b.items {
		switch it := &b.items[i]; it.op {
		case change.Reject: // it has its reason already, and is only parked
		case change.Rebuild:
			toBuild = append(toBuild, it)
		default:
			if it.op == change.Delete || b.shaper.Fits(it.row) {
				direct = append(slices.Grow(direct, len(b.items)-i), it)
			}
		}
	}
	if err := b.send(ctx, direct); err != nil || len(toBuild) == 0 {
		return err
	}
	return b.buildAll(ctx, toBuild)
}

// discard lets a batch's messages go unwritten, so that a blocked index neither fills the log nor holds up other indexes
// of its topic. The pending copy makes up for them.
//
// That copy starts once the block is lifted, and this writer may still be running then. If it went by its own copy of
// the entry, it would discard the copy's rows. So it reads the stored entry after the messages have arrived: the block is
// lifted in the log before the copy's first row.
func (b *batch) discard(ctx context.Context) error {
	return b.persist(ctx, func() error {
		entries, _, err := b.writer.pool.entries.Load(ctx)
		if err != nil {
			return err
		}
		if e := entries[b.writer.index.Rule.Name]; e != nil {
			if p := e.Find(b.writer.index.Name); p != nil && p.BlockReason() != "" {
				return nil
			}
		}
		return queue.ErrLeaseLost // the messages go back, for the writer that replaces this one
	})
}

// persist repeats a step until it succeeds. Between attempts the batch's slots serve other indexes.
func (b *batch) persist(ctx context.Context, step func() error) error {
	var backoff pace.Backoff
	for failed := false; ; failed = true {
		err := step()
		if err == nil && failed {
			b.writer.report(ctx, nil)
		}
		if err == nil || isLeaseLost(err) || ctx.Err() != nil {
			return err
		}
		b.writer.report(ctx, err)
		b.releaseSlots()
		b.body = nil
		if err := errors.Join(backoff.Wait(ctx), b.writer.pool.options.Gate.Pass(ctx)); err != nil {
			return err
		}
	}
}
