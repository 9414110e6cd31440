package jobs

import (
	"slices"
	"time"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// A tenant is set aside while it waits, and during a grace for one of its tables. The stream then withholds its changes,
// and jobs leave it out. A copy makes up for both: the grace has one pending, and SetWaiting schedules the other.

// Aside names the tenants that are set aside.
func (s *State) Aside() []schema.Name {
	roots := s.Grace.Tenants()
	for _, tenant := range s.Waiting {
		roots = append(roots, tenant.Root)
	}
	return roots
}

// SetWaiting replaces the list of waiting tenants, and has those copied that have left it. It reports any change.
func (s *State) SetWaiting(waiting []change.WaitingTenant, now time.Time) (changed bool) {
	stays := make(map[schema.Name]bool, len(waiting))
	for _, tenant := range waiting {
		stays[tenant.Root] = true
	}
	job := Job{Reason: "a tenant that was waiting can go on", Since: now, Stale: true, Heal: true}
	for _, tenant := range s.Waiting {
		if !stays[tenant.Root] && (s.Run == nil || !s.Run.willCopy(tenant.Root)) {
			job.Tables = append(job.Tables, tenant.Root)
		}
	}
	if job.Copies() {
		s.Schedule(job)
	}
	changed, s.Waiting = !slices.Equal(s.Waiting, waiting), waiting
	return changed
}

// willCopy reports whether the run is yet to start on a copy that includes these tables.
func (r *Run) willCopy(roots schema.Name) bool {
	return r.Version == 0 && (r.All || schema.AnyMatches(r.Tables, roots))
}

// LeaveOut is for an attempt at the run. It notes the tenants that are set aside now.
func (s *State) LeaveOut(run *Run) {
	if run.Version == 0 {
		run.Aside = nil
	}
	run.Aside = distinct(slices.Concat(run.Aside, s.Aside()))
}

func distinct(names []schema.Name) []schema.Name {
	return slices.Compact(slices.SortedFunc(slices.Values(names), schema.Name.Compare))
}

// StartBesideGrace is Start during a grace that holds back only some tenants. Their copy stays pending. The result is
// nil if there is nothing else to do.
func (s *State) StartBesideGrace() *Run {
	held := s.Grace.Tenants()
	if s.Run == nil && !s.Pending.All && !s.Pending.Compare && len(s.Pending.Audits) == 0 &&
		!slices.ContainsFunc(s.Pending.Tables, func(roots schema.Name) bool { return !schema.AnyMatches(held, roots) }) {
		return nil
	}
	later := *s.Pending
	run := s.Start()
	if s.Pending == nil {
		s.Pending = &Job{Reason: later.Reason, Since: later.Since, Stale: true, Tables: distinct(held), Heal: later.Heal, Unlogged: later.Unlogged}
	}
	return run
}
