package diagnose

import (
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

// appendHolder is the stage that holds the reader's appends back, or Read if none does.
func (f *Facts) appendHolder() marks.Stage {
	switch {
	case f.Log.Waiting == "commit", f.Log.Waiting == "disk", f.paused(marks.Commit) && f.Log.UncommittedBytes > 0:
		return marks.Commit
	case f.Log.Waiting == "dispatch", f.paused(marks.Dispatch) && f.Log.UndispatchedBytes > 0:
		return marks.Dispatch
	case f.Log.Waiting != "cap":
		return marks.Read
	}
	for i := range f.Indexes {
		if x := &f.Indexes[i]; x.HoldsLog && x.Backlog > 0 {
			if f.paused(marks.Pull) || x.Documents.Unfinished+x.Work.Unfinished == 0 {
				return marks.Pull
			}
			return marks.Index
		}
	}
	return marks.Commit
}

// blame gives what waits for an index, each wait at the stage that causes it.
func (f *Facts) blame(x *Index, holder marks.Stage) marks.Waits {
	waits := x.Waits
	engineHolds := x.Documents.Throttled || f.paused(marks.Index) || f.Engine.Problem != ""
	if engineHolds && !f.paused(marks.Pull) {
		waits.Blame(marks.Pull, marks.Index)
	}
	if job := x.awaitedSetUp(); job != nil && !f.paused(marks.Pull) {
		if stage := f.jobStage(x, job, holder); stage != marks.Pull {
			waits.Blame(marks.Pull, stage)
		}
	}
	if f.Engine.Problem != "" {
		waits.Blame(marks.Refresh, marks.Index)
	}
	rereadsAt := f.stageBehind(x, x.LookupsWaitFor, holder)
	if engineHolds && rereadsAt == marks.Read && x.LookupsWaitFor != cause.MySQL {
		rereadsAt = marks.Index
	}
	waits[rereadsAt] = waits[rereadsAt].Older(x.Rereads)
	if f.paused(marks.Read) || f.Source.Problem != "" {
		holder = marks.Read
	}
	waits[holder] = waits[holder].Older(f.Unread)
	for stage := marks.Commit; stage < marks.Pull; stage++ {
		if f.Hidden[stage] {
			waits.Blame(stage, marks.Pull)
		}
	}
	return waits
}

// stageBehind is the stage that holds up a lookup or a job, both of which run in the read stage.
func (f *Facts) stageBehind(x *Index, waitsFor cause.Party, holder marks.Stage) marks.Stage {
	queued := x.Documents
	switch {
	case holder != marks.Read:
		return holder
	case waitsFor == cause.Engine:
		return marks.Index
	case waitsFor != cause.Queue:
		return marks.Read
	case f.paused(marks.Pull):
		return marks.Pull
	case queued.Unfinished > 0 || queued.Throttled || f.paused(marks.Index) || f.Engine.Problem != "":
		return marks.Index
	case queued.Unpulled > 0:
		return marks.Pull
	case queued.Undispatched > 0 && !f.Hidden[marks.Dispatch]:
		return marks.Dispatch
	}
	return marks.Index // the records are those of a new index, whose queues are not followed
}

// awaitedSetUp gives the job that is still creating or checking the index, if that is why no indexer takes its records.
func (x *Index) awaitedSetUp() *report.Job {
	job := x.oldestJob()
	if job == nil || job.Phase != change.Preparing || job.WaitsFor == string(cause.Queue) || x.Unowned == 0 || x.Owners > 0 {
		return nil
	}
	return job
}

// jobStage is the stage that holds up a job.
func (f *Facts) jobStage(x *Index, job *report.Job, holder marks.Stage) marks.Stage {
	if job == nil || f.copyPaused() {
		return holder
	}
	return f.stageBehind(x, cause.Party(job.WaitsFor), holder)
}

// buildsWaiting gives the index whose builds wait for MySQL and so hold up the writes of x, or nil. That may be another
// index, since they all share a few slots for requests.
func (f *Facts) buildsWaiting(x *Index) *Index {
	if x.WritesWaitFor == cause.MySQL {
		return x
	}
	for i := 0; x.WritesWaitFor == "" && i < len(f.Indexes); i++ {
		if f.Indexes[i].WritesWaitFor == cause.MySQL {
			return &f.Indexes[i]
		}
	}
	return nil
}
