package operation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline/stages"
	"tailrace/internal/pipeline/view"
	"tailrace/internal/schema"
	"tailrace/lagmon"
)

func (s *Service) resync(ctx context.Context, indexes stages.IndexManager, request Request, tell func(Update)) error {
	var err error
	switch {
	case request.TakeOver:
		err = indexes.TakeOver(ctx, request.Index, request.ID, request.AllowDeletes)
	case request.Database != "":
		err = indexes.ResyncDatabase(ctx, request.Index, request.Database, request.ID, request.AllowDeletes)
	default:
		err = indexes.Resync(ctx, request.Index, request.ID, request.AllowDeletes)
	}
	if err == nil {
		err = s.awaitJobs(ctx, indexes, request.Index, tell)
	}
	if err == nil {
		tell(outcomeOf(indexes, request.Index))
	}
	return err
}

func (s *Service) reindex(ctx context.Context, indexes stages.IndexManager, request Request, tell func(Update)) (err error) {
	var deleted []string
	var replaced string
	switch {
	case request.Prune:
		deleted, err = indexes.Prune(ctx, request.Index)
	case request.Rollback:
		replaced, err = indexes.Rollback(ctx, request.Index, request.ID)
	default:
		replaced, err = indexes.Reindex(ctx, request.Index, request.ID, request.AllowDeletes)
	}
	if err == nil && replaced != "" {
		err = s.awaitJobs(ctx, indexes, request.Index, tell)
	}
	if err != nil {
		return err
	}
	update := outcomeOf(indexes, request.Index)
	if update.Outcome.Live == replaced && update.Outcome.HeldRemovals == 0 {
		because := ""
		if reason := indexes.StatusOf(request.Index).GivenUp; reason != "" {
			because = ": " + reason
		}
		return fmt.Errorf("the new index was given up, and %s stands for %s as before%s", request.Index, replaced, because)
	}
	update.Outcome.Deleted = deleted
	tell(update)
	return nil
}

func outcomeOf(indexes stages.IndexManager, name string) Update {
	status := indexes.StatusOf(name)
	return Update{Index: name, Outcome: &Outcome{
		Index: name, Live: status.Live, Previous: status.Previous, Parked: status.Parked, HeldRemovals: status.Held, HeldReason: status.HeldReason,
		Tenants: view.Tenants(status.Tenants),
	}}
}

// awaitJobs reports an index's progress until its replacement, and all jobs scheduled before the call, have finished.
// It does not wait for the copies that later DDL causes, since there may always be one.
func (s *Service) awaitJobs(ctx context.Context, indexes stages.IndexManager, name string, tell func(Update)) error {
	asked := time.Now()
	err := pace.Poll(ctx, func() (bool, error) {
		jobs := s.jobs(new(indexes.StatusOf(name)))
		at := slices.IndexFunc(jobs, func(job lagmon.Job) bool {
			// The copy that was asked for is unlogged. It takes the date of a later DDL if the two are merged.
			return job.Since.Before(asked) || job.Kind == "copy" && job.Unlogged || job.Kind == "reindex"
		})
		if at >= 0 {
			job := jobs[at]
			tell(Update{Index: name, Phase: job.Phase, Done: job.Done, Total: job.Total, Ahead: job.Ahead, Problem: job.Problem})
		}
		return at < 0, nil
	})
	if err == nil {
		_, err = indexes.Refresh(ctx, []string{name}, true)
	}
	return err
}

func verify(ctx context.Context, indexes stages.IndexManager, request Request, tell func(Update)) error {
	names := []string{request.Index}
	if request.Index == "" {
		names = indexes.Names()
	}
	if request.Index == "" && request.Database != "" {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !spansDatabase(indexes, name, request.Database) })
		if len(names) == 0 {
			return fmt.Errorf("%w: no rule has a pattern of databases that matches %q", indexer.ErrRefused, request.Database)
		}
	}
	for _, name := range names {
		report, err := indexes.Verify(ctx, name, change.Verification{
			Repair: request.Repair, Rate: request.Rate, Database: request.Database,
			Progress: func(done, total int64) { tell(Update{Index: name, Done: done, Total: total}) },
		})
		if err != nil {
			return err
		}
		update := outcomeOf(indexes, name)
		update.Done, update.Total, update.Outcome.Report = report.Checked, report.Checked, &report
		update.Outcome.OnlyParked = onlyParked(ctx, indexes, update.Outcome)
		tell(update)
	}
	return nil
}

func spansDatabase(indexes stages.IndexManager, name, database string) bool {
	rule, err := indexes.Rule(name)
	root := schema.Name{Database: rule.Database}
	return err == nil && root.SpansDatabases() && root.MatchesDatabase(database)
}

// onlyParked reports whether parked documents account for the differences in a report. It judges by the examples, and by
// the counts for the rest.
func onlyParked(ctx context.Context, indexes stages.IndexManager, outcome *Outcome) bool {
	if outcome.Remaining == 0 || outcome.Remaining > outcome.Parked {
		return false
	}
	return !slices.ContainsFunc(outcome.Examples, func(example change.Difference) bool {
		reason, err := indexes.ParkedReason(ctx, outcome.Index, example.ID)
		return err != nil || reason == ""
	})
}
