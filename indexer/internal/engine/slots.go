package engine

import (
	"context"

	"tailrace/internal/cause"
	"tailrace/internal/pace"
)

// WithSlot runs requests once one of the slots is free. The wait counts as time spent on the engine.
func WithSlot(ctx context.Context, slots pace.Slots, requests func() error) error {
	endWait := cause.Await(ctx, cause.Engine)
	err := slots.Take(ctx)
	endWait()
	if err != nil {
		return err
	}
	defer slots.Release()
	return requests()
}
