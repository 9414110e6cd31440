// Package backfill reads rows from MySQL into a topic while the stream flows: the pages of a copy, rows whose images
// were incomplete, the documents that a joined row belongs to, and the children that a cascade has changed.
package backfill

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/time/rate"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/visibility"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// Options are what a Reader works with.
type Options struct {
	DB        upstream.Server
	Log       queue.Queue
	Sequencer *sequencer.Sequencer
	Tables    *tables.Set
	Progress  *progress.Tracker
	// Gate lets an operator pause copies. CopyRate limits them, in rows a second; 0 is no limit.
	Gate     *pace.Gate
	CopyRate int
}

// A Reader is safe for concurrent use. None of its methods may be called with the append lock held.
type Reader struct {
	db        upstream.Server
	log       queue.Queue
	sequencer *sequencer.Sequencer
	tables    *tables.Set
	progress  *progress.Tracker
	waiter    *visibility.Waiter
	gate      *pace.Gate
	copyRate  *rate.Limiter

	copyPages, rereadPages pace.Slots // bound the pages in memory
	// rereading allows one re-read of a topic at a time. Of two at once, the older could be appended after the newer.
	rereading map[*sequencer.Topic]pace.Slots
	stuck     stuckSinks
}

// New makes a Reader.
func New(o Options) *Reader {
	r := &Reader{
		db: o.DB, log: o.Log, sequencer: o.Sequencer, tables: o.Tables, progress: o.Progress, gate: o.Gate,
		waiter:      &visibility.Waiter{DB: o.DB, Sequencer: o.Sequencer, Progress: o.Progress},
		copyRate:    rate.NewLimiter(rate.Inf, 0),
		copyPages:   make(pace.Slots, o.DB.PoolSize()+1),
		rereadPages: make(pace.Slots, o.DB.PoolSize()+1),
		rereading:   map[*sequencer.Topic]pace.Slots{},
	}
	if o.CopyRate > 0 {
		r.copyRate = rate.NewLimiter(rate.Limit(o.CopyRate), max(1, o.CopyRate/10))
	}
	for _, topic := range o.Sequencer.Topics() {
		r.rereading[topic] = make(pace.Slots, 1)
	}
	return r
}

// A Delivery is one page on its way from MySQL into a topic.
type Delivery struct {
	Topic *sequencer.Topic
	// Sink names the only one that should apply the page. Without a name, the page is a re-read, for all.
	Sink string
	// Database is that of all its rows, if that is known.
	Database string
	// Asked are keys that are deleted if the page has no row for them.
	Asked []string
	// Read fills the page. To append nothing, it leaves the page empty. It may be called again after an error.
	Read func(conn upstream.Conn, plans [][]*plan.Plan, into *page.Page) error
}

// Deliver reads a page and appends those of its rows that cannot be older than what the log already has. It returns
// the keys that may have changed unseen, which have to be read again. Every row that is not from the stream goes this way.
func (r *Reader) Deliver(ctx context.Context, d Delivery) (again []string, err error) {
	// A locked table is waited for out here, where the page's slot serves other tables meanwhile.
	err = r.db.RetryWhileLocked(ctx, func() (err error) {
		again, err = r.deliverOnce(ctx, d)
		return err
	})
	return again, err
}

