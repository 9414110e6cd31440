package operation

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline/stages"
)

// firstRetry is the pause before a verify that has failed is tried again. It is long because a verify reads whole tables.
const firstRetry = time.Minute

// VerifyOnSchedule compares every index with MySQL at the configured interval, if there is one, until ctx ends.
// last is when the previous round ended, and is kept up to date.
func VerifyOnSchedule(ctx context.Context, indexes stages.IndexManager, schedule config.Verify, last *time.Time, logger *zap.Logger) error {
	succeeds := func(name string) bool { return verifyScheduled(ctx, indexes, name, schedule, logger) }
	for schedule.Every > 0 {
		if err := pace.Sleep(ctx, schedule.Every-time.Since(*last)); err != nil {
			return err
		}
		failed := slices.DeleteFunc(slices.Clone(indexes.Names()), succeeds)
		// The retries take less than one interval in all, so an index that keeps failing does not end the others' rounds.
		for pause := firstRetry; len(failed) > 0 && pause <= schedule.Every/2; pause *= 2 {
			if err := pace.Sleep(ctx, pause); err != nil {
				return err
			}
			failed = slices.DeleteFunc(failed, succeeds)
		}
		if ctx.Err() != nil { // the next stages make this round again
			return ctx.Err()
		}
		*last = time.Now()
	}
	return nil
}

// verifyScheduled reports whether the index is done with for this round.
func verifyScheduled(ctx context.Context, indexes stages.IndexManager, name string, schedule config.Verify, logger *zap.Logger) bool {
	loop := "the scheduled verify of " + name
	// A verify waits for the pending jobs. One that is stalled would hold up the other indexes' turns for good.
	status := indexes.StatusOf(name)
	if status.Live == "" || slices.ContainsFunc(status.Jobs, func(job change.Job) bool { return job.Problem != "" }) {
		cause.Looped(ctx, loop, nil) // the status shows the job's problem
		return true
	}
	report, err := indexes.Verify(ctx, name, change.Verification{Repair: schedule.Repair, Rate: schedule.Rate})
	cause.Looped(ctx, loop, err)
	if err != nil && ctx.Err() == nil {
		logger.Warn("the scheduled verify failed", zap.String("index", name), zap.Error(err))
	} else if report.Missing+report.Stale+report.Extra > 0 {
		logger.Warn("the scheduled verify found drift", zap.String("index", name), zap.Int("missing", report.Missing),
			zap.Int("stale", report.Stale), zap.Int("extra", report.Extra), zap.Int("repaired", report.Repaired))
	}
	return err == nil
}
