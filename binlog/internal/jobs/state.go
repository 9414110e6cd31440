package jobs

import (
	"slices"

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
}

// Schedule adds a job. changed says whether the state has to be stored, and cancelled whether the running job has
// been put back, in which case the caller must stop it.
func (s *State) Schedule(job Job) (changed, cancelled bool) {
	if s.Pending == nil {
		first := job
		s.Pending, changed = &first, true
	} else {
		changed = s.Pending.Merge(job)
	}
	if s.Run != nil && job.Restart && job.All {
		s.Pending.Merge(s.Run.Job)
		s.Run = nil
		return true, true
	}
	return changed, false
}

// Start returns the job to work on: the unfinished one, or else the pending one. There must be one of the two.
func (s *State) Start() *Run {
	if s.Run == nil {
		s.Run, s.Pending = &Run{Job: *s.Pending}, nil
		// Otherwise any later copy would carry out the removals that wait for consent.
		s.Run.Unlogged = s.Run.Unlogged || s.Held > 0
	}
	return s.Run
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

// HasUnstartedCopy reports whether a full copy is pending that `wait` waits for, and that has not reserved its version yet.
// Such a copy repairs every change so far. One that has its version keeps the documents that were written after it, so
// it would not remove those that a cascade has deleted since.
func (s *State) HasUnstartedCopy() bool {
	if s.Pending != nil && s.Pending.All && s.Pending.Stale {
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
	return list
}
