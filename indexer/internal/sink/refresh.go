package sink

import (
	"context"
	"sync/atomic"
	"time"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/pace"
	"tailrace/queue"
)

const (
	defaultRefreshInterval = time.Second
	// Above heavyWrites a second, or in a first load, refreshes are spaced by heavyRefreshInterval: they slow indexing.
	heavyWrites          = 5000
	heavyRefreshInterval = 4 * time.Second
	// refreshSpacing keeps the refreshes of an index to 20 in any second, even if one reaches the engine late.
	refreshSpacing = 53 * time.Millisecond
)

// A Refresher finds out when acknowledged writes are searchable. The engine does not tell, so it refreshes the index
// itself, but no sooner than the index's own interval would.
type Refresher struct {
	log                queue.Queue
	client             *engine.Client
	requests           pace.Slots
	name, group, topic string

	interval atomic.Int64 // negative for never
	loading  atomic.Bool
	// begun counts the refreshes that have been sent, which orders them against a call where a clock may not.
	begun atomic.Uint64

	lock      pace.Lock // held during a refresh, so that a second caller can use its result
	at        time.Time // of our last refresh
	finished  int64     // the messages that it covered
	refreshes int64     // the engine's count after it
	lookedAt  time.Time
	sentAt    time.Time // of the last refresh, even if it failed
	succeeded uint64    // the value of begun for the last one that did not
}

// SetLoading says whether a first load has turned the index's refreshes off.
func (r *Refresher) SetLoading(loading bool) { r.loading.Store(loading) }

// Observe reads the index's refresh interval.
func (r *Refresher) Observe(index *engine.Index) {
	text := index.Setting(refreshInterval)
	interval, err := time.ParseDuration(text)
	switch {
	case text == "-1":
		interval = -1
	case text == "":
		interval = defaultRefreshInterval
	case err != nil: // in days
		interval = 24 * time.Hour
	}
	r.interval.Store(int64(interval))
}

// Refresh reports whether all that was acknowledged before the call is searchable. Without force it refreshes
// the index only if that is due.
func (r *Refresher) Refresh(ctx context.Context, force bool) (bool, error) {
	earlier := r.begun.Load()
	offsets, err := r.log.Offsets(ctx, r.group, r.topic)
	if err != nil {
		return false, err
	}
	var finished int64
	for _, each := range offsets {
		finished += each.Finished
	}
	if err := r.lock.Lock(ctx); err != nil {
		return false, err
	}
	defer r.lock.Unlock()
	if r.succeeded > earlier || !r.at.IsZero() && finished == r.finished {
		return true, nil
	}
	interval := time.Duration(r.interval.Load())
	watched := (interval < 0 || interval > defaultRefreshInterval) && !r.loading.Load()
	if !force {
		if due, err := r.isRefreshDue(ctx, interval, watched, finished); !due || err != nil {
			return false, err
		}
	}
	if wait := refreshSpacing - time.Since(r.sentAt); wait > 0 {
		if err := pace.Sleep(ctx, wait); err != nil {
			return false, err
		}
	}
	// The slot is taken under the lock, so an index whose refresh hangs holds only one, however many callers it has.
	err = engine.WithSlot(ctx, r.requests, func() error { return r.send(ctx, watched, finished) })
	return err == nil, err
}

func (r *Refresher) send(ctx context.Context, watched bool, finished int64) error {
	number := r.begun.Add(1)
	r.sentAt = time.Now()
	if err := r.client.Refresh(ctx, r.name); err != nil {
		return err
	}
	r.at, r.finished, r.succeeded = r.sentAt, finished, number
	if watched {
		r.refreshes, _ = r.client.Refreshes(ctx, r.name) // without it, the interval decides
	}
	return nil
}

func (r *Refresher) isRefreshDue(ctx context.Context, interval time.Duration, watched bool, finished int64) (bool, error) {
	since := time.Since(r.at)
	if r.loading.Load() || float64(finished-r.finished) > heavyWrites*max(since.Seconds(), 1) {
		interval = max(interval, heavyRefreshInterval)
	}
	if !watched || interval > 0 && since >= interval && !r.at.IsZero() {
		return since >= interval, nil
	}
	// A refresh right after the engine's own costs little, and makes certain what that one only suggests.
	if time.Since(r.lookedAt) < defaultRefreshInterval/2 {
		return false, nil
	}
	var refreshes int64
	err := engine.WithSlot(ctx, r.requests, func() (err error) {
		refreshes, err = r.client.Refreshes(ctx, r.name)
		return err
	})
	first := r.lookedAt.IsZero() && r.at.IsZero()
	r.lookedAt = time.Now()
	if first {
		r.refreshes, r.at, r.finished = refreshes, r.lookedAt, -1
	}
	return refreshes != r.refreshes, err
}
