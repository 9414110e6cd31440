package lagmon

import (
	"context"
	"time"

	"tailrace/lagmon/internal/marks"
)

const (
	refreshEvery   = 25 * time.Millisecond
	refreshRetry   = 500 * time.Millisecond
	refreshTimeout = 30 * time.Second
	// sharedRefreshTimeout is how long an index shares the fate of a call for several before it gets one of its own.
	sharedRefreshTimeout = time.Second
	refreshSlow          = 5 * time.Second
	maxRefreshCalls      = 32
)

type refreshState struct {
	// call is the one whose answer this index waits for.
	call *refreshCall
	// alone is set after a call has failed or hung, since any one of its indexes may have been the cause.
	alone   bool
	nextAt  time.Time
	problem string
}

type refreshCall struct {
	began    time.Time
	names    []string
	indexes  []*watched
	receipts []marks.Receipt
}

func (c *refreshCall) add(w *watched) {
	receipt, _ := w.track.AwaitsRefresh()
	c.names, c.indexes, c.receipts = append(c.names, w.Name), append(c.indexes, w), append(c.receipts, receipt)
}

func (r *refreshState) trouble(now time.Time) string {
	if r.problem == "" && r.call != nil && now.Sub(r.call.began) > refreshSlow {
		return "no answer"
	}
	return r.problem
}

// startRefreshes asks about each index that has acknowledged marks. The caller holds the lock.
func (m *Monitor) startRefreshes(ctx context.Context, now time.Time) {
	shared := &refreshCall{began: now}
	for _, w := range m.indexes {
		state := &w.refresh
		if _, needed := w.track.AwaitsRefresh(); !needed || !m.ready || now.Before(state.nextAt) {
			continue
		}
		if state.call != nil {
			if len(state.call.indexes) == 1 || now.Sub(state.call.began) < sharedRefreshTimeout {
				continue
			}
			state.alone = true
		}
		if !state.alone {
			shared.add(w)
		} else if m.refreshes < maxRefreshCalls {
			own := &refreshCall{began: now}
			own.add(w)
			m.startRefresh(ctx, own)
		}
	}
	if len(shared.indexes) > 0 {
		m.startRefresh(ctx, shared)
	}
}

func (m *Monitor) startRefresh(ctx context.Context, call *refreshCall) {
	m.refreshes++
	for _, w := range call.indexes {
		w.refresh.call = call
	}
	m.goroutines.Go(func() {
		bounded, cancel := context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
		searchable, err := m.options.Pipeline.Refresh(bounded, call.names, false)
		now := time.Now()

		m.mu.Lock()
		defer m.mu.Unlock()
		m.refreshes--
		m.endRefresh(call, searchable, now)
		for _, w := range call.indexes {
			if w.refresh.call != call {
				continue
			}
			w.refresh = refreshState{alone: now.Sub(call.began) >= sharedRefreshTimeout, nextAt: now.Add(refreshEvery)}
			if err != nil && !searchable[w.Name] {
				w.refresh = refreshState{alone: true, nextAt: now.Add(refreshRetry), problem: describe(bounded, err)}
			}
		}
	})
}

// endRefresh ends the marks that a call has made searchable. The caller holds the lock.
func (m *Monitor) endRefresh(call *refreshCall, searchable map[string]bool, now time.Time) {
	observe := func(stage marks.Stage, took time.Duration) {
		if !m.hidden[stage] {
			m.stageLatency[stage].Observe(took)
		}
	}
	for i, w := range call.indexes {
		if searchable[call.names[i]] {
			w.refresh.problem = ""
			w.track.Refreshed(call.receipts[i], now, observe)
		}
	}
}
