// Package retry repeats the source's work after a failure, and decides which failures deserve a warning.
package retry

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/sequencer"
	"tailrace/internal/cause"
	"tailrace/internal/pace"
)

// IsRoutine reports whether a failure needs no report: the stream reports its own outages, and a read that has to be
// made again has not failed.
func IsRoutine(err error) bool {
	return errors.Is(err, progress.ErrStreamDown) || errors.Is(err, sequencer.ErrInvalidated)
}

// Warn logs a failure of something that will be tried again, unless it is routine.
func Warn(logger *zap.Logger, doing string, err error) {
	if !IsRoutine(err) {
		logger.Warn(doing+" failed; trying again", zap.Error(err))
	}
}

// Do repeats a step until it succeeds. It fails only when the context ends.
func Do(ctx context.Context, logger *zap.Logger, doing string, step func() error) error {
	return pace.Retry(ctx, step, func(err error) { Warn(logger, doing, err) })
}

// Round is Do for a round of a background loop. The status shows its error until it succeeds.
func Round(ctx context.Context, logger *zap.Logger, doing string, step func() error) error {
	return Do(ctx, logger, doing, func() error {
		err := step()
		if !IsRoutine(err) {
			cause.Looped(ctx, doing, err)
		}
		return err
	})
}
