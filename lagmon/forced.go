package lagmon

import (
	"context"
	"maps"
	"strings"
	"time"

	"tailrace/internal/pace"
)

// forceEvery spaces the forced refreshes of one list of indexes. The indexer keeps to a slightly shorter spacing for each
// index, so callers gather here, where they can still join a refresh, and are not held there, where they cannot.
const forceEvery = 56 * time.Millisecond

// A forcedRefresh is one call of Pipeline.Refresh with force, which also checks the indexes. The waits that ask for the
// same indexes before it begins share it. One that asks later gets the next, since this one may miss its writes.
type forcedRefresh struct {
	cancel context.CancelFunc
	done   chan struct{}

	// The monitor's lock guards these.
	callers int
	began   time.Time // zero while callers may join
	ended   bool
	// previous is the refresh that this one waits for, until it begins.
	previous *forcedRefresh

	// These are set before done is closed.
	searchable map[string]bool
	err        error
}

// force gives the result of a forced refresh that begins after this call. The caller must not modify the map.
func (m *Monitor) force(ctx context.Context, names []string) (searchable map[string]bool, err error) {
	key := strings.Join(names, ",")
	f := m.joinForced(key, names)
	defer m.leaveForced(key, f)
	select {
	case <-f.done:
		return f.searchable, f.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-m.stopped:
		return nil, errStopping
	}
}

func (m *Monitor) joinForced(key string, names []string) *forcedRefresh {
	m.mu.Lock()
	defer m.mu.Unlock()
	previous := m.forced[key]
	if previous != nil && previous.began.IsZero() {
		previous.callers++
		return previous
	}
	maps.DeleteFunc(m.forced, func(_ string, f *forcedRefresh) bool { return f.ended && time.Since(f.began) >= forceEvery })
	// No caller's deadline may end it for the others, so it lasts until the last one has left.
	ctx, cancel := context.WithCancel(context.Background())
	f := &forcedRefresh{cancel: cancel, done: make(chan struct{}), callers: 1, previous: previous}
	m.forced[key] = f
	go func() {
		defer close(f.done)
		if previous != nil {
			f.err = previous.awaitTurn(ctx)
		}
		if f.err == nil {
			m.runForced(ctx, f, names)
		}
	}()
	return f
}

// awaitTurn returns when the refresh after f may begin. One that hangs holds the next back only for a while.
func (f *forcedRefresh) awaitTurn(ctx context.Context) error {
	select {
	case <-f.done:
	case <-time.After(sharedRefreshTimeout - time.Since(f.began)):
	case <-ctx.Done():
		return ctx.Err()
	}
	return pace.Sleep(ctx, forceEvery-time.Since(f.began))
}

func (m *Monitor) runForced(ctx context.Context, f *forcedRefresh, names []string) {
	call := &refreshCall{}
	m.mu.Lock()
	f.began, f.previous = time.Now(), nil
	for _, name := range names {
		if index := m.byName[name]; index != nil {
			call.add(index)
		}
	}
	m.mu.Unlock()

	f.searchable, f.err = m.options.Pipeline.Refresh(ctx, names, true)

	m.mu.Lock()
	defer m.mu.Unlock()
	f.ended = true
	m.endRefresh(call, f.searchable, time.Now())
}

// leaveForced has the last caller stop the goroutine, and wait for it.
func (m *Monitor) leaveForced(key string, f *forcedRefresh) {
	m.mu.Lock()
	f.callers--
	last := f.callers == 0
	if last && f.began.IsZero() {
		if m.forced[key] = f.previous; f.previous == nil {
			delete(m.forced, key)
		}
	}
	m.mu.Unlock()
	if last {
		f.cancel()
		<-f.done
	}
}
