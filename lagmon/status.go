package lagmon

import (
	"cmp"
	"math"
	"time"

	"tailrace/lagmon/internal/diagnose"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/internal/meter"
	"tailrace/lagmon/report"
)

// throttleMemory bridges the moments in which flow control lets a pull through.
const throttleMemory = 2 * time.Second

// assess gathers the facts of this moment and judges them.
func (m *Monitor) assess() (*diagnose.Facts, diagnose.Verdict) {
	m.list()
	pipeline := m.options.Pipeline
	reader, log, paused := pipeline.Reader(), pipeline.Log(), pipeline.Paused()
	dependencies := m.options.Dependencies()

	m.mu.Lock()
	now := time.Now()
	facts := &diagnose.Facts{
		Now: now, StartedAt: m.startedAt, Starting: !m.ready, Paused: paused, Hidden: m.hidden,
		SampledAt: m.sample.at, SampleProblem: m.sample.problem, ReplicaDelay: m.sample.delay(), Promoted: m.sample.Promoted,
		Unread: m.source.Unread(), Unsampled: m.source.Unsampled(),
		Source: report.Source{Problem: reader.Problem, Position: reader.Position, Changes: reader.Changes, Replica: m.sample.Replica},
		MySQL:  dependencies.MySQL, Engine: dependencies.Engine, Kafka: dependencies.Kafka, Disk: dependencies.Disk, Failure: dependencies.Failure,
		Log: report.Log{
			UncommittedBytes:  max(0, log.Wrote-log.Committed),
			UndispatchedBytes: max(0, log.Committed-log.Dispatched),
			UnflushedBytes:    max(0, log.Committed-log.Flushed),
			DiskBytes:         log.DiskBytes, DiskLimitBytes: log.DiskLimit,
			Waiting: majority(m.appendWaits[:]), HeldBy: log.HeldBy,
		},
		Indexes: make([]diagnose.Index, len(m.indexes)), Loops: m.options.Loops.Failing(),
	}
	if m.readerMovedAt.After(facts.Unread.MovedAt) {
		facts.Unread.MovedAt = m.readerMovedAt
	}
	for i, w := range m.indexes {
		w.describe(&facts.Indexes[i], now, log.HeldBy)
	}
	m.mu.Unlock()

	facts.Source.Reachable = facts.SourceAnswers()
	if facts.Starting { // there is no stream yet, and the reader's problem is only the step that the start has reached
		facts.StartStep, facts.Source.Problem = reader.Problem, facts.MySQL.Problem
	}
	if reader.BytesBehind >= 0 {
		facts.Source.BytesBehind = &reader.BytesBehind
	}
	if facts.Source.Replica && facts.ReplicaDelay >= 0 {
		facts.Source.ReplicaDelaySeconds = new(seconds(facts.ReplicaDelay))
	}
	if !reader.PurgeAt.IsZero() {
		facts.Source.PurgeInSeconds = new(seconds(max(0, reader.PurgeAt.Sub(now))))
	}
	return facts, diagnose.Assess(facts)
}

func majority(values []string) string {
	for _, candidate := range values {
		votes := 0
		for _, value := range values {
			if value == candidate {
				votes++
			}
		}
		if 2*votes > len(values) {
			return candidate
		}
	}
	return ""
}

func (w *watched) describe(x *diagnose.Index, now time.Time, logHeldBy string) {
	*x = diagnose.Index{
		Name: w.Name,
		Index: report.Index{
			Table: w.Table, Written: w.Written, DocumentsPerSecond: w.written.Rising(), Parked: w.Parked,
			HeldRemovals: w.HeldRemovals, Problem: cmp.Or(w.Stopped, w.Problem, w.LookupProblem, w.Unusable), Drift: w.Drift, VerifiedAt: w.VerifiedAt,
			HeldReason: w.HeldReason, ParkedInNewIndex: w.ParkedInNewIndex, Tenants: w.Tenants,
			SpotCheck: report.SpotCheck{Checked: w.SpotCheck.Checked, Differed: w.SpotCheck.Differed},
		},
		WriteProblem: w.Problem, Differs: w.Differs, Stopped: w.Stopped, Warnings: w.Warnings,
		Unusable: w.Unusable, LookupProblem: w.LookupProblem, WritesWaitFor: w.WritesWaitFor, LookupsWaitFor: w.LookupsWaitFor,
		Work: w.track.Work.Backlog(), Documents: w.track.Documents.Backlog(),
		HoldsLog:     logHeldBy != "" && (logHeldBy == w.Work.Group || logHeldBy == w.Documents.Group),
		Queues:       len(w.track.Documents),
		QueueProblem: w.queueProblem, RefreshProblem: w.refresh.trouble(now),
		EngineShare: w.engineBusy.Rising(), Rejected: w.rejections.Rising() >= 0.1,
		Remote: w.Written > 0 && w.EngineBusy == 0, JobsMovedAt: w.jobsMovedAt,
	}
	if x.Notes = w.Warnings; w.Differs != "" {
		x.Notes = append([]string{w.Differs}, w.Warnings...)
	}
	if !w.SpotCheck.At.IsZero() {
		x.SpotCheck.At = new(w.SpotCheck.At)
	}
	x.Waits, x.Rereads = w.track.Waits()
	x.Backlog = x.Work.Total() + x.Documents.Total()
	x.Documents.Throttled = x.Documents.Throttled || now.Sub(w.throttledAt) < throttleMemory
	if x.Backlog > 0 {
		owners := map[string]bool{}
		for _, queue := range w.track.Documents {
			if queue.Owner == "" {
				x.Unowned++
			} else {
				owners[queue.Owner] = true
			}
		}
		x.Owners = len(owners)
	}
	for _, job := range w.Jobs {
		progress := report.Job{Kind: job.Kind, Reason: job.Reason, Since: job.Since, Stale: job.Stale,
			Done: job.Done, Total: job.Total, Problem: job.Problem, Phase: job.Phase, WaitsFor: string(job.WaitsFor)}
		if pace := w.paces[job.Kind]; pace != nil && job.Total+job.Done > 0 {
			progress.RowsPerSecond, progress.SecondsLeft = pace.PerSecond(), pace.SecondsFor(max(0, job.Total-job.Done)+job.Ahead)
		}
		x.Jobs = append(x.Jobs, progress)
	}
}

