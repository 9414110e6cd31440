// Package marks is the arithmetic of lag. A mark is a moment and all that was committed before it; lag is the age of
// the oldest mark that is not yet searchable. Nothing here reads a clock, takes a lock or does I/O.
package marks

import "time"

// Step is the most by which lag may be reported too low. The source is sampled a little more often than this.
const Step = 250 * time.Millisecond

// A Stage is one of the six steps from a commit to a search.
type Stage int

// The stages in order. Done follows the last, so it is also their number.
const (
	Read Stage = iota
	Commit
	Dispatch
	Pull
	Index
	Refresh
	Done
)

func (s Stage) String() string {
	return [...]string{"read", "commit", "dispatch", "pull", "index", "refresh", "done"}[s]
}

// A Wait describes the oldest thing that waits at one place. The zero value means that nothing does.
type Wait struct {
	Since time.Time
	// MovedAt is when it arrived there, or when the work ahead of it last shrank.
	MovedAt time.Time
	// Unknown is set when it may be older than Since by any amount.
	Unknown bool
}

// Age is how long it has waited.
func (w Wait) Age(now time.Time) time.Duration {
	if w.Since.IsZero() {
		return 0
	}
	return max(0, now.Sub(w.Since))
}

// Older returns whichever has waited longer, as unknown if either is.
func (w Wait) Older(other Wait) Wait {
	unknown := w.Unknown || other.Unknown
	if w.Since.IsZero() || (!other.Since.IsZero() && other.Since.Before(w.Since)) {
		w = other
	}
	w.Unknown = unknown
	return w
}

// Waits holds the oldest wait at each stage.
type Waits [Done]Wait

// Blame moves what waits at one stage to the stage that holds it back.
func (w *Waits) Blame(held, holder Stage) {
	w[holder], w[held] = w[holder].Older(w[held]), Wait{}
}

// Oldest is the wait that sets the whole lag.
func (w *Waits) Oldest() (oldest Wait) {
	for _, wait := range w {
		oldest = oldest.Older(wait)
	}
	return oldest
}

// Shares splits the whole lag: each stage gets the time by which it trails all the stages before it.
func (w *Waits) Shares(now time.Time) (shares [Done]time.Duration) {
	var upstream time.Duration
	for stage, wait := range w {
		shares[stage] = max(0, wait.Age(now)-upstream)
		upstream += shares[stage]
	}
	return shares
}

// closestPair picks the neighbours i and i+1 whose merging loses the least precision. It spares the first, so that
// a stall is measured exactly and its target stands still, and the last, whose span is still open.
func closestPair(count int, since func(int) time.Time) int {
	best := 1
	for i := 2; i+2 < count; i++ {
		if since(i+2).Sub(since(i)) < since(best+2).Sub(since(best)) {
			best = i
		}
	}
	return best
}
