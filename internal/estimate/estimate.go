// Package estimate works out how fast a long job goes and when it will end. Status and the commands share it, so that
// they agree.
package estimate

import (
	"math"
	"time"
)

const (
	// window is long, because a slow engine acknowledges many documents at once and then none for seconds.
	window      = 30 * time.Second
	sampleEvery = 500 * time.Millisecond
	// leastSpan is how long a phase has to be watched before its own pace is believed.
	leastSpan = 900 * time.Millisecond
)

type sample struct {
	at   time.Time
	done int64
}

// A Pace measures one job. The zero value is ready.
type Pace struct {
	phase     string
	samples   []sample // of the present phase, oldest first
	perSecond float64
}

// Note takes the rows that the job has done in its present phase.
func (p *Pace) Note(now time.Time, phase string, done int64) {
	if phase != p.phase || len(p.samples) > 0 && done < p.samples[0].done {
		p.phase, p.samples = phase, nil
	}
	if len(p.samples) == 0 || now.Sub(p.samples[len(p.samples)-1].at) >= sampleEvery {
		p.samples = append(p.samples, sample{now, done})
	}
	for now.Sub(p.samples[0].at) > window && len(p.samples) > 1 {
		p.samples = p.samples[1:]
	}
	if span := now.Sub(p.samples[0].at); span >= leastSpan {
		p.perSecond = float64(done-p.samples[0].done) / span.Seconds()
	}
}

// PerSecond is the recent pace in rows. A phase that has just begun is taken to go as fast as the one before.
func (p *Pace) PerSecond() float64 { return math.Round(p.perSecond*100) / 100 }

// SecondsFor is the time that so many more rows take at the recent pace, or nil if that cannot be told.
func (p *Pace) SecondsFor(rows int64) *float64 {
	if rows <= 0 || p.perSecond < 1 {
		return nil
	}
	return new(math.Ceil(float64(rows) / p.perSecond))
}
