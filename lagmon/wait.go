package lagmon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tailrace/lagmon/internal/diagnose"
	"tailrace/lagmon/report"
)

const maxWaiters = 1024

var (
	errStopping = errors.New("tailrace is stopping")
	errCrowded  = fmt.Errorf("%d calls are waiting already; try again later", maxWaiters)
)

// A refusalError is a reason for which no amount of waiting would help.
type refusalError string

func (r refusalError) Error() string { return string(r) }

// A timeoutError says what was still in the way when the time ran out.
type timeoutError string

func (t timeoutError) Error() string { return string(t) }

// A waiter is one call of wait.
type waiter struct {
	*Monitor
	// obstacle is what it waits for at present, where the diagnosis would not say.
	obstacle  string
	checkedAt time.Time
}

// Awaited reports whether a call of wait is under way.
func (m *Monitor) Awaited() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.waiters > 0
}

// wait returns once all that was committed before the call, and each job that it led to, is searchable or parked.
func (m *Monitor) wait(ctx context.Context, strict bool) (*report.Waited, error) {
	m.mu.Lock()
	m.waiters++
	crowded := m.waiters > maxWaiters
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.waiters--
	}()
	if crowded {
		return nil, errCrowded
	}

	if m.options.BeforeWait != nil {
		m.options.BeforeWait()
	}
	began, w := time.Now(), &waiter{Monitor: m}
	indexes, err := w.run(ctx, began)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, timeoutError(w.explain(time.Since(began)))
	} else if err != nil {
		return nil, err
	}
	result := &report.Waited{WaitedSeconds: seconds(time.Since(began))}
	for _, index := range indexes {
		result.Parked += index.Parked
		if strict && index.Drift > 0 {
			return nil, refusalError(diagnose.Drift(index.Name, index.Drift))
		}
	}
	if strict && result.Parked > 0 {
		return nil, refusalError(diagnose.Parked(result.Parked))
	}
	return result, nil
}

func (w *waiter) explain(waited time.Duration) string {
	text := "not searchable after " + report.Span(waited.Seconds())
	if w.obstacle != "" {
		text += ": " + w.obstacle
	}
	_, verdict := w.assess()
	if verdict.Sentence != diagnose.UpToDate {
		text += ". " + verdict.Sentence
	} else if w.obstacle == "" && verdict.Lag > 0 {
		text += ": changes are still at " + diagnose.Slowest(verdict.Shares).String()
	}
	// An error that is too young to be the headline is among the notes.
	return strings.Join(append([]string{strings.TrimSuffix(text, ".") + "."}, verdict.Notes...), " ")
}

func (w *waiter) run(ctx context.Context, began time.Time) ([]Index, error) {
	var cutoff time.Time
	for {
		rereads := w.options.Rereads()
		indexes, err := w.round(ctx, began)
		if err != nil {
			return nil, err
		}
		// A write that the engine refused is finished, and its key is sent again behind this round's mark.
		if w.options.Rereads() != rereads {
			continue
		}
		if cutoff.IsZero() {
			cutoff = latestJob(indexes, time.Now())
		}
		if pendingJob(indexes, cutoff) == "" {
			return indexes, nil
		}
		err = w.until(ctx, func() bool {
			indexes, ready := w.options.Pipeline.Indexes()
			w.obstacle = pendingJob(indexes, cutoff)
			return ready && w.obstacle == ""
		})
		if err != nil {
			return nil, err
		}
		// A copy leaves to the stream the rows that changed meanwhile, so those need one more round.
	}
}

