// Package spotcheck keeps comparing a few documents a second with MySQL, to find drift that no binlog event explains.
// It decides what a difference means and when to act on it. The I/O is behind the Index interface.
package spotcheck

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"tailrace/internal/change"
)

const (
	// A difference that stays is tried again after firstRetry, and then half as often each time.
	firstRetry, longestRetry = 5 * time.Second, time.Hour
	// maxSuspects bounds the documents that a round writes or looks at again, and maxSkipped the fields that are left out of the checks.
	maxSuspects, maxSkipped = 8, 1000
)

// An Index is what is being checked.
type Index interface {
	// Ready is false while the index is known to differ for a reason that is being dealt with, such as a copy.
	Ready() bool
	// Sample compares about that many documents, these keys among them. Parked documents are no differences.
	Sample(ctx context.Context, documents int, keys []string) (change.Report, error)
	// Rewrite writes these documents again, and gives the differences that are left.
	Rewrite(ctx context.Context, keys []string) ([]change.Difference, error)
	// MayAlter reports whether the engine could be what has changed this field, and MayDrop what has left a document out.
	MayAlter(field change.Field) bool
	MayDrop() bool
	// Repair starts a full comparison that repairs what it finds. The index is not Ready until that has ended.
	Repair(ctx context.Context) error
	// Count makes a full comparison that repairs nothing. Whoever ends one without a difference calls Check.Cleared.
	Count(ctx context.Context) error
}

// Status is what the checks of one index have found since the start.
type Status struct {
	Checked, Differed uint64
	At                time.Time
	// Unrepaired is set while a proven difference stands that no repair is under way for.
	Unrepaired bool
	// Skipped lists the fields that the engine changes or does not give back. Dropped is set if it discards documents.
	Skipped []string
	Dropped bool
}

// A Check holds the state of one index's spot checks.
type Check struct {
	index  Index
	repair bool

	// These belong to the goroutine that makes the rounds.
	suspects []string // keys that differed in the last round
	skipped  map[string]bool
	retryAt  time.Time
	retry    time.Duration

	mu     sync.Mutex
	status Status
}

// NewCheck makes one. Without repair it never writes.
func NewCheck(index Index, repair bool) *Check {
	return &Check{index: index, repair: repair, skipped: map[string]bool{}}
}

// Status does not wait for a round to end.
func (c *Check) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Inherit goes on from the findings of a Check that has stopped.
func (c *Check) Inherit(earlier *Check) { c.update(func(s *Status) { *s = earlier.Status() }) }

// Cleared says that the whole index has been found or made equal.
func (c *Check) Cleared() { c.update(func(s *Status) { s.Unrepaired = false }) }

func (c *Check) update(change func(*Status)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.status)
}

// round checks some documents and acts on what it finds. It says how many it compared, and whether Count is due.
func (c *Check) round(ctx context.Context, documents int) (checked int, count bool, err error) {
	report, err := c.index.Sample(ctx, documents, c.suspects)
	if err != nil {
		return 0, false, err
	}
	c.update(func(s *Status) { s.Checked, s.At = s.Checked+uint64(report.Checked), time.Now() })
	found := slices.DeleteFunc(report.Examples, func(d change.Difference) bool { return d.InFlight || !c.matters(d) })
	if !c.repair {
		return int(report.Checked), c.report(found), nil
	}
	return int(report.Checked), false, c.rewrite(ctx, found)
}

// matters is false for a difference that the engine is known to make by itself.
func (c *Check) matters(d change.Difference) bool {
	switch d.Kind {
	case change.Missing:
		return !c.Status().Dropped
	case change.Stale:
		return slices.ContainsFunc(d.Fields, func(field change.Field) bool { return !c.skipped[field.Path] })
	}
	return true
}

