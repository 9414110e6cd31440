package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/retry"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

// renameGrace is how long an index keeps its documents after its table was renamed. The next statement often puts
// another table or a view under the old name. Search is then not empty in between.
const renameGrace = 5 * time.Second

// lookAgainAfter is how often a worker checks whether a job that has to wait may start.
const lookAgainAfter = 100 * time.Millisecond

// A worker runs the jobs of one sink.
type worker struct {
	options Options
	sink    *sinks.Sink
	topic   *sequencer.Topic
	// restUntil delays the next audit or comparison. The stream may ask for those again and again, and this keeps them
	// to a quarter of the time. Each one covers all causes so far.
	restUntil time.Time
	// scheduled lists the jobs that the index has asked for and has not been prepared for yet. No job gets past Prepare
	// meanwhile, so each of them is still to be done in full.
	scheduled []change.Request
	// resumeLive is set while the jobs of the index that this one replaces are suspended.
	resumeLive func()
	// reviewAt is when the tenants are next reviewed without a job. It is the zero time until the first review.
	reviewAt time.Time
}

func (w *worker) run(ctx context.Context) {
	ctx = pace.WithClient(w.sink.Waits.Track(ctx), new(pace.Client))
	defer w.releaseLive()
	for {
		_ = retry.Do(ctx, w.options.Logger, "copying "+w.sink.Name, func() error { // fails only with the context
			err := w.runNext(ctx)
			if ctx.Err() != nil { // being stopped is no problem of the job
				return err
			}
			problem := ""
			if err != nil && !errors.Is(err, sequencer.ErrInvalidated) {
				problem = cause.Explain(err)
			}
			w.sink.SetProblem(problem)
			return err
		})
		if list, _ := w.sink.Jobs(); len(list) > 0 && ctx.Err() == nil {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-w.sink.Scheduled():
		case <-w.nextReview():
		}
	}
}

// runNext makes one attempt at the next job, if there is one.
func (w *worker) runNext(ctx context.Context) error {
	list, _ := w.sink.Jobs()
	if len(list) == 0 {
		return w.reviewIfDue(ctx)
	}
	w.sink.EndGraceIfOver(w.options.Awaited != nil && w.options.Awaited())
	if list[0].Kind != "copy" && time.Now().Before(w.restUntil) {
		return pace.Sleep(ctx, min(time.Until(w.restUntil), lookAgainAfter))
	}
	// A pending schema may lead to another job. Until this one has started, the two still merge.
	if _, err := w.options.Sequencer.Plans(ctx, w.topic); err != nil {
		return err
	}
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	run := w.sink.Start(cancel)
	if run == nil {
		w.releaseLive()
		return cmp.Or(w.reviewIfDue(ctx), pace.Sleep(ctx, lookAgainAfter))
	}

	held, err := w.execute(running, run)
	switch {
	case errors.Is(err, jobs.ErrRedefined):
		return nil
	case errors.Is(err, change.ErrMustRewrite):
		return w.sink.Amend(ctx, run, (*jobs.State).StopHealing)
	case errors.Is(err, errOutdated):
		return w.beginLastPass(ctx, run)
	case !errors.Is(err, sequencer.ErrInvalidated):
		w.releaseLive()
	}
	if needed, ok := errors.AsType[*change.JobNeededError](err); ok {
		return w.schedule(ctx, needed.Request)
	}
	if running.Err() != nil {
		return ctx.Err() // nil if only this attempt was cancelled
	} else if err != nil && !errors.Is(err, change.ErrSuperseded) {
		return err
	}
	if run.Copies() && err == nil {
		w.options.Logger.Info("the copy is done", zap.String("index", w.sink.Name), zap.Int64("rows", run.Done))
	} else if !run.Copies() {
		w.restUntil = time.Now().Add(3 * run.Scanned)
	}
	return w.sink.Amend(ctx, run, func(state *jobs.State) { state.Finish(held) })
}

