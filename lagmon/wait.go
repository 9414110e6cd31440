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

const (
	maxWaiters = 1024
	// resampleEvery is how soon a wait for GTIDs asks again whether a replica has applied what it has received.
	resampleEvery = 10 * time.Millisecond
)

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
	waitRequest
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
func (m *Monitor) wait(ctx context.Context, request waitRequest) (*report.Waited, error) {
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

	began, w := time.Now(), &waiter{Monitor: m, waitRequest: request}
	indexes, err := w.run(ctx, began)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, timeoutError(w.explain(time.Since(began)))
	} else if err != nil {
		return nil, err
	}
	result := &report.Waited{WaitedSeconds: seconds(time.Since(began))}
	for _, index := range indexes {
		result.Parked += index.Parked
		if request.strict && index.Tenants.LeaveOutRows() {
			return nil, refusalError(diagnose.WaitingTenants(index.Name, index.Tenants))
		}
		if request.strict && index.Drift > 0 {
			return nil, refusalError(diagnose.Drift(index.Name, index.Drift))
		}
	}
	if request.strict && result.Parked > 0 {
		return nil, refusalError(diagnose.Parked(result.Parked))
	}
	return result, nil
}

func (w *waiter) explain(waited time.Duration) string {
	text := "not searchable after " + report.Span(waited.Seconds())
	if w.obstacle != "" {
		text += ": " + w.obstacle
	}
	facts, verdict := w.assess()
	if w.names != nil {
		facts.Indexes = slices.DeleteFunc(facts.Indexes, func(x diagnose.Index) bool { return !w.covers(x.Name) })
		verdict = diagnose.Assess(facts)
	}
	if verdict.Sentence != diagnose.UpToDate {
		text += ". " + verdict.Sentence
	} else if w.obstacle == "" && verdict.Lag > 0 {
		text += ": changes are still at " + diagnose.Slowest(verdict.Shares).String()
	}
	// An error that is too young to be the headline is among the notes.
	return strings.Join(append([]string{strings.TrimSuffix(text, ".") + "."}, verdict.Notes...), " ")
}

func (w *waiter) run(ctx context.Context, began time.Time) ([]Index, error) {
	if err := w.awaitKnown(ctx); err != nil {
		return nil, err
	}
	if err := w.awaitGTIDs(ctx); err != nil {
		return nil, err
	}
	if w.options.BeforeWait != nil {
		w.options.BeforeWait()
	}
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
			indexes, ready, _ := w.selected() // until reports a refusal
			w.obstacle = pendingJob(indexes, cutoff)
			return ready && w.obstacle == ""
		})
		if err != nil {
			return nil, err
		}
		// A copy leaves to the stream the rows that changed meanwhile, so those need one more round.
	}
}

// selected gives the indexes that the call is for, and the reason if there is one for which waiting would not help.
func (w *waiter) selected() (indexes []Index, ready bool, refused error) {
	indexes, ready = w.options.Pipeline.Indexes()
	if !ready {
		return nil, false, nil
	}
	unknown := w.requireKnown(indexes)
	if w.names != nil {
		indexes = slices.DeleteFunc(slices.Clone(indexes), func(index Index) bool { return !w.covers(index.Name) })
	}
	return indexes, true, cmp.Or(unknown, refusal(indexes))
}

// awaitKnown returns once each name in the request has an index. A table that was just created may be about to get
// one, so a name is refused only after a forced refresh has looked for new tables.
func (w *waiter) awaitKnown(ctx context.Context) error {
	for looked := false; w.names != nil; {
		_, ready, refused := w.selected()
		if ready && (looked || !errors.Is(refused, ErrNotFound)) {
			w.obstacle, w.checkedAt = "", time.Now()
			return refused
		}
		if looked = false; ready {
			_, err := w.force(ctx, nil)
			if looked = err == nil; looked {
				continue
			}
			if ctx.Err() == nil {
				w.obstacle = refused.Error() + " (" + err.Error() + ")"
			}
		}
		if err := w.sleep(ctx, slowestPoll); err != nil {
			return err
		}
	}
	return nil
}