// Status is what GET /v1/status answers.
func (m *Monitor) Status() *report.Status {
	facts, verdict := m.assess()
	status := &report.Status{
		Diagnosis: verdict.Sentence, Notes: verdict.Notes, MoreIndexersHelp: verdict.MoreIndexersHelp,
		Target:  report.Target{Reachable: facts.Engine.OK, Problem: facts.Engine.Problem},
		Indexes: make(map[string]report.Index, len(facts.Indexes)),
		Paused:  facts.Paused, Source: facts.Source, Log: facts.Log, Time: facts.Now, Version: m.options.Version,
	}
	if status.Paused == nil {
		status.Paused = map[string]time.Time{}
	}
	status.FailingLoops = make([]report.FailingLoop, len(facts.Loops))
	for i, loop := range facts.Loops {
		status.FailingLoops[i] = report.FailingLoop(loop)
	}
	status.Log.AppendLatency = m.appendLatency.Percentiles()
	status.State, status.LagSeconds, status.Bottleneck = publish(verdict.Finding)
	for stage := range marks.Done {
		row := report.Stage{Name: stage.String(), Hidden: m.hidden[stage], Latency: m.stageLatency[stage].Percentiles()}
		if status.LagSeconds != nil && !row.Hidden {
			row.LagSeconds = new(seconds(verdict.Shares[stage]))
		}
		status.Stages = append(status.Stages, row)
	}
	for i, x := range facts.Indexes {
		x.State, x.LagSeconds, x.Bottleneck = publish(verdict.Indexes[i])
		status.Indexes[x.Name] = x.Index
		status.Backlog += x.Backlog
		status.DocumentsPerSecond += x.DocumentsPerSecond
	}
	if m.options.Amend != nil {
		m.options.Amend(status)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	status.ChangesPerSecond = m.changes.Rising()
	status.CatchUpSeconds = catchUp(status, m.backlog, m.bytesBehind)
	return status
}

func publish(finding diagnose.Finding) (state string, lag *float64, bottleneck *string) {
	if finding.Measured {
		// Adding up the rounded shares keeps their sum equal to the whole.
		var sum time.Duration
		for _, share := range finding.Shares {
			sum += share.Round(time.Millisecond)
		}
		lag = new(seconds(sum))
	}
	if finding.Bottleneck != marks.Done {
		bottleneck = new(finding.Bottleneck.String())
	}
	return finding.State, lag, bottleneck
}

func seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}

// catchUp estimates when search will be up to date, and is nil if at the present pace it never will.
func catchUp(status *report.Status, backlog, bytesBehind meter.Rate) *float64 {
	var longest float64
	switch status.State {
	case report.OK, report.Degraded:
		return new(0.0)
	case report.Stalled, report.Unknown:
		return nil
	case report.Behind:
		// Either of the two feeds the other, so only the bottleneck's has to shrink.
		pile := backlog
		if *status.Bottleneck == marks.Read.String() {
			pile = bytesBehind
		}
		left, falls := pile.UntilZero()
		if !falls {
			return nil
		}
		longest = math.Ceil(left)
	}
	for _, index := range status.Indexes {
		for _, job := range index.Jobs {
			if job.Stale && job.SecondsLeft == nil {
				return nil
			} else if job.Stale {
				longest = max(longest, *job.SecondsLeft)
			}
		}
	}
	if longest == 0 {
		return nil
	}
	return &longest
}
