package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/cause"
	"tailrace/internal/pace"
)

// Refresh reports for each index whether all that the engine had acknowledged before the call is searchable. Without
// force it keeps to their refresh intervals. With force it first looks for what would call for a copy or a read.
func (m *Manager) Refresh(ctx context.Context, names []string, force bool) (map[string]bool, error) {
	var indexes []*Index
	for _, name := range names {
		if x := m.byName[name]; x != nil {
			indexes = append(indexes, x)
		}
	}
	if force {
		_ = m.abandoned.withdraw(ctx, m.indexes) // Run reports a failure, which is not that of these indexes
		for _, x := range indexes {
			if err := x.blockIfViewReplaced(ctx); err != nil {
				return nil, err
			}
		}
		if err := errors.Join(reconcileAll(ctx, m.deps, indexes), m.reports.rereadSuspects(ctx)); err != nil {
			return nil, err
		}
	}
	searchable, failures := make([]bool, len(indexes)), make([]error, len(indexes))
	var refreshing sync.WaitGroup
	atOnce := make(pace.Slots, maxRequests)
	for i, x := range indexes {
		if x.Entry().Live.Identity == "" { // nothing has been written, and a copy is pending
			searchable[i] = true
			continue
		}
		if err := atOnce.Take(ctx); err != nil {
			failures[i] = err
			break
		}
		refreshing.Go(func() {
			defer atOnce.Release()
			live := x.Live()
			_, failures[i] = live.Parked.Count(ctx)
			if failures[i] == nil {
				searchable[i], failures[i] = live.Refresher.Refresh(ctx, force)
			}
		})
	}
	refreshing.Wait()
	byName := make(map[string]bool, len(indexes))
	for _, f := range m.Unopened() {
		byName[f.Rule.Name] = true // nothing has been written, and a copy is pending
	}
	for i, x := range indexes {
		byName[x.name] = searchable[i]
	}
	return byName, errors.Join(failures...)
}

// WatchUsability notices indexes that are closed, blocked or red, even while nothing is written to them. Until the
// context ends, it keeps calling found with the problem of each such index and its fix, by configured name.
func (m *Manager) WatchUsability(ctx context.Context, found func(reasons map[string]string)) {
	const whileUnusable = 500 * time.Millisecond
	mayAskHealth := true
	for pause := time.Duration(0); pace.Sleep(ctx, pause) == nil; {
		configured := map[string]string{} // by the name in the engine
		for _, x := range m.indexes {
			if live := x.Entry().Live; live.Identity != "" {
				configured[live.Name] = x.name
			}
		}
		blocked, err := m.deps.client.Unusable(ctx, slices.Collect(maps.Keys(configured)))
		cause.Looped(ctx, "looking for closed and blocked indexes", err)
		var red map[string]string
		if err == nil && mayAskHealth && len(configured) > 0 {
			red, err = m.deps.client.Red(ctx)
			status := engine.StatusOf(err)
			mayAskHealth = status/100 != 4 || status == http.StatusTooManyRequests || status == http.StatusUnauthorized
		}
		reasons := map[string]string{}
		pause = reconcileEvery
		for physical, name := range configured {
			if reason := cmp.Or(blocked[physical], red[physical]); reason != "" {
				reasons[name], pause = reason, whileUnusable
			}
		}
		found(reasons)
	}
}
