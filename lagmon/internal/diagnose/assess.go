package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tailrace/internal/cause"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

const (
	// behindAfter is the lag at which an index is behind. A refresh gets refreshGrace on top, since waiting
	// out the engine's default interval is normal.
	behindAfter  = 2 * time.Second
	refreshGrace = time.Second
	// stalledAfter and jobStalledAfter are how long a bottleneck or a job may stand still before that is a stall.
	stalledAfter    = 5 * time.Second
	jobStalledAfter = time.Minute
	silentAfter     = 3 * time.Second
)

// A reading is one index's finding with what led to it.
type reading struct {
	Finding
	index *Index
	// stream is what waits among the live changes, and all adds the jobs and what is not sampled yet.
	stream, all marks.Waits
	// byJob is set when a job, not the stream, explains the state.
	byJob bool
	// headline is the whole diagnosis, where another part has worded it.
	headline string
	// why is the cause and its fix, where an outage or an error explains the state.
	why string
}

// Assess judges each index, and the pipeline by the worst of them.
func Assess(f *Facts) Verdict {
	holder := f.appendHolder()
	var jobsMovedAt time.Time
	for i := range f.Indexes {
		// Jobs take turns, so one that stands still while another moves is not stuck.
		if moved := f.Indexes[i].JobsMovedAt; moved.After(jobsMovedAt) {
			jobsMovedAt = moved
		}
	}

	// An index without records of its own stands for the reader, so that there is a verdict before any index is.
	worst := f.read(&Index{}, holder, jobsMovedAt)
	all, stream := worst.all, worst.stream.Oldest()
	verdict := Verdict{Indexes: make([]Finding, len(f.Indexes))}
	for i := range f.Indexes {
		r := f.read(&f.Indexes[i], holder, jobsMovedAt)
		verdict.Indexes[i] = r.Finding
		for stage, wait := range r.all {
			all[stage] = all[stage].Older(wait)
		}
		stream = stream.Older(r.stream.Oldest())
		if !f.graver(&worst, &r) {
			worst = r
		}
	}

	verdict.Finding = worst.Finding
	verdict.Lag, verdict.Shares = all.Oldest().Age(f.Now), all.Shares(f.Now)
	verdict.Measured = worst.Measured && !all.Oldest().Unknown
	verdict.Sentence, verdict.MoreIndexersHelp = f.sentence(&worst, verdict.Lag, stream)
	verdict.Outage = f.outage().name
	verdict.Notes = f.loopNotes(verdict.Sentence, f.notes(verdict.Sentence))
	if oldest := stream.Older(f.Unsampled); !oldest.Unknown && !f.Starting {
		verdict.CaughtUp = oldest.Since.Add(-marks.Step)
	}
	return verdict
}

var gravity = []string{report.OK, report.Degraded, report.Behind, report.Copying, report.Stalled, report.Unknown}

// graver reports whether a explains the pipeline better than b.
func (f *Facts) graver(a, b *reading) bool {
	if a.State != b.State {
		return slices.Index(gravity, a.State) > slices.Index(gravity, b.State)
	}
	if aNamed, bNamed := a.headline+a.why != "", b.headline+b.why != ""; aNamed != bNamed {
		return aNamed
	}
	if aPaused, bPaused := f.paused(a.Bottleneck), f.paused(b.Bottleneck); aPaused != bPaused {
		return aPaused
	}
	if a.Lag == b.Lag {
		return a.index.Backlog > b.index.Backlog
	}
	return a.Lag > b.Lag
}

