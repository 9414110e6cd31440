package indexer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/indexer/internal/engine"
)

const (
	defaultRefreshInterval = time.Second
	// Above heavyWrites a second, or in a first load, refreshes are spaced by heavyRefreshInterval: they slow indexing.
	heavyWrites          = 5000
	heavyRefreshInterval = 4 * time.Second
)

// A refresher finds out when acknowledged writes are searchable. The engine does not tell, so it refreshes the index
// itself, but no sooner than the index's own interval would.
type refresher struct {
	interval atomic.Int64 // negative for never
	loading  atomic.Bool

	mu        sync.Mutex
	at        time.Time // of our last refresh
	finished  int64     // the messages that it covered
	refreshes int64     // the engine's count after it
	lookedAt  time.Time
}

func (r *refresher) learn(index *engine.Index) {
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

// refresh reports whether all that was acknowledged before the call is searchable.
func (m *mirror) refresh(ctx context.Context, force bool) (bool, error) {
	offsets, err := m.options.Log.Offsets(ctx, m.group, m.topic)
	if err != nil {
		return false, err
	}
	var finished int64
	for _, queue := range offsets {
		finished += queue.Finished
	}
	r := &m.refresher
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.at.IsZero() && finished == r.finished {
		return true, nil
	}
	interval := time.Duration(r.interval.Load())
	watched := (interval < 0 || interval > defaultRefreshInterval) && !r.loading.Load()
	if !force {
		if due, err := m.isRefreshDue(ctx, interval, watched, finished); !due || err != nil {
			return false, err
		}
	}
	started := time.Now()
	if err := m.client.Refresh(ctx, m.physical); err != nil {
		return false, err
	}
	if r.at, r.finished = started, finished; watched {
		r.refreshes, _ = m.client.Refreshes(ctx, m.physical) // without it, the interval decides
	}
	return true, nil
}

func (m *mirror) isRefreshDue(ctx context.Context, interval time.Duration, watched bool, finished int64) (bool, error) {
	r := &m.refresher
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
	refreshes, err := m.client.Refreshes(ctx, m.physical)
	first := r.lookedAt.IsZero() && r.at.IsZero()
	if r.lookedAt = time.Now(); first {
		r.refreshes, r.at, r.finished = refreshes, r.lookedAt, -1
	}
	return refreshes != r.refreshes, err
}

// Refresh reports for each index whether all that the engine had acknowledged before the call is searchable. Without
// force it keeps to their refresh intervals. With force it first looks for what would make a copy or a read owed.
func (k *Keeper) Refresh(ctx context.Context, names []string, force bool) (map[string]bool, error) {
	var indexes []*index
	for _, name := range names {
		if x := k.byName[name]; x != nil {
			indexes = append(indexes, x)
		}
	}
	if force {
		if err := errors.Join(k.survey(ctx, indexes), k.rereadSuspects(ctx)); err != nil {
			return nil, err
		}
	}
	searchable, failures := make([]bool, len(indexes)), make([]error, len(indexes))
	var refreshing sync.WaitGroup
	for i, x := range indexes {
		if x.entry.Load().Live.Identity == "" { // nothing has been written, and a copy is owed
			searchable[i] = true
			continue
		}
		if err := k.requests.Take(ctx); err != nil {
			failures[i] = err
			break
		}
		refreshing.Go(func() {
			defer k.requests.Release()
			live := x.live.Load()
			if _, _, failures[i] = live.parked.load(ctx); failures[i] == nil {
				searchable[i], failures[i] = live.refresh(ctx, force)
			}
		})
	}
	refreshing.Wait()
	byName := make(map[string]bool, len(indexes))
	for i, x := range indexes {
		byName[x.name] = searchable[i]
	}
	return byName, errors.Join(failures...)
}
