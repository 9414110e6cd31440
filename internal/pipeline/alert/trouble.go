package alert

import (
	"time"

	"tailrace/lagmon/report"
)

const (
	// steadyFor is how long lag must stay over the limit. After a restart it is high for a moment, and then gone.
	steadyFor = 2 * time.Second
	// leastPatience is how long a bad state must last even under a short limit, since every start passes through one.
	leastPatience = 5 * time.Second
	// Trouble has ended once it has stayed away for a calm time. That is half the limit, within these bounds.
	leastCalm, usualCalm = 3 * time.Second, 30 * time.Second
	// The calm time doubles, up to longestCalm, each time that trouble returns within forgetAfter of its end.
	longestCalm = 15 * time.Minute
	forgetAfter = 30 * time.Minute
)

// A kind is one sort of trouble. Each has its own messages, or a document that stays parked would hide a later outage.
type kind int

const (
	late      kind = iota // search is late or stalled, or its lag is unknown
	attention             // the state is degraded
	kinds
)

// An episode follows one kind of trouble through time. It does no I/O.
type episode struct {
	// open is set from the message that trouble has started until the message that it has ended.
	open bool
	// badSince, overSince and goodSince are when the present run of such observations began, or zero.
	badSince, overSince, goodSince time.Time
	endedAt                        time.Time
	returns                        int
}

// observe reports whether trouble has started or ended with this observation. bad is a state that becomes trouble by
// lasting, and over is lag that is above the limit already.
func (e *episode) observe(now time.Time, bad, over bool, limit time.Duration) (changed bool) {
	badFor, overFor, goodFor := lasted(&e.badSince, now, bad), lasted(&e.overSince, now, over), lasted(&e.goodSince, now, !bad && !over)
	switch {
	case !e.open && (badFor >= max(limit, leastPatience) || overFor >= steadyFor):
		if e.returns++; now.Sub(e.endedAt) > forgetAfter {
			e.returns = 0
		}
		e.open = true
	case e.open && goodFor >= e.calm(limit):
		e.open, e.endedAt = false, now
	default:
		return false
	}
	return true
}

func (e *episode) calm(limit time.Duration) time.Duration {
	const mostDoublings = 10
	return min(min(max(limit/2, leastCalm), usualCalm)<<min(e.returns, mostDoublings), longestCalm)
}

// lasted keeps the start of a condition up to date, and gives how long it has held.
func lasted(since *time.Time, now time.Time, holds bool) time.Duration {
	if !holds {
		*since = time.Time{}
		return 0
	}
	if since.IsZero() {
		*since = now
	}
	return now.Sub(*since)
}

// judge says what a status shows of one kind of trouble. known is false if it shows nothing either way.
func judge(k kind, status *report.Status, limit time.Duration) (bad, over, known bool) {
	if k == attention { // any graver state hides degraded
		return status.State == report.Degraded, false, status.State == report.Degraded || status.State == report.OK
	}
	// A copy counts as lag from its start, but it is expected to take long. It must not hide another index's lag.
	isOver := func(state string, lag *float64) bool {
		return (state == report.Behind || state == report.Stalled) && lag != nil && *lag > limit.Seconds()
	}
	for _, index := range status.Indexes {
		over = over || isOver(index.State, index.LagSeconds)
	}
	return status.State == report.Stalled || status.State == report.Unknown, over, true
}