func (r *Reader) deliverOnce(ctx context.Context, d Delivery) (again []string, err error) {
	slots := r.rereadPages
	if d.Sink != "" {
		slots = r.copyPages
	}
	// 1. Note each key that the stream appends from now on.
	window, err := r.sequencer.OpenWindow(ctx, d.Topic, d.Database, d.Sink == "")
	if err != nil {
		return nil, err
	}
	defer window.Close()
	if err := slots.Take(ctx); err != nil {
		return nil, err
	}
	defer slots.Release()
	pg := page.New()
	defer pg.Release()

	// 2. Read once SELECT sees all that the stream had received. Otherwise the page could hold a row from before a change
	// that was appended before the window opened, and would undo that change.
	var mismatch error
	head, err := r.waiter.ReadAfter(ctx, window.Barrier, func(conn upstream.Conn) error {
		err := d.Read(conn, window.Plans, pg)
		if upstream.IsSchemaMismatch(err) {
			mismatch, err = err, nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// 3. Wait until the stream has passed all that the page may have seen. Otherwise an older change could follow the page
	// in the log, and turn its row back for a time. A page of keys alone holds no row that could be turned back.
	// But a copy must not end on a table that was dropped and is still empty, before the stream has begun the grace.
	keysOnly, endsCopy := d.Topic.Spec.KeysOnly, d.Sink != "" && !pg.More
	if !keysOnly || mismatch != nil || endsCopy {
		if err := r.progress.Await(ctx, head); err != nil {
			return nil, err
		}
	}

	// 4. Append the rows whose keys the window has not seen.
	tx, err := r.sequencer.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Unlock()
	window.Close()
	if window.Invalidated(tx) {
		return nil, sequencer.ErrInvalidated
	}
	if mismatch != nil { // the stream met no DDL that explains it, so the binlog lacks one
		for _, p := range slices.Concat(window.Plans...) {
			t := r.tables.All(tx)[p.Table.Name] // nil for another tenant's table that has been dropped since
			if t != nil && (d.Database == "" || p.Roots.MatchesDatabase(d.Database)) {
				r.tables.MarkPending(tx, t)
			}
		}
		return nil, mismatch
	}
	again = tx.AddPage(window, pg, d.Sink, d.Asked)
	err = tx.Flush(ctx)
	// An audit that was scheduled meanwhile may have run before these rows arrive, and would have missed them.
	if audits := window.Audits(tx); len(audits) > 0 && !keysOnly {
		err = errors.Join(err, d.Topic.Sinks.Schedule(ctx, *jobs.Audit(audits...)))
	}
	return again, err
}

// Reread makes every sink of a topic hold what MySQL holds for these keys.
func (r *Reader) Reread(ctx context.Context, topic *sequencer.Topic, keys []string) error {
	if topic.Spec.KeysOnly {
		return r.rebuild(ctx, topic, keys)
	}
	for size := page.KeysPerRead; len(keys) > 0; {
		count := min(size, len(keys))
		asked, err := r.withoutAside(ctx, topic, keys[:count])
		if err != nil {
			return err
		}
		again, err := r.rereadPage(ctx, Delivery{Topic: topic, Database: topic.DatabaseOfKeys(0, asked), Asked: asked, Read: func(conn upstream.Conn, plans [][]*plan.Plan, pg *page.Page) error {
			err := conn.ReadKeys(ctx, pg, plans[0], asked, false)
			if err == nil && pg.More && len(asked) > 1 {
				size, err = max(1, len(asked)/4), page.ErrTooWide
			}
			return err
		}})
		if errors.Is(err, page.ErrTooWide) || errors.Is(err, sequencer.ErrInvalidated) {
			continue
		} else if err != nil {
			return err
		}
		keys = append(slices.Clip(keys[count:]), again...)
	}
	return nil
}

func (r *Reader) rereadPage(ctx context.Context, d Delivery) ([]string, error) {
	slot := r.rereading[d.Topic]
	if err := slot.Take(ctx); err != nil {
		return nil, err
	}
	defer slot.Release()
	return r.Deliver(ctx, d)
}

// rebuild has the documents of these keys built again, once the changes that the stream has seen are visible.
func (r *Reader) rebuild(ctx context.Context, topic *sequencer.Topic, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	if err := r.waiter.AwaitVisible(ctx); err != nil {
		return err
	}
	return r.sequencer.AppendKeys(ctx, topic, keys, change.Record{Op: change.Rebuild})
}

// rereadPaced is Reread for work that may be large. When paced, it leaves room in the queues for live changes.
func (r *Reader) rereadPaced(ctx context.Context, topic *sequencer.Topic, keys []string, paced bool) error {
	if paced && len(keys) >= page.FirstRows {
		awaitRoom := func(ctx context.Context, sink *sinks.Sink) error { return r.AwaitRoom(ctx, sink, page.KeysPerRead) }
		_, _, err := r.stuck.await(ctx, topic.Sinks.All(), awaitRoom) // a stuck index finds the records in the log later
		if err != nil {
			return err
		}
	}
	return r.Reread(ctx, topic, keys)
}

// AwaitLookups returns once the stream has passed the present head, and the reads that it asked for are made.
func (r *Reader) AwaitLookups(ctx context.Context, topic *sequencer.Topic) error {
	if err := r.waiter.AwaitHead(ctx); err != nil {
		return err
	}
	if _, err := r.sequencer.Plans(ctx, topic); err != nil {
		return err
	}
	return stored.Drain(ctx, r.log, sequencer.WorkGroup(topic.Name), sequencer.WorkTopic(topic.Name))
}

// CatchUp returns once SELECT sees all that the stream has received, and a search of the index sees all that has been
// appended. Before that, the index could lack a row that was read before a cascade, and a search for the cascade's
// children would miss it.
func (r *Reader) CatchUp(ctx context.Context, sink *sinks.Sink) error {
	if err := r.awaitReadable(ctx, r.sequencer.Topic(sink.Topic)); err != nil {
		return err
	}
	return sink.Index.MakeSearchable(ctx)
}

// awaitReadable returns once the topic's tables have their definitions, and SELECT sees all that the stream has received.
func (r *Reader) awaitReadable(ctx context.Context, topic *sequencer.Topic) error {
	if _, err := r.sequencer.Plans(ctx, topic); err != nil {
		return err
	}
	return r.waiter.AwaitVisible(ctx)
}
