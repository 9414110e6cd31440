package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/plan"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// Most causes of a tenant's wait end with a DDL, whose job reviews the tenants. Others, such as a missing unique key, end
// without a job. So reviews are repeated while any tenant waits, after a pause that is a multiple of their own time.
const (
	shortestReviewPause = 2 * time.Second
	reviewRestFactor    = 50
)

// nextReview receives a value when the tenants should be reviewed. It never does while none waits.
func (w *worker) nextReview() <-chan time.Time {
	if len(w.sink.State().Waiting) == 0 {
		return nil
	}
	return time.After(time.Until(w.reviewAt))
}

func (w *worker) reviewIfDue(ctx context.Context) error {
	if w.reviewAt.IsZero() || len(w.sink.State().Waiting) > 0 && !time.Now().Before(w.reviewAt) {
		return w.reviewTenants(ctx, nil)
	}
	return nil
}

// reviewTenants finds out which tenants have to wait. run is the job that is about to be worked on, or nil.
func (w *worker) reviewTenants(ctx context.Context, run *jobs.Run) error {
	index, hasTenants := w.sink.Index.(change.TenantSink)
	if !hasTenants || !w.topic.Spec.Tenants {
		return nil
	}
	plans, unfollowed, err := w.options.Sequencer.PlansIn(ctx, w.topic, "")
	if err != nil {
		return err
	}
	began := time.Now()
	unfit, err := index.Unfit(ctx, plan.Definitions(plans))
	if err != nil {
		return err
	}
	w.reviewAt = time.Now().Add(max(shortestReviewPause, reviewRestFactor*time.Since(began)))
	// The source's own reason comes first, since the index takes a table that the source cannot follow for a missing one.
	waiting := slices.Concat(unfollowed, unfit)
	slices.SortStableFunc(waiting, func(a, b change.WaitingTenant) int { return a.Root.Compare(b.Root) })
	waiting = slices.CompactFunc(waiting, func(a, b change.WaitingTenant) bool { return a.Root == b.Root })
	if err := w.sink.SetWaiting(ctx, waiting, run); err != nil {
		return err
	}
	index.NoteTenants(change.Tenants{Count: len(plans[0]) + countUnplanned(plans[0], waiting), Waiting: waiting, Rootless: findRootless(plans, waiting)})
	return nil
}

// findRootless gives the tenants that only a joined table shows to exist.
func findRootless(plans [][]*plan.Plan, waiting []change.WaitingTenant) (rootless []change.WaitingTenant) {
	listed := map[schema.Name]bool{}
	for _, tenant := range waiting {
		listed[tenant.Root] = true
	}
	for _, p := range slices.Concat(plans[1:]...) {
		if listed[p.Roots] || p.Roots == p.Spec.Inputs[0].Table {
			continue
		}
		if listed[p.Roots] = true; len(plan.Matching(plans[0], p.Roots)) == 0 {
			rootless = append(rootless, change.WaitingTenant{Root: p.Roots, Reason: fmt.Sprintf("the table %s does not exist", p.Roots)})
		}
	}
	return rootless
}

// countUnplanned counts the waiting tenants whose root table has no plan.
func countUnplanned(roots []*plan.Plan, waiting []change.WaitingTenant) (count int) {
	for _, tenant := range waiting {
		if !tenant.Root.IsPattern() && plan.Find(roots, tenant.Root) == nil {
			count++
		}
	}
	return count
}
