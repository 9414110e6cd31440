// Package diagnose turns what is waiting where into a state, a bottleneck and a sentence. It is plain functions.
package diagnose

import (
	"strings"
	"time"

	"tailrace/internal/cause"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

// Facts are all that is known of the pipeline at one moment.
type Facts struct {
	Now       time.Time
	StartedAt time.Time
	Starting  bool
	// SampledAt is when the source last answered, and zero if it never has.
	SampledAt     time.Time
	SampleProblem string
	// ReplicaDelay is the source's own delay, and negative when it cannot tell.
	ReplicaDelay time.Duration
	// Promoted is described at lagmon.Head.
	Promoted bool
	// Unread is the oldest mark before the reader, and Unsampled what no mark covers yet.
	Unread, Unsampled          marks.Wait
	Source                     report.Source
	MySQL, Engine, Kafka, Disk cause.Health
	// StartStep is what the start is doing, and Failure an error that it or the upkeep of the indexes keeps meeting.
	StartStep, Failure string
	// Loops are the background loops that fail.
	Loops []cause.LoopFailure
	// Log.Waiting is what has held appends back for most of the last second.
	Log     report.Log
	Paused  map[string]time.Time
	Hidden  [marks.Done]bool
	Indexes []Index
}

// An Index holds the facts of one index.
type Index struct {
	Name string
	report.Index
	Waits           marks.Waits
	Rereads         marks.Wait
	Work, Documents marks.Backlog
	// HoldsLog is set when one of its groups needs the oldest segment of the log.
	HoldsLog                     bool
	Queues, Owners, Unowned      int
	QueueProblem, RefreshProblem string
	// EngineShare is the recent time spent waiting for the engine, for each second.
	EngineShare float64
	Rejected    bool
	// Remote is set when other processes write the index, so that the engine's share is not known.
	Remote bool
	// JobsMovedAt is when a job of this index last appeared or advanced.
	JobsMovedAt time.Time
	// Differs, Stopped and Warnings are whole sentences, described at lagmon.Index.
	Differs, Stopped string
	Warnings         []string
	// These are described there too. WriteProblem is its Problem.
	WriteProblem, LookupProblem, Unusable string
	WritesWaitFor, LookupsWaitFor         cause.Party
}

// A Finding is the verdict on the pipeline or on one index.
type Finding struct {
	State string
	// Shares add up to Lag. Unless Measured is set, the true lag may be higher by any amount. That is so in the unknown
	// state, and also for an index that stalls before the first measurement has finished.
	Lag      time.Duration
	Shares   [marks.Done]time.Duration
	Measured bool
	// Bottleneck is Done when all is well.
	Bottleneck marks.Stage
}

// A Verdict is the whole diagnosis.
type Verdict struct {
	Finding
	Indexes          []Finding // in the order of the facts
	Sentence         string
	Notes            []string
	MoreIndexersHelp *bool
	// Outage names the dependency that is down, as report.History does, or is empty.
	Outage string
	// CaughtUp is a moment before which every change is searchable, except those that wait for a job. It may be zero.
	CaughtUp time.Time
}

func (f *Facts) paused(stage marks.Stage) bool {
	_, paused := f.Paused[stage.String()]
	return paused
}

func (f *Facts) copyPaused() bool {
	_, paused := f.Paused["copy"]
	return paused
}

// SourceSilent reports whether the source's head is not known at present.
func (f *Facts) SourceSilent() bool {
	return f.SampleProblem != "" || f.SampledAt.IsZero() || f.Now.Sub(f.SampledAt) > silentAfter
}

// SourceAnswers reports whether MySQL is up. It may be up and yet give no sample: Tailrace is still starting, or MySQL
// has a setting that its operator has to change.
func (f *Facts) SourceAnswers() bool {
	return !f.SourceSilent() || f.MySQL.OK && (f.Starting || strings.Contains(f.SampleProblem, cause.FixPrefix))
}

// pendingWait is the age of the oldest change that search lacks until a job ends.
func (x *Index) pendingWait() (oldest marks.Wait) {
	for _, job := range x.Jobs {
		if job.Stale {
			oldest = oldest.Older(marks.Wait{Since: job.Since})
		}
	}
	return oldest
}

// copyJob is the job that copies the whole index, if there is one.
func (x *Index) copyJob() *report.Job {
	for i, job := range x.Jobs {
		if job.Kind == "copy" || job.Kind == "reindex" {
			return &x.Jobs[i]
		}
	}
	return nil
}

// oldestJob is the stale job that sets the index's lag, if there is one.
func (x *Index) oldestJob() (oldest *report.Job) {
	for i, job := range x.Jobs {
		if job.Stale && (oldest == nil || job.Since.Before(oldest.Since)) {
			oldest = &x.Jobs[i]
		}
	}
	return oldest
}
