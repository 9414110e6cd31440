package cause

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// memory is the time over which a Tracker forgets earlier waits.
	memory = 2 * time.Second
	// leastShare is the part of its recent time that work must have spent on a party for that to count as the cause.
	leastShare = 0.2
	// failureLasts is how long a failure is reported. Work that still fails has been tried again by then.
	failureLasts = 10 * time.Second
)

var parties = [...]Party{MySQL, Engine, Queue}

// A Tracker follows one piece of work, which may run on several goroutines. The zero value is ready.
type Tracker struct {
	mu sync.Mutex
	// waiting counts the calls that wait for each party now, and shares is the moving average of that count.
	waiting   [len(parties)]int
	shares    [len(parties)]float64
	updatedAt time.Time
	failure   error
	failedAt  time.Time
}

// A Report says how a piece of work is getting on.
type Report struct {
	// WaitsFor is the party that the work fails on, or else the one on which it has lately spent most of its time.
	WaitsFor Party
	// Failure is the outcome of the last attempt, unless the next one has been under way for long.
	Failure error
}

type trackerKey struct{}

// Track gives a context whose waits and failures the tracker records, in place of any tracker that ctx has.
func (t *Tracker) Track(ctx context.Context) context.Context {
	return context.WithValue(ctx, trackerKey{}, t)
}

// Await records that the context's work waits for a party, until done is called.
func Await(ctx context.Context, party Party) (done func()) {
	t, tracked := ctx.Value(trackerKey{}).(*Tracker)
	if !tracked {
		return func() {}
	}
	t.count(party, 1)
	return func() { t.count(party, -1) }
}

// Attempted records the outcome of an attempt at the context's work, which is nil for a success.
func Attempted(ctx context.Context, err error) {
	if t, tracked := ctx.Value(trackerKey{}).(*Tracker); tracked {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.failure, t.failedAt = err, time.Now()
	}
}

func (t *Tracker) count(party Party, step int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.update()
	t.waiting[slices.Index(parties[:], party)] += step
}

func (t *Tracker) update() {
	now := time.Now()
	kept := math.Exp(-now.Sub(t.updatedAt).Seconds() / memory.Seconds())
	for i, waiting := range t.waiting {
		t.shares[i] = kept*t.shares[i] + (1-kept)*float64(waiting)
	}
	t.updatedAt = now
}

// Report returns at once.
func (t *Tracker) Report() Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.update()
	if time.Since(t.failedAt) > failureLasts {
		t.failure = nil
	}
	report := Report{WaitsFor: PartyOf(t.failure), Failure: t.failure}
	if largest := slices.Max(t.shares[:]); report.WaitsFor == "" && largest >= leastShare {
		report.WaitsFor = parties[slices.Index(t.shares[:], largest)]
	}
	return report
}