// report handles differences when repairs are turned off. Without a rewrite, a check cannot find out what the engine
// does to a document. So it ignores each difference that the engine could have caused.
func (c *Check) report(found []change.Difference) (count bool) {
	for _, d := range found {
		c.learn(d)
	}
	found = slices.DeleteFunc(found, func(d change.Difference) bool { return !c.matters(d) })
	c.record(found)
	if len(found) > 0 {
		c.update(func(s *Status) { s.Unrepaired = true })
	} else if !c.Status().Unrepaired {
		c.retry, c.retryAt = 0, time.Time{}
		return false
	}
	return c.retryIsDue()
}

// rewrite writes the differing documents again. One that comes out right was drift. One that the engine accepts and that
// still differs shows what the engine does to documents. Repairing that would never end, so it is skipped from then on.
func (c *Check) rewrite(ctx context.Context, found []change.Difference) error {
	if len(found) == 0 {
		c.suspects, c.retry, c.retryAt = nil, 0, time.Time{}
		c.Cleared()
		return nil
	}
	// Unless a rewrite ends in a clear result, the next has to wait. Otherwise a slow engine would get one in every round.
	if !c.retryIsDue() {
		if c.Status().Unrepaired {
			c.record(found)
		}
		return nil
	}
	found = found[:min(len(found), maxSuspects)]
	var keys []string
	for _, d := range found {
		// Extra documents are left to the full comparison, which can hold a mass removal, unless that has missed them.
		if d.Kind != change.Extra || slices.Contains(c.suspects, d.Key) {
			keys = append(keys, d.Key)
		}
	}
	left, err := c.index.Rewrite(ctx, keys)
	if err != nil {
		return err
	}
	found, stuck := c.sortOut(found, left)
	c.record(found)
	c.update(func(s *Status) { s.Unrepaired = stuck })
	if !stuck {
		c.retry, c.retryAt = 0, time.Time{}
	}
	if len(found) == 0 {
		return nil
	}
	return c.index.Repair(ctx)
}

// sortOut keeps the differences that were drift, by what was left of each after its rewrite. stuck is set if one of
// them is still there.
func (c *Check) sortOut(found, left []change.Difference) (drift []change.Difference, stuck bool) {
	for _, before := range found {
		at := slices.IndexFunc(left, func(d change.Difference) bool { return d.Key == before.Key })
		if at < 0 {
			drift = append(drift, before)
			continue
		}
		after := left[at]
		if after.InFlight { // the row has changed meanwhile, so this shows nothing
			continue
		}
		if after.Kind == change.Missing || after.Version > before.Version {
			c.learn(after)
		}
		if c.matters(before) {
			drift = append(drift, before)
		}
		stuck = stuck || c.matters(after)
	}
	return drift, stuck
}

// learn notes the parts of a difference that the engine may have caused, so that later checks ignore them.
func (c *Check) learn(d change.Difference) {
	for _, field := range d.Fields {
		if len(c.skipped) < maxSkipped && c.index.MayAlter(field) {
			c.skipped[field.Path] = true
		}
	}
	dropped := d.Kind == change.Missing && c.index.MayDrop()
	c.update(func(s *Status) { s.Skipped, s.Dropped = slices.Sorted(maps.Keys(c.skipped)), s.Dropped || dropped })
}

// record counts the differences that are new, and has the next round look at some of them again.
func (c *Check) record(found []change.Difference) {
	var suspects []string
	for _, d := range found {
		if !slices.Contains(c.suspects, d.Key) {
			c.update(func(s *Status) { s.Differed++ })
		}
		if len(suspects) < maxSuspects {
			suspects = append(suspects, d.Key)
		}
	}
	c.suspects = suspects
}

// retryIsDue reports whether enough time has passed since it last said so.
func (c *Check) retryIsDue() bool {
	if time.Now().Before(c.retryAt) {
		return false
	}
	c.retry = min(max(2*c.retry, firstRetry), longestRetry)
	c.retryAt = time.Now().Add(c.retry)
	return true
}
