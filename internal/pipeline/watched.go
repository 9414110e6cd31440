package pipeline

import (
	"context"
	"errors"
	"maps"
	"time"

	"tailrace/binlog"
	"tailrace/lagmon"
)

// watched is the pipeline as the monitor sees it.
type watched pipeline

func (w *watched) stages() (*started, error) {
	if stages := w.started.Load(); stages != nil {
		return stages, nil
	}
	if what := w.starting.Load(); what != nil {
		return nil, kindError{errors.New(*what), lagmon.ErrStarting}
	}
	return nil, kindError{errors.New("starting"), lagmon.ErrStarting}
}

func (w *watched) Sample(ctx context.Context) (lagmon.Head, error) {
	stages, err := w.stages()
	if err != nil {
		return lagmon.Head{}, err
	}
	sample, err := stages.source.Sample(ctx)
	if err == nil {
		w.probes.sampledAt.Store(new(time.Now()))
	}
	return lagmon.Head(sample), err
}

func (w *watched) Reader() lagmon.Reader {
	stages, err := w.stages()
	if err != nil {
		return lagmon.Reader{Problem: err.Error(), BytesBehind: -1}
	}
	return lagmon.Reader(stages.source.Status())
}

func (w *watched) Log() lagmon.Log {
	log := w.log.Log()
	return lagmon.Log{
		Wrote: log.Wrote, Committed: log.Committed, Flushed: log.Flushed, Dispatched: log.Dispatched,
		DiskBytes: log.DiskBytes, DiskLimit: log.DiskLimit, Waiting: log.Waiting, HeldBy: log.HeldBy,
	}
}

func (w *watched) Indexes() (indexes []lagmon.Index, ready bool) {
	stages := w.started.Load()
	if stages == nil {
		return nil, false
	}
	for _, status := range stages.keeper.Status() {
		index := lagmon.Index{
			Name: status.Name, Table: status.Table, Parked: status.Parked, HeldRemovals: status.Held, Problem: status.Trouble,
			Work:      lagmon.Lane{Group: binlog.WorkGroup(status.Topic), Topic: binlog.WorkTopic(status.Topic)},
			Documents: lagmon.Lane{Group: status.Group, Topic: status.Topic},
			Drift:     status.Drift.Documents, VerifiedAt: status.Drift.At,
			SpotCheck: lagmon.SpotCheck{Checked: status.SpotChecked, Differed: status.SpotDiffered, At: status.SpotCheckedAt},
			Differs:   status.Differs, Stopped: status.Stopped, Warnings: status.Warnings,
		}
		index.Warnings = append(index.Warnings, status.Withheld...)
		if w.writers != nil {
			writer, _ := w.writers.Status(status.Group)
			index.Rejections, index.EngineBusy = writer.Rejections, writer.EngineBusy
			if writer.Problem != "" {
				index.Problem = writer.Problem
			}
		}
		index.Written, index.Jobs = (*pipeline)(w).written(&status), (*pipeline)(w).jobsOf(&status)
		w.describeWaits(stages, &index)
		indexes = append(indexes, index)
	}
	return indexes, true
}

func (w *watched) Offsets(ctx context.Context, lane lagmon.Lane) ([]lagmon.Offsets, error) {
	offsets, err := w.log.Offsets(ctx, lane.Group, lane.Topic)
	converted := make([]lagmon.Offsets, len(offsets))
	for i, o := range offsets {
		converted[i] = lagmon.Offsets{
			Appended: o.Appended, Dispatched: o.Dispatched, Pulled: o.Pulled, Finished: o.Finished, Throttled: o.Throttled, Owner: o.Owner,
		}
	}
	return converted, err
}

func (w *watched) Refresh(ctx context.Context, indexes []string, force bool) (map[string]bool, error) {
	stages, err := w.stages()
	if err != nil {
		return nil, err
	}
	if force {
		if err := (*pipeline)(w).requireNoNewTable(ctx, stages.keeper); err != nil {
			return nil, err
		}
	}
	return stages.keeper.Refresh(ctx, indexes, force)
}

func (w *watched) Paused() map[string]time.Time {
	w.pausing.Lock()
	defer w.pausing.Unlock()
	return maps.Clone(w.paused)
}
