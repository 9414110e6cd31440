package pipeline

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
)

// A task runs until its context ends.
type task func(context.Context) error

// runTogether runs the tasks until one of them returns. The end of ctx does not stop them.
func runTogether(ctx context.Context, tasks ...task) error {
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var group errgroup.Group
	for _, each := range tasks {
		group.Go(func() error {
			defer stop()
			return ignoreCancel(each(lasting))
		})
	}
	return group.Wait()
}

func ignoreCancel(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
