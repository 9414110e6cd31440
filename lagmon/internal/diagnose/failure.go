package diagnose

import (
	"cmp"
	"strings"

	"tailrace/internal/cause"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

// An outage is a dependency that is down.
type outage struct {
	name  string // as in report.History
	stage marks.Stage
	why   string // with the fix
	// stopsWork is set if no change can become searchable. A full disk still has the room that the log has reserved.
	stopsWork bool
}

// outages lists the dependencies that are down, in the order in which a change needs them.
func (f *Facts) outages() (down []outage) {
	add := func(problem string, o outage, lead, fix string) {
		if problem == "" {
			return
		}
		what, ownFix, _ := strings.Cut(problem, cause.FixPrefix)
		if subject, _, _ := strings.Cut(lead, " does not"); !strings.HasPrefix(what, subject) {
			what = lead + aside(what)
		}
		o.why = what + cause.FixPrefix + cmp.Or(ownFix, fix)
		down = append(down, o)
	}
	if f.Starting {
		add(f.MySQL.Problem, outage{name: report.MySQLDown, stage: marks.Read}, "MySQL does not answer", "check that it runs, and source.url")
	} else if !f.SourceAnswers() && (f.SampleProblem != "" || !f.SampledAt.IsZero()) {
		down = append(down, outage{name: report.MySQLDown, stage: marks.Read}) // whyUnknown words it
	}
	add(f.Kafka.Problem, outage{name: report.KafkaDown, stage: marks.Pull, stopsWork: true},
		"Kafka does not answer", "check its brokers and the network to them")
	add(f.Engine.Problem, outage{name: report.EngineDown, stage: marks.Index, stopsWork: true},
		"the search engine does not answer", "check that the search engine runs, and that target.url leads to it")
	if disk := f.Disk.Problem; disk != "" || f.Log.Waiting == "disk" {
		add(cmp.Or(disk, "it is full"), outage{name: report.DiskDown, stage: marks.Commit},
			"the disk under data_dir does not take writes", "free some space there, or repair the disk")
	}
	return down
}

// outage is the first of the outages, or the zero value.
func (f *Facts) outage() outage {
	if down := f.outages(); len(down) > 0 {
		return down[0]
	}
	return outage{}
}

// failure words the error that stops an index, with its fix, and gives the stage that causes it. It is empty if there
// is none. An error counts once it has held something up for a while, since most are gone at the next attempt.
func (f *Facts) failure(r *reading, jobAt marks.Stage) (marks.Stage, string) {
	x, stale := r.index, r.index.oldestJob()
	writes := r.stream[marks.Index].Older(r.stream[marks.Pull])
	switch {
	case x.Unusable != "":
		return marks.Index, "the index " + x.Name + " cannot be used, because " + x.Unusable
	case stale != nil && stale.Problem != "" && r.Lag >= behindAfter:
		return jobAt, fails("the "+stale.Kind+" of "+x.Name+" fails", stale.Problem, "")
	case x.WriteProblem != "" && !writes.Since.IsZero() && f.Now.Sub(writes.MovedAt) >= behindAfter:
		return marks.Index, fails("writes to "+x.Name+" fail", x.WriteProblem, noHelp)
	case x.LookupProblem != "" && x.Rereads.Age(f.Now) >= behindAfter:
		return f.stageBehind(x, x.LookupsWaitFor, marks.Read), fails("the lookup of changed documents of "+x.Name+" fails", x.LookupProblem, "")
	}
	return marks.Done, ""
}

// threat words what needs a person although search is up to date, or is empty.
func (f *Facts) threat(x *Index, down outage) string {
	for _, job := range x.Jobs {
		if job.Problem != "" && !job.Stale && f.Now.Sub(job.Since) >= behindAfter {
			return fails("the "+job.Kind+" of "+x.Name+" fails", job.Problem, "")
		}
	}
	if f.Failure != "" {
		return fails("checking the indexes fails", f.Failure, "")
	}
	if down.why == "" && x.Tenants.LeaveOutRows() {
		return WaitingTenants(x.Name, x.Tenants)
	}
	return down.why
}

// fails puts an error in brackets after what it stops, and its fix at the end, where no limit on length cuts it.
func fails(what, problem, remark string) string {
	_, fix, fixable := strings.Cut(problem, cause.FixPrefix)
	if !fixable {
		return what + aside(problem) + remark + "; Tailrace keeps trying"
	}
	return what + aside(problem) + remark + cause.FixPrefix + fix
}
