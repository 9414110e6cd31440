// Package view translates the state of the stages into the monitor's terms, so that lagmon need not know any stage.
package view

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"tailrace/binlog"
	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/pipeline/errkind"
	"tailrace/internal/pipeline/progress"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
	"tailrace/queue"
)

// A Queue reports how far its log and its consumer groups are.
type Queue interface {
	progress.Queue
	Log() queue.LogProgress
}

// Probes know whether the servers answer.
type Probes interface {
	Health() lagmon.Dependencies
	MySQLAnswered()
}

// Failures collect what goes wrong outside the work of any one index. The supervisor runs the start, the index manager
// and the writers under these trackers.
type Failures struct {
	Start, IndexManager, Writers cause.Tracker
}

// Options say where a View gets its facts. Only Writers may be nil.
type Options struct {
	Stages   *stages.Current
	Queue    Queue
	Writers  stages.Writers
	Progress *progress.Counter
	Probes   Probes
	Failures *Failures
	Paused   func() map[string]time.Time
}

// A View is the pipeline as the monitor sees it.
type View struct {
	options  Options
	unusable atomic.Pointer[map[string]string]
}

var _ lagmon.Pipeline = (*View)(nil)

// New makes a View.
func New(options Options) *View { return &View{options: options} }

// SetUnusable records which indexes are closed, blocked or red, with the reason for each.
func (v *View) SetUnusable(reasons map[string]string) { v.unusable.Store(&reasons) }

// Paused implements lagmon.Pipeline.
func (v *View) Paused() map[string]time.Time { return v.options.Paused() }

// Dependencies gives the health of the servers, and any failure that keeps the stages from starting or working.
func (v *View) Dependencies() lagmon.Dependencies {
	dependencies := v.options.Probes.Health()
	if _, starting := v.options.Stages.Get(); starting != nil {
		dependencies.Failure = cause.Explain(v.options.Failures.Start.Report().Failure)
		return dependencies
	}
	// Other failures of the index manager are those of a server, whose probe learns sooner that they are over.
	if refusal, ok := errors.AsType[*config.Error](v.options.Failures.IndexManager.Report().Failure); ok {
		dependencies.Failure = cause.Explain(refusal)
	}
	return dependencies
}

// Sample implements lagmon.Pipeline.
func (v *View) Sample(ctx context.Context) (lagmon.Head, error) {
	var sample binlog.Sample
	err := v.options.Stages.Use(ctx, func(ctx context.Context, running *stages.Running) (err error) {
		sample, err = running.Source.Sample(ctx)
		return err
	})
	if err == nil {
		v.options.Probes.MySQLAnswered()
	}
	return lagmon.Head(sample), err
}

// HasExecuted reports whether the source has committed the transactions of a GTID set.
func (v *View) HasExecuted(ctx context.Context, gtids string) (bool, error) {
	running, err := v.options.Stages.Get()
	if err != nil {
		return false, err
	}
	executed, err := running.Source.HasExecuted(ctx, gtids)
	if errors.Is(err, binlog.ErrUnusableGTIDs) {
		return false, errkind.Mark(err, lagmon.ErrBadRequest)
	}
	return executed, err
}

// InspectTables has the source look for DDL that the binlog lacks. A source that is still starting does so anyway.
func (v *View) InspectTables() {
	running, err := v.options.Stages.Get()
	if err == nil {
		running.Source.InspectTables()
	}
}

// Rereads counts the reads that were asked for outside the binlog's order.
func (v *View) Rereads() uint64 {
	running, err := v.options.Stages.Get()
	if err != nil {
		return 0
	}
	return running.Source.Rereads()
}

// Reader implements lagmon.Pipeline.
func (v *View) Reader() lagmon.Reader {
	running, err := v.options.Stages.Get()
	if err != nil {
		return lagmon.Reader{Problem: err.Error(), BytesBehind: -1}
	}
	return lagmon.Reader(running.Source.Status())
}

