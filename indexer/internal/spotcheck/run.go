package spotcheck

import (
	"context"
	"sync"
	"time"

	"tailrace/internal/cause"
	"tailrace/internal/pace"
)

const (
	// A round compares a second's worth of documents, within these bounds.
	smallestRound, largestRound = 8, 200
	// roundTimeout keeps an index that is far behind, where no difference can be proven, from holding up the others.
	roundTimeout = 10 * time.Second
)

// Run makes one round of each check after another, at rate documents a second for all of them together, until the context ends.
// It tells failed of each round or comparison that fails, by the check's position.
func Run(ctx context.Context, checks []*Check, rate int, failed func(position int, err error)) {
	var counting sync.WaitGroup
	defer counting.Wait()
	counts := make(chan int, len(checks)) // a full comparison takes long, so the rounds go on beside it
	defer close(counts)
	counting.Go(func() {
		for position := range counts {
			if err := checks[position].index.Count(ctx); err != nil && ctx.Err() == nil {
				failed(position, err)
			}
		}
	})

	failures := make([]error, len(checks)) // of the last round of each
	size := min(max(rate, smallestRound), largestRound)
	for position, spent := -1, size; pace.Sleep(ctx, time.Duration(spent)*time.Second/time.Duration(rate)) == nil; {
		spent = size
		cause.Looped(ctx, "a spot check", firstFailure(checks, failures))
		next, ready := nextReady(checks, position)
		if !ready {
			continue
		}
		position = next
		bounded, cancel := context.WithTimeout(ctx, roundTimeout)
		checked, count, err := checks[position].round(bounded, size)
		failures[position] = nil
		if err != nil && bounded.Err() == nil {
			failures[position] = err
			failed(position, err)
		}
		cancel()
		// A round has a fixed cost in requests, so a small index does not make the rounds much more frequent.
		spent = max(checked, size*3/4)
		if count && len(counts) < cap(counts) {
			counts <- position
		}
	}
}

// firstFailure leaves out the indexes that are not being checked, since no round would clear their errors.
func firstFailure(checks []*Check, failures []error) error {
	for position, err := range failures {
		if err != nil && checks[position].index.Ready() {
			return err
		}
	}
	return nil
}

func nextReady(checks []*Check, after int) (position int, found bool) {
	for step := range checks {
		position = (after + 1 + step) % len(checks)
		if checks[position].index.Ready() {
			return position, true
		}
	}
	return 0, false
}