// schedule stores a job that the index has asked for. The next attempt then tells the index so.
func (w *worker) schedule(ctx context.Context, request change.Request) error {
	// If the same job was pending already, Schedule stores nothing, and whoever added it may not have yet.
	if err := cmp.Or(w.sink.Schedule(ctx, *jobs.FromRequest(request)), w.sink.Save(ctx)); err != nil {
		return err
	}
	w.scheduled = append(w.scheduled, request)
	return nil
}

// copyIfUncomparable schedules a copy in place of a comparison that would pass a stale document.
func (w *worker) copyIfUncomparable(ctx context.Context, run *jobs.Run) (replaced bool, err error) {
	index, mayHide := w.sink.Index.(change.FieldHider)
	if !mayHide || !run.Compare || run.All {
		return false, nil
	}
	hides, err := index.HidesFields(ctx)
	if err != nil || !hides {
		return false, err
	}
	return true, w.sink.Schedule(ctx, jobs.Job{Reason: run.Reason, Since: run.Since, Stale: run.Stale, All: true, Unlogged: run.Unlogged, Allowed: run.Allowed})
}

// plansFor gives the topic's plans. If the root table was renamed away, it first waits a little for another to take its name.
func (w *worker) plansFor(ctx context.Context, run *jobs.Run) (plans [][]*plan.Plan, err error) {
	until := time.Now().Add(renameGrace)
	err = pace.Poll(ctx, func() (bool, error) {
		plans, err = w.options.Sequencer.Plans(ctx, w.topic)
		return err == nil && (!run.RenamedAway || len(plans[0]) > 0 || time.Now().After(until)), err
	})
	return plans, err
}

// execute takes a run through its phases. The result counts the removals that wait for the operator's consent.
func (w *worker) execute(ctx context.Context, run *jobs.Run) (held int, err error) {
	plans, err := w.plansFor(ctx, run)
	if err != nil {
		return 0, err
	}
	w.sink.Update(func() { run.Prepared = plan.Definitions(plans) })
	ceiling, err := w.sink.Index.Prepare(ctx, run.Prepared, w.scheduled)
	if err == nil || errors.Is(err, change.ErrSuperseded) {
		w.scheduled = nil
	}
	if err != nil {
		return 0, err
	}
	if err := w.reviewTenants(ctx, run); err != nil {
		return 0, err
	}
	if run.Unlogged && w.options.Distrust != nil {
		if err := w.options.Distrust(ctx, w.topic); err != nil {
			return 0, err
		}
	}
	if replaced, err := w.copyIfUncomparable(ctx, run); replaced || err != nil {
		return 0, err
	}
	if run.Copies() {
		held, err = w.options.Copier.Copy(ctx, w.sink, run, plans[0], ceiling)
		if err != nil {
			return 0, err
		}
	}
	if len(run.Audits) > 0 {
		w.sink.Enter(run, change.Auditing)
		run.Scanned, err = w.options.Auditor.Audit(ctx, w.sink, run.Audits)
		if err != nil {
			return 0, err
		}
	}
	if held == 0 && run.Compares() {
		if run.All && w.isOutdatedReplacement() { // the last pass has its own comparison
			return 0, errOutdated
		}
		if err := w.sink.Index.Drain(ctx); err != nil { // the copy's last rows still count towards its own phase
			return 0, err
		}
		w.sink.Enter(run, change.Comparing)
		started := time.Now()
		if err := w.options.Repairer.Repair(ctx, w.sink, run); err != nil {
			return 0, err
		}
		run.Scanned += time.Since(started)
	}
	if err := w.sink.Index.MakeSearchable(ctx); err != nil || !run.All || held > 0 {
		return held, err
	}
	if w.isOutdatedReplacement() {
		return 0, errOutdated
	}
	w.suspendLive() // or it could act on a DDL that comes while the alias is being moved
	w.sink.Enter(run, change.Finishing)
	return w.sink.Index.Publish(ctx, run.AllowsRemoval)
}
