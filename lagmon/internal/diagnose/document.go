package diagnose

import (
	"cmp"

	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

// A Document is what a trace has found out about one.
type Document struct {
	// State is how it compares with MySQL, and Problem why that is unknown.
	State, Problem string
	Parked         bool
	// Waiting is the stage at which its newest change in the queue waits, or Done.
	Waiting marks.Stage
}

// Explain words the state of a document of the index at that position, and gives the stage at which its next change
// waits, or Done. explained is false if the document is wrong and nothing accounts for that.
func (f *Facts) Explain(d Document, position int, verdict *Verdict) (summary string, waitsAt marks.Stage, explained bool) {
	x := &f.Indexes[position]
	state := map[string]string{
		report.Current: "The document equals MySQL.",
		report.NoRow:   "MySQL has no row with this id that matches the index's rule, and the index has no such document.",
		report.Stale:   "The document is stale: it differs from MySQL.",
		report.Missing: "The row exists in MySQL, and its document is not in the index yet.",
		report.Extra:   "The document is stale: its row is gone from MySQL, or no longer matches the index's rule.",
		report.Unknown: "The document could not be compared with MySQL" + aside(d.Problem) + ".",
	}[d.State]
	switch {
	case d.Waiting == marks.Refresh && (d.State == report.Current || d.State == report.NoRow):
		return "The search engine has the last change, and searches see it after the next refresh.", d.Waiting, true
	case d.Waiting != marks.Done:
		return state + " Its last change waits at " + f.stageName(d.Waiting) + ".", d.Waiting, true
	case d.Parked:
		return state + " It was rejected and is parked; correct the cause, then run `tailrace parked retry`.", marks.Done, true
	case d.State == report.Current || d.State == report.NoRow || d.State == report.Unknown:
		return state, marks.Done, true
	}
	why, waitsAt := f.whyWrong(x, verdict.Indexes[position], d.State)
	if why == "" {
		return state + " No waiting change explains that; if it lasts, run `tailrace verify " + x.Name + " --repair`.", marks.Done, false
	}
	return state + " " + whole(why), waitsAt, true
}

// whyWrong says what holds up a change that is not among the document's own records in the queue.
func (f *Facts) whyWrong(x *Index, finding Finding, state string) (why string, waitsAt marks.Stage) {
	const notFound = "Tailrace has not yet looked up which documents a recent change affects, and that lookup waits at "
	holder, job := f.appendHolder(), x.oldestJob()
	if job == nil {
		job = x.copyJob()
	}
	// On a busy database something is always on its way. Only what lingers explains a document that stays wrong.
	lingers := func(wait marks.Wait) bool { return wait.Age(f.Now) >= 2*marks.Step }
	unread, lookups := lingers(f.Unread) || f.paused(marks.Read), x.Work.Total() > 0 && lingers(x.Waits.Oldest().Older(x.Rereads))
	switch {
	case x.Stopped != "":
		return x.Stopped, marks.Index
	case state == report.Extra && x.HeldRemovals > 0:
		return cmp.Or(x.HeldReason, HeldRemovals(x.Name, x.HeldRemovals)), marks.Done
	case job != nil && (job.Stale || !unread && !lookups):
		why = "the " + job.Kind + " of " + x.Name + " has not reached it yet" + aside(job.Progress())
		if job.Problem != "" {
			why = fails("the "+job.Kind+" of "+x.Name+" fails", job.Problem, "")
		} else if f.copyPaused() {
			why += ", and is paused; run `tailrace resume copy`"
		}
		return why, f.jobStage(x, job, holder)
	case f.paused(marks.Commit) && f.Log.UncommittedBytes > 0: // the write buffer cannot be searched by key
		return "its change waits at " + f.stageName(marks.Commit), marks.Commit
	case lookups && x.Work.Undispatched > 0:
		return notFound + f.stageName(marks.Dispatch), marks.Dispatch
	case lookups && x.Work.Unpulled > 0 && x.Work.Unfinished == 0:
		return notFound + f.stageName(marks.Pull), marks.Pull
	case lookups:
		stage := f.stageBehind(x, x.LookupsWaitFor, holder)
		return notFound + f.stageName(stage) + aside(x.LookupProblem), stage
	case unread || f.Source.Problem != "" || f.SourceSilent():
		return "its change has not been read from the binlog yet, and waits at " + f.stageName(holder) + aside(f.Source.Problem), holder
	case finding.Bottleneck != marks.Done:
		return "changes of " + x.Name + " wait at " + f.stageName(finding.Bottleneck), finding.Bottleneck
	}
	return "", marks.Done
}

func (f *Facts) stageName(stage marks.Stage) string {
	if f.paused(stage) {
		return "the " + stage.String() + " stage, which is paused; run `tailrace resume " + stage.String() + "`"
	}
	return "the " + stage.String() + " stage"
}
