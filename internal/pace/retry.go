// Package pace holds work back: after a failure, until something is ready, while paused, or to a number at once.
package pace

import (
	"context"
	"math/rand/v2"
	"time"

	"tailrace/internal/cause"
)

const (
	firstDelay   = 25 * time.Millisecond
	longestDelay = 2 * time.Second
	longestPoll  = 50 * time.Millisecond
)

// A Backoff doubles its delay at each wait. The zero value is ready.
type Backoff struct{ delay time.Duration }

// Wait sleeps for the next delay, with jitter so that many waiters do not return together.
func (b *Backoff) Wait(ctx context.Context) error {
	b.delay = min(max(2*b.delay, firstDelay), longestDelay)
	// The clock's nanoseconds are random enough, and on the simulator's clock they give the same jitter in a replay.
	jitter := time.Duration(rand.NewPCG(uint64(time.Now().UnixNano()), 0).Uint64() % uint64(b.delay/2))
	return Sleep(ctx, b.delay/2+jitter)
}

// Reset makes the next wait short again.
func (b *Backoff) Reset() { b.delay = 0 }

// Sleep waits for the duration or for the context's end.
func Sleep(ctx context.Context, duration time.Duration) error {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Poll asks until the answer is yes or an error: often at first, since most waits are short.
func Poll(ctx context.Context, ready func() (bool, error)) error {
	for delay := time.Millisecond; ; delay = min(delay+delay/4, longestPoll) {
		if ok, err := ready(); ok || err != nil {
			return err
		}
		if err := Sleep(ctx, delay); err != nil {
			return err
		}
	}
}

// Retry repeats an attempt until it succeeds or the context ends. It tells failed of each error that differs from
// the one before, which keeps an hour's outage to a line of log. The context's cause.Tracker learns every outcome.
func Retry(ctx context.Context, attempt func() error, failed func(error)) error {
	var backoff Backoff
	for last := ""; ; {
		err := attempt()
		cause.Attempted(ctx, err)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if text := err.Error(); text != last {
			last = text
			failed(err)
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

// RetryUnlessFinal is like Retry, but stops at an error that waiting cannot cure and returns it. Such an error is the
// caller's to report, so failed does not see it, and the context's cause.Tracker counts the attempt as answered.
func RetryUnlessFinal(ctx context.Context, attempt func() error, isFinal func(error) bool, failed func(error)) error {
	var final error
	err := Retry(ctx, func() error {
		err := attempt()
		if err != nil && isFinal(err) {
			final = err
			return nil
		}
		return err
	}, failed)
	if err != nil {
		return err
	}
	return final
}