func (f *Facts) read(x *Index, holder marks.Stage, jobsMovedAt time.Time) reading {
	r := reading{index: x, stream: f.blame(x, holder)}
	stale := x.oldestJob()
	jobAt := f.jobStage(x, stale, holder)
	live := r.stream
	live[marks.Read] = live[marks.Read].Older(f.Unsampled)
	r.all = live
	r.all[jobAt] = r.all[jobAt].Older(x.pendingWait())
	r.Lag, r.Shares = r.all.Oldest().Age(f.Now), r.all.Shares(f.Now)

	shares := live.Shares(f.Now)
	slowest := Slowest(shares)
	liveLag := live.Oldest().Age(f.Now)
	behind := liveLag-min(shares[marks.Refresh], refreshGrace) >= behindAfter
	pausedAt := f.pausedHolding(x, &r.stream)
	down := f.outage()
	failedAt, failure := f.failure(&r, jobAt)

	switch {
	case f.Starting && down.why != "":
		r.State, r.Bottleneck, r.why = report.Unknown, down.stage, "Tailrace is starting, and "+down.why
	case f.SourceSilent() || f.ReplicaDelay < 0:
		r.State, r.Bottleneck = report.Unknown, marks.Read
	case down.stopsWork:
		r.State, r.Bottleneck, r.why = report.Stalled, down.stage, down.why
		if live.Oldest().Unknown {
			r.State = report.Unknown
		}
	case x.Stopped != "":
		r.State, r.Bottleneck, r.headline = report.Stalled, marks.Index, x.Stopped
	case stale != nil && strings.Contains(stale.Problem, cause.FixPrefix): // an error that names a fix waits for a person
		r.State, r.Bottleneck, r.headline = report.Stalled, jobAt, fmt.Sprintf("Index %q is stalled: %s", x.Name, stale.Problem)
	case failure != "":
		r.State, r.Bottleneck, r.why = report.Stalled, failedAt, failure
	case live.Oldest().Unknown || !f.Engine.OK:
		r.State, r.Bottleneck = report.Unknown, marks.Done
		if pausedAt != marks.Done {
			r.Bottleneck = pausedAt
		} else if behind {
			r.Bottleneck = slowest
		}
	case pausedAt != marks.Done:
		r.State, r.Bottleneck = report.Stalled, pausedAt
	case behind && f.stuck(x, slowest, r.stream[slowest]):
		r.State, r.Bottleneck = report.Stalled, slowest
	case x.HeldRemovals > 0 && !behind:
		r.State, r.Bottleneck = report.Degraded, marks.Done
	case stale != nil && (f.copyPaused() || f.Now.Sub(jobsMovedAt) >= jobStalledAfter):
		r.State, r.Bottleneck, r.byJob = report.Stalled, jobAt, true
	case x.Differs != "" && !behind:
		r.State, r.Bottleneck, r.headline = report.Degraded, marks.Done, x.Differs
	case x.copyJob() != nil && (stale != nil || (!f.copyPaused() && x.copyJob().Problem == "")):
		r.State, r.Bottleneck, r.byJob = report.Copying, marks.Done, true
		if behind {
			r.Bottleneck = slowest
		} else if stale != nil {
			r.Bottleneck = jobAt
		}
	case behind:
		r.State, r.Bottleneck = report.Behind, slowest
	case x.pendingWait().Age(f.Now) >= behindAfter+refreshGrace:
		r.State, r.Bottleneck, r.byJob = report.Behind, jobAt, true
	default:
		r.State, r.Bottleneck, r.headline = report.OK, marks.Done, f.threat(x, down)
		if r.headline != "" || x.Parked > 0 || x.Drift > 0 {
			r.State = report.Degraded
		}
	}
	r.Measured = r.State != report.Unknown && !r.all.Oldest().Unknown
	return r
}

// Slowest is the stage with the largest share of the lag.
func Slowest(shares [marks.Done]time.Duration) marks.Stage {
	return marks.Stage(slices.Index(shares[:], slices.Max(shares[:])))
}

// pausedHolding is the last paused stage that has something waiting for it, or Done.
func (f *Facts) pausedHolding(x *Index, waits *marks.Waits) marks.Stage {
	if len(f.Paused) == 0 {
		return marks.Done
	}
	for stage := marks.Index; stage >= marks.Read; stage-- {
		records := (stage == marks.Index && x.Documents.Unfinished > 0) ||
			(stage == marks.Pull && x.Documents.Unpulled+x.Work.Unpulled > 0)
		if f.paused(stage) && (records || !waits[stage].Since.IsZero()) {
			return stage
		}
	}
	return marks.Done
}

// stuck tells a stage that does not move from one that is only slow.
func (f *Facts) stuck(x *Index, stage marks.Stage, wait marks.Wait) bool {
	switch {
	case wait.Since.IsZero() || f.Starting:
		return false
	case stage == marks.Refresh:
		// A long refresh interval is a choice.
		return x.RefreshProblem != ""
	case stage == marks.Read && f.Source.Problem != "":
		return true
	}
	return f.Now.Sub(wait.MovedAt) >= stalledAfter
}
