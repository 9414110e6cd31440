// Package meter keeps recent rates and percentiles in constant memory.
package meter

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tailrace/lagmon/report"
)

// memory is the time over which a Rate forgets. A number that stands still for that long has a rate of 0.
const memory = 3 * time.Second

// A Rate is how fast a number has changed over the last few seconds.
type Rate struct {
	value, perSecond, weight float64
	at, changedAt            time.Time
}

// Note takes the number's present value.
func (r *Rate) Note(now time.Time, value float64) {
	if elapsed := now.Sub(r.at).Seconds(); !r.at.IsZero() && elapsed > 0 {
		share := 1 - math.Exp(-elapsed/memory.Seconds())
		r.weight += share * (1 - r.weight)
		r.perSecond += share / r.weight * ((value-r.value)/elapsed - r.perSecond)
	}
	if value != r.value {
		r.changedAt = now
	} else if now.Sub(r.changedAt) >= memory {
		r.perSecond = 0
	}
	r.value, r.at = value, now
}

// Rising is the growth per second, or 0.
func (r *Rate) Rising() float64 { return max(0, math.Round(r.perSecond*100)/100) }

// UntilZero is the number of seconds in which the number would reach 0 at its present pace, if it falls at all.
func (r *Rate) UntilZero() (seconds float64, falls bool) {
	if r.value <= 0 {
		return 0, true
	}
	return r.value / -r.perSecond, r.perSecond < 0
}

// A Latency feeds a histogram and keeps the last observations for percentiles. It is safe for concurrent use.
type Latency struct {
	histogram prometheus.Observer

	mu     sync.Mutex
	recent [512]time.Duration
	count  uint64
}

// NewLatency returns a Latency that also feeds histogram.
func NewLatency(histogram prometheus.Observer) *Latency { return &Latency{histogram: histogram} }

// Observe adds one duration.
func (l *Latency) Observe(took time.Duration) {
	l.histogram.Observe(took.Seconds())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent[l.count%uint64(len(l.recent))] = took
	l.count++
}

// Percentiles is nil before the first observation.
func (l *Latency) Percentiles() *report.Latency {
	l.mu.Lock()
	sorted := slices.Clone(l.recent[:min(l.count, uint64(len(l.recent)))])
	l.mu.Unlock()
	if len(sorted) == 0 {
		return nil
	}
	slices.Sort(sorted)
	rank := func(percent int) float64 { return sorted[(len(sorted)*percent+99)/100-1].Seconds() }
	return &report.Latency{P50: rank(50), P95: rank(95), P99: rank(99)}
}