// awaitGTIDs returns once the source has the transactions of the request, so that each later sample covers them.
func (w *waiter) awaitGTIDs(ctx context.Context) error {
	if w.gtids == "" {
		return nil
	}
	if w.options.HasExecuted == nil {
		return requestError("this source has no GTIDs")
	}
	const missing = "the source has not executed all of the GTID set"
	w.obstacle = missing
	var failure error
	err := w.until(ctx, func() (executed bool) {
		executed, failure = w.options.HasExecuted(ctx, w.gtids)
		if failure == nil {
			w.obstacle = missing
		} else if ctx.Err() == nil && !errors.Is(failure, ErrBadRequest) {
			w.obstacle = "the source's GTIDs cannot be read (" + failure.Error() + ")"
			_ = w.sleep(ctx, slowestPoll) // until notices an end too
		}
		return executed || errors.Is(failure, ErrBadRequest)
	})
	if err == nil {
		w.obstacle = ""
	}
	return cmp.Or(err, failure)
}

// awaitSample gives the mark of a sample that began after this call, and covers all that was committed before began.
func (w *waiter) awaitSample(ctx context.Context, began time.Time) (seq uint64, err error) {
	// A late replica must first receive what its primary had at the call, and cannot know what is still on the network.
	// A caller that has named its transactions needs no allowance for that.
	allowance := time.Second
	if w.gtids != "" {
		allowance = 0
	}
	earlier := w.attempts.Load()
	nudge(w.sampleNow)
	err = w.until(ctx, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		seq = w.sample.seq
		delay := w.sample.delay()
		if w.sample.attempt <= earlier {
			return false
		}
		if delay <= 0 || w.sample.at.Sub(began) >= delay+allowance {
			return true
		}
		if allowance == 0 && w.sample.problem == "" && time.Since(w.sample.at) >= resampleEvery+time.Since(began)/10 {
			nudge(w.sampleNow)
		}
		return false
	})
	return seq, err
}

// round takes one fresh mark all the way, and returns the indexes as they stand after its refresh.
func (w *waiter) round(ctx context.Context, began time.Time) ([]Index, error) {
	seq, err := w.awaitSample(ctx, began)
	if err != nil {
		return nil, err
	}
	refreshed := map[string]bool{}
	for {
		var names []string
		err := w.until(ctx, func() (done bool) {
			names, done = w.acknowledged(seq, refreshed)
			return done
		})
		if err != nil {
			return nil, err
		}
		if w.forceRefresh(ctx, names, refreshed) {
			indexes, ready, refused := w.selected()
			if ready && !slices.ContainsFunc(indexes, func(index Index) bool { return index.Unusable != "" }) {
				return indexes, refused
			}
		}
		if err := w.sleep(ctx, slowestPoll); err != nil {
			return nil, err
		}
	}
}

// acknowledged reports whether the engine has all of a mark's writes, and then names the indexes that still need a refresh.
func (w *waiter) acknowledged(seq uint64, refreshed map[string]bool) (names []string, done bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	indexes := w.indexes
	if w.names != nil {
		indexes = make([]*watched, len(w.names))
		for i, name := range w.names {
			indexes[i] = w.byName[name]
		}
	}
	if !w.ready || w.admitted < seq || slices.ContainsFunc(indexes, func(x *watched) bool { return x == nil || !x.track.Acknowledged(seq) }) {
		return nil, false
	}
	for _, index := range indexes {
		if !refreshed[index.Name] {
			names = append(names, index.Name)
		}
	}
	return names, true
}

func (w *waiter) forceRefresh(ctx context.Context, names []string, refreshed map[string]bool) (all bool) {
	if len(names) == 0 && len(refreshed) > 0 { // without any index, the call still looks for a new table
		return true
	}
	if w.obstacle == "" {
		w.obstacle = "the search engine has not answered a refresh"
	}
	searchable, err := w.force(ctx, names)
	if err != nil {
		if ctx.Err() == nil {
			w.obstacle = "the refresh fails (" + err.Error() + ")"
		}
		return false
	}
	w.obstacle = ""
	for _, name := range names {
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
			if _, _, err := w.selected(); err != nil {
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
