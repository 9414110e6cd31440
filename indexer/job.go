package indexer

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
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/queue"
)

// A job turns some deliveries into one write for each of their keys. It holds one of the process's bulk slots.
type job struct {
	*writer
	shaper      *document.Shaper
	narrowed    *document.Layout // the writer's layout, for these messages
	deliveries  []queue.Delivery
	hasSlot     bool
	unconfirmed bool // something was sent

	writes     []write
	latest     map[string]int // by id, into writes
	superseded []place
	body       []byte
	reply      bytes.Buffer
}

// A place is a message's, among a job's deliveries.
type place struct{ delivery, message int32 }

// A write is the latest state of one key. Its bytes point into the delivery.
type write struct {
	id, row, parents []byte
	hashedKey        string
	version          uint64
	op               change.Op
	place            place
	built            bool // row is a whole document
	failures         int
	rejection        string
	// outdated is set if the engine refused the write for another version, and conflict is that version if it said.
	outdated bool
	conflict uint64
}

func (w *write) key() string { return (&change.Record{Key: w.hashedKey}).RawKey(w.id) }

var jobs = sync.Pool{New: func() any { return &job{latest: map[string]int{}} }}

func newJob(w *writer, shaper *document.Shaper) *job {
	j := jobs.Get().(*job) //nolint:errcheck // the pool holds nothing else
	j.writer, j.shaper, j.hasSlot, j.unconfirmed = w, shaper, true, false
	return j
}

func (j *job) release() {
	if j.hasSlot {
		j.all.bulks.Release()
	}
	clear(j.deliveries)
	clear(j.writes)
	j.writer, j.deliveries, j.writes, j.superseded = nil, j.deliveries[:0], j.writes[:0], j.superseded[:0]
	if cap(j.body) <= 2*largestBulkBytes {
		jobs.Put(j)
	}
}

func isLeaseLost(err error) bool { return errors.Is(err, queue.ErrLeaseLost) }

func (j *job) held() bool {
	return !slices.ContainsFunc(j.deliveries, func(d queue.Delivery) bool { return !d.Held() })
}

// run writes or parks every key. It fails only when it is stopped, has lost its queues, or cannot read a record.
func (j *job) run(ctx context.Context) error {
	if j.target.obstacle() != "" {
		return j.discard(ctx)
	}
	if err := j.collapse(); err != nil {
		return err
	}
	if err := j.followHistory(ctx); err != nil {
		return err
	}
	err := j.fenceDeletes(ctx)
	if err == nil {
		err = j.writeAll(ctx)
	}
	if j.unconfirmed && !j.held() && ctx.Err() == nil {
		return j.disown(ctx)
	} else if err != nil {
		return err
	}
	if err := j.reportConflicts(ctx); err != nil {
		return err
	}
	return j.persist(ctx, func() error {
		added, err := j.park(ctx, j.writes)
		if added > 0 && err == nil {
			j.logger.Warn("parked rejected documents; `tailrace parked list` has the reasons", zap.Int("documents", added))
		}
		return err
	})
}

// collapse keeps each key's highest version.
func (j *job) collapse() error {
	defer clear(j.latest)
	var record change.Record
	for d, delivery := range j.deliveries {
		messages := delivery.Messages()
		for m := range messages {
			message := &messages[m]
			if err := record.Parse(message.Body); err != nil {
				return fmt.Errorf("the topic %s, queue %d, offset %d: %w", message.Topic, delivery.Queue(), message.Offset, err)
			}
			if record.For != "" && record.For != j.target.Name {
				continue
			}
			next := write{
				id: message.Key, row: record.Row, parents: record.Parents, hashedKey: record.Key, version: record.Version,
				op: record.Op, rejection: record.Reason, place: place{int32(d), int32(m)},
			}
			id := unsafe.String(unsafe.SliceData(message.Key), len(message.Key)) // the map is cleared before the delivery ends
			if at, seen := j.latest[id]; !seen {
				j.latest[id] = len(j.writes)
				j.writes = append(j.writes, next)
			} else if kept := &j.writes[at]; next.version >= kept.version {
				j.superseded, *kept = append(j.superseded, kept.place), next
			} else {
				j.superseded = append(j.superseded, next.place)
			}
		}
	}
	return nil
}

// fenceDeletes makes sure that no earlier write of a key can be delivered again before its delete is sent. The engine
// forgets a delete after a minute, and a replayed write would then bring the document back.
func (j *job) fenceDeletes(ctx context.Context) error {
	if !slices.ContainsFunc(j.writes, func(w write) bool { return w.op == change.Delete }) {
		return nil
	}
	for _, at := range j.superseded {
		j.deliveries[at.delivery].Finish(int(at.message))
	}
	return j.persist(ctx, func() error { return j.consumer.Commit(ctx) })
}

func (j *job) writeAll(ctx context.Context) error {
	var direct []*write
	var keys []string
	var byKey map[string]*write
	for i := range j.writes {
		switch w := &j.writes[i]; w.op { // the others carry their outcome
		case change.Reject:
		case change.Rebuild:
			if byKey == nil {
				byKey = map[string]*write{}
			}
			keys = append(keys, w.key())
			byKey[keys[len(keys)-1]] = w
		default:
			if w.op == change.Delete || j.shaper.Fits(w.row) {
				direct = append(slices.Grow(direct, len(j.writes)-i), w)
			}
		}
	}
	if err := j.send(ctx, direct); err != nil || len(keys) == 0 {
		return err
	}
	return j.persist(ctx, func() error {
		return j.builder.build(ctx, j.narrowed, keys, j.target.Booleans, func(some []string, built []document.Built) error {
			if err := j.requireSourceServer(); err != nil {
				return err
			}
			var ready []*write
			for i, key := range some {
				w := byKey[key]
				if w.row, w.rejection, w.built = built[i].Document, built[i].Rejection, true; w.row == nil {
					w.op = change.Delete
				}
				if w.rejection == "" {
					ready = append(ready, w)
				}
			}
			err := j.send(ctx, ready)
			for _, w := range ready {
				w.row = nil
			}
			keys = keys[len(some):]
			return err
		})
	})
}

// requireSourceServer keeps an indexer in another process from writing documents that it has built from another MySQL
// server than the source follows. Even a replica of that server may lack the change that a message stands for.
func (j *job) requireSourceServer() error {
	db, followed := j.all.options.Database, j.target.Stamp.Server
	reached := db.Server()
	if !j.all.options.Remote || followed == "" || reached.ID == followed {
		return nil
	}
	db.Close() // after a failover, a new connection to the same address reaches the right server
	return fmt.Errorf("an indexer builds documents from the MySQL server %s at %s, and the source follows %s. "+
		"To fix it: give the indexer the same source.url as the source", reached.ID, reached.Address, followed)
}

// persist repeats a step until it succeeds. Between attempts the job's slot serves other indexes.
func (j *job) persist(ctx context.Context, step func() error) error {
	var backoff pace.Backoff
	for failed := false; ; failed = true {
		err := step()
		if err == nil && failed {
			j.report(ctx, nil)
		}
		if err == nil || isLeaseLost(err) || ctx.Err() != nil {
			return err
		}
		j.report(ctx, err)
		j.all.bulks.Release()
		j.hasSlot, j.body = false, nil
		if err := errors.Join(backoff.Wait(ctx), j.all.Indexing.Pass(ctx)); err != nil {
			return err
		}
		if err := j.all.bulks.Take(ctx); err != nil {
			return err
		}
		j.hasSlot = true
	}
}
