package jobs

import (
	"slices"
	"time"

	"tailrace/internal/change"
)

// State is what is stored for one index. At most one job runs, and all that is asked for meanwhile merges into one
// pending job.
type State struct {
	Topic string `json:"topic"`
	Rule  string `json:"rule"`
	// AboveCeiling is set once our versions exceed all that the index held when it was added.
	AboveCeiling bool `json:"above_ceiling,omitempty"`
	Pending      *Job `json:"owed,omitempty"`
	Run          *Run `json:"run,omitempty"`
	// Held counts the removals that wait for the operator's consent.
	Held int `json:"held,omitempty"`
	// Had counts the documents before the first of the copies that are unfinished or held.
	Had *int `json:"had,omitempty"`
	// While Grace is in force, there is a pending job. None runs, except for the tenants that the grace does not concern.
	Grace Grace `json:"grace,omitzero"`
	// Waiting lists the tenants that are left out of every job until they fit the rule. It is never changed in place.
	Waiting []change.WaitingTenant `json:"waiting,omitempty"`
}

// Schedule adds a job. changed says whether the state has to be stored. If cancelled is set, the caller must stop the
// attempt that is under way. Unless the job asks for a restart, the next attempt goes on from where that one stopped.
func (s *State) Schedule(job Job) (changed, cancelled bool) {
	if s.Pending == nil {
		first := job
		s.Pending, changed = &first, true
	} else {
		changed = s.Pending.Merge(job)
	}
	if job.Allowed && !job.Restart && !s.Grace.IsZero() { // the operator wants the removals now
		s.Grace.End()
		changed = true
	}
	if s.Run == nil || !job.All {
		return changed, false
	}
	if job.Restart {
		s.PutBack()
		return true, true
	}
	return changed, job.Unlogged && !s.Run.Unlogged || job.Allowed && !s.Run.Allowed
}

// PutBack ends the running job, and adds all that it asked for to the pending one, which must exist.
func (s *State) PutBack() {
	s.Pending.Merge(s.Run.Job)
	s.Run = nil
}

// Start returns the job to work on: the unfinished one, or else the pending one. There must be one of the two.
func (s *State) Start() *Run {
	// A run without a version has copied nothing, so a full copy does all that it has left to do.
	if s.Run != nil && s.Run.Version == 0 && s.Pending != nil && s.Pending.All {
		s.PutBack()
	}
	if s.Run == nil {
		s.Run, s.Pending = &Run{Job: *s.Pending}, nil
		// Otherwise any later copy would carry out the removals that wait for consent.
		s.Run.Unlogged = s.Run.Unlogged || s.Held > 0
	} else if s.Pending != nil && s.Pending.All {
		// The run reads the tables as they are now, so it also removes what the later cause has taken away.
		s.Run.Unlogged, s.Run.Allowed = s.Run.Unlogged || s.Pending.Unlogged, s.Run.Allowed || s.Pending.Allowed
	}
	return s.Run
}

// StopHealing makes the running and the pending job write every row from now on.
func (s *State) StopHealing() {
	s.Run.Heal = false
	if s.Pending != nil {
		s.Pending.Heal = false
	}
}

// Finish ends the running job, which held back that many removals.
func (s *State) Finish(held int) {
	if s.Run.All || held > 0 {
		s.Held = held
	}
	if s.Held == 0 {
		s.Had = nil
	}
	s.Run = nil
}

// Auditing reports whether an audit of the foreign key with this prefix is pending or running.
func (s *State) Auditing(prefix string) bool {
	return s.Pending != nil && slices.Contains(s.Pending.Audits, prefix) || s.Run != nil && slices.Contains(s.Run.Audits, prefix)
}

// HasPendingRepair reports whether the index will still be wrong after the running job, until it is copied again.
func (s *State) HasPendingRepair() bool { return s.Pending != nil && s.Pending.All && s.Pending.Stale }

// HasUnstartedCopy reports whether a full copy is pending that `wait` waits for, and that has not reserved its version yet.
// Such a copy repairs every change so far. One that has its version keeps the documents that were written after it, so
// it would not remove those that a cascade has deleted since.
func (s *State) HasUnstartedCopy() bool {
	if s.HasPendingRepair() {
		return true
	}
	return s.Run != nil && s.Run.All && s.Run.Stale && s.Run.Version == 0 && !s.Run.Reserving
}

// Describe lists the running job and then the pending one. problem is why the last attempt failed.
func (s *State) Describe(problem string) (list []change.Job) {
	if s.Run != nil {
		list = append(list, s.Run.describe(problem))
		s.Run.describeProgress(&list[0])
	}
	if s.Pending != nil {
		list = append(list, s.Pending.describe(problem))
	}
	first := 0
	if s.Run != nil && s.Grace.Tenants() != nil {
		first = 1
	}
	for i := first; i < len(list) && !s.Grace.IsZero(); i++ {
		list[i].Phase, list[i].Reason, list[i].Problem = change.Waiting, s.Grace.describe(time.Now()), ""
	}
	return list
}