// Log implements lagmon.Pipeline.
func (v *View) Log() lagmon.Log {
	log := v.options.Queue.Log()
	return lagmon.Log{
		Wrote: log.Wrote, Committed: log.Committed, Flushed: log.Flushed, Dispatched: log.Dispatched,
		DiskBytes: log.DiskBytes, DiskLimit: log.DiskLimit, Waiting: log.Waiting, HeldBy: log.HeldBy,
	}
}

// Offsets implements lagmon.Pipeline.
func (v *View) Offsets(ctx context.Context, lane lagmon.Lane) ([]lagmon.Offsets, error) {
	offsets, err := v.options.Queue.Offsets(ctx, lane.Group, lane.Topic)
	converted := make([]lagmon.Offsets, len(offsets))
	for i, o := range offsets {
		converted[i] = lagmon.Offsets(o)
	}
	return converted, err
}

// Refresh implements lagmon.Pipeline.
func (v *View) Refresh(ctx context.Context, indexes []string, force bool) (searchable map[string]bool, err error) {
	err = v.options.Stages.Use(ctx, func(ctx context.Context, running *stages.Running) (err error) {
		if force && running.RequireNoNewTable != nil {
			if err := running.RequireNoNewTable(ctx); err != nil {
				return err
			}
		}
		searchable, err = running.Indexes.Refresh(ctx, indexes, force)
		return err
	})
	return searchable, err
}

// Indexes implements lagmon.Pipeline.
func (v *View) Indexes() (indexes []lagmon.Index, ready bool) {
	running, err := v.options.Stages.Get()
	if err != nil {
		return nil, false
	}
	for _, status := range running.Indexes.Status() {
		index := lagmon.Index{
			Name: status.Name, Table: status.Table, Parked: status.Parked, HeldRemovals: status.Held, Problem: status.Trouble,
			ParkedInNewIndex: status.ParkedInNext, HeldReason: status.HeldReason,
			Documents: lagmon.Lane{Group: status.Group, Topic: status.Topic},
			Drift:     status.Drift.Documents, VerifiedAt: status.Drift.At,
			SpotCheck: lagmon.SpotCheck{Checked: status.SpotChecked, Differed: status.SpotDiffered, At: status.SpotCheckedAt},
			Differs:   status.Differs, Stopped: status.Stopped, Warnings: status.Warnings, Tenants: Tenants(status.Tenants),
		}
		if status.Topic != "" { // an index whose rule has never fitted has none
			index.Work = lagmon.Lane{Group: binlog.WorkGroup(status.Topic), Topic: binlog.WorkTopic(status.Topic)}
		}
		index.Warnings = append(index.Warnings, status.Withheld...)
		if v.options.Writers != nil {
			writer, _ := v.options.Writers.Status(status.Group)
			index.Rejections, index.EngineBusy = writer.Rejections, writer.EngineBusy
			if writer.Problem != "" {
				index.Problem = writer.Problem
			}
		}
		index.Written, index.Jobs = v.options.Progress.Written(&status), v.options.Progress.Jobs(&status)
		v.describeWaits(running.Source, &index)
		indexes = append(indexes, index)
	}
	return indexes, true
}

// describeWaits adds what an index's lookups and writes wait for, and why they fail.
func (v *View) describeWaits(source stages.Source, index *lagmon.Index) {
	lookups := source.Lookups(index.Documents.Topic)
	index.LookupsWaitFor, index.LookupProblem = lookups.WaitsFor, cause.Explain(lookups.Failure)
	if reasons := v.unusable.Load(); reasons != nil {
		index.Unusable = (*reasons)[index.Name]
	}
	if v.options.Writers == nil || index.Documents.Group == "" {
		return
	}
	writer, running := v.options.Writers.Status(index.Documents.Group)
	index.WritesWaitFor = writer.WaitsFor
	if failure := v.options.Failures.Writers.Report().Failure; !running && failure != nil {
		index.Problem = cause.Explain(fmt.Errorf("its writer cannot start: %w", failure))
	}
}