// round takes one fresh mark all the way, and returns the indexes as they stand after its refresh.
func (w *waiter) round(ctx context.Context, began time.Time) ([]Index, error) {
	earlier := w.attempts.Load()
	var seq uint64
	nudge(w.sampleNow)
	err := w.until(ctx, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		seq = w.sample.seq
		// A late replica must first receive what its primary had at the call. It counts in whole seconds.
		delay := w.sample.delay()
		return w.sample.attempt > earlier && (delay <= 0 || w.sample.at.Sub(began) >= delay+time.Second)
	})
	if err != nil {
		return nil, err
	}

	refreshed := map[string]bool{}
	for {
		var call *refreshCall
		if err := w.until(ctx, func() bool { call = w.acknowledged(seq, refreshed); return call != nil }); err != nil {
			return nil, err
		}
		if w.forceRefresh(ctx, call, refreshed) {
			indexes, ready := w.options.Pipeline.Indexes()
			if ready && !slices.ContainsFunc(indexes, func(index Index) bool { return index.Unusable != "" }) {
				return indexes, refusal(indexes)
			}
		}
		if err := w.sleep(ctx, slowestPoll); err != nil {
			return nil, err
		}
	}
}

// acknowledged gives the refresh that is still needed once the engine has all of a mark's writes, and nil before.
func (w *waiter) acknowledged(seq uint64, refreshed map[string]bool) *refreshCall {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ready || w.admitted < seq || slices.ContainsFunc(w.indexes, func(x *watched) bool { return !x.track.Acknowledged(seq) }) {
		return nil
	}
	call := &refreshCall{}
	for _, index := range w.indexes {
		if !refreshed[index.Name] {
			call.add(index)
		}
	}
	return call
}

func (w *waiter) forceRefresh(ctx context.Context, call *refreshCall, refreshed map[string]bool) (all bool) {
	if len(call.names) == 0 {
		return true
	}
	if w.obstacle == "" {
		w.obstacle = "the search engine has not answered a refresh"
	}
	searchable, err := w.options.Pipeline.Refresh(ctx, call.names, true)
	w.mu.Lock()
	w.endRefresh(call, searchable, time.Now())
	w.mu.Unlock()
	if err != nil {
		if ctx.Err() == nil {
			w.obstacle = "the refresh fails (" + err.Error() + ")"
		}
		return false
	}
	w.obstacle = ""
	for _, name := range call.names {
		if refreshed[name] = searchable[name]; !refreshed[name] {
			w.obstacle = "the search engine has not refreshed " + name
		}
	}
	return w.obstacle == ""
}

// until polls done, densely at first.
func (w *waiter) until(ctx context.Context, done func() bool) error {
	for began := time.Now(); ; {
		if time.Since(w.checkedAt) >= sampleEvery {
			w.checkedAt = time.Now()
			indexes, _ := w.options.Pipeline.Indexes()
			if err := refusal(indexes); err != nil {
				return err
			}
		}
		if done() {
			return nil
		}
		if err := w.sleep(ctx, min(time.Millisecond+time.Since(began)/50, slowestPoll)); err != nil {
			return err
		}
	}
}

func (w *waiter) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-w.stopped:
		return errStopping
	case <-time.After(d):
		return nil
	}
}

// refusal gives the reason, if there is one, for which an index stays wrong until a person acts.
func refusal(indexes []Index) error {
	for _, index := range indexes {
		repairing := slices.ContainsFunc(index.Jobs, func(job Job) bool { return job.Stale })
		switch {
		case index.Stopped != "":
			return refusalError(index.Stopped)
		case index.HeldRemovals > 0:
			return refusalError(cmp.Or(index.HeldReason, diagnose.HeldRemovals(index.Name, index.HeldRemovals)))
		case index.Differs != "" && !repairing:
			return refusalError(index.Differs)
		}
	}
	return nil
}

// latestJob makes every job that exists now count as pending, even one dated by a clock that runs ahead.
func latestJob(indexes []Index, latest time.Time) time.Time {
	for _, index := range indexes {
		for _, job := range index.Jobs {
			if job.Since.After(latest) {
				latest = job.Since
			}
		}
	}
	return latest
}

// pendingJob names an unfinished job that covers changes from before the cutoff, if there is one.
func pendingJob(indexes []Index, cutoff time.Time) string {
	for _, index := range indexes {
		for _, job := range index.Jobs {
			repairs := job.Stale && (job.Unlogged || index.Differs != "") // what it repairs may be older than the job
			if repairs || ((job.Stale || job.Kind != "verify") && !job.Since.After(cutoff)) {
				return "the " + job.Kind + " of " + index.Name + " has not finished"
			}
		}
	}
	return ""
}
