package spotcheck

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/change"
)

// A fakeIndex has one document that may differ.
type fakeIndex struct {
	difference *change.Difference
	// afterWrite is how the document differs once it has been written again.
	afterWrite func(was change.Difference) *change.Difference
	ingested   bool
	busy       bool

	rewrites, repairs, counts int
}

func (f *fakeIndex) differences() []change.Difference {
	if f.difference == nil {
		return nil
	}
	return []change.Difference{*f.difference}
}

func (f *fakeIndex) Ready() bool { return !f.busy }

func (f *fakeIndex) Sample(_ context.Context, documents int, _ []string) (change.Report, error) {
	return change.Report{Checked: int64(documents), Examples: f.differences()}, nil
}

func (f *fakeIndex) Rewrite(_ context.Context, keys []string) ([]change.Difference, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	f.rewrites++
	f.difference = f.afterWrite(*f.difference)
	return f.differences(), nil
}

func (f *fakeIndex) MayAlter(change.Field) bool   { return f.ingested }
func (f *fakeIndex) MayDrop() bool                { return f.ingested }
func (f *fakeIndex) Repair(context.Context) error { f.repairs++; return nil }
func (f *fakeIndex) Count(context.Context) error  { f.counts++; return nil }

func stale(version uint64, paths ...string) *change.Difference {
	d := &change.Difference{Key: "1", Kind: change.Stale, Version: version}
	for _, path := range paths {
		d.Fields = append(d.Fields, change.Field{Path: path})
	}
	return d
}

func repaired(change.Difference) *change.Difference      { return nil }
func unchanged(was change.Difference) *change.Difference { return &was }

func runFor(t *testing.T, duration time.Duration, repair bool, indexes ...*fakeIndex) (statuses []Status) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var checks []*Check
		for _, index := range indexes {
			checks = append(checks, NewCheck(index, repair))
		}
		ctx, cancel := context.WithTimeout(t.Context(), duration+time.Millisecond)
		defer cancel()
		Run(ctx, checks, 20, func(_ int, err error) { t.Error(err) })
		for _, check := range checks {
			statuses = append(statuses, check.Status())
		}
	})
	return statuses
}

func TestTheRateIsSharedByTheIndexesThatAreReady(t *testing.T) {
	statuses := runFor(t, time.Minute, true, &fakeIndex{}, &fakeIndex{busy: true}, &fakeIndex{})
	assert.Equal(t, []uint64{600, 0, 600}, []uint64{statuses[0].Checked, statuses[1].Checked, statuses[2].Checked})
}

func TestDriftIsRepairedOnce(t *testing.T) {
	index := &fakeIndex{difference: stale(1, "n"), afterWrite: repaired}
	status := runFor(t, time.Hour, true, index)[0]
	assert.Equal(t, uint64(1), status.Differed)
	assert.False(t, status.Unrepaired)
	assert.Equal(t, 1, index.repairs)
}

func TestAChangeOnItsWayIsNoDrift(t *testing.T) {
	index := &fakeIndex{difference: stale(1, "n")}
	index.difference.InFlight = true
	assert.Zero(t, runFor(t, time.Minute, true, index)[0].Differed)
	assert.Zero(t, index.rewrites+index.repairs)
}

func TestWhatAPipelineChangesIsWrittenOnceAndIsNoDrift(t *testing.T) {
	index := &fakeIndex{difference: stale(1, "title"), ingested: true}
	index.afterWrite = func(was change.Difference) *change.Difference { return stale(was.Version+1, "title") }
	status := runFor(t, time.Hour, true, index)[0]
	assert.Zero(t, status.Differed)
	assert.Equal(t, []string{"title"}, status.Skipped)
	assert.Equal(t, []int{1, 0}, []int{index.rewrites, index.repairs})
}

func TestDriftBesideWhatAPipelineChangesIsRepaired(t *testing.T) {
	index := &fakeIndex{difference: stale(1, "n", "title"), ingested: true}
	index.afterWrite = func(was change.Difference) *change.Difference { return stale(was.Version+1, "title") }
	status := runFor(t, time.Hour, true, index)[0]
	assert.Equal(t, uint64(1), status.Differed)
	assert.False(t, status.Unrepaired)
	assert.Equal(t, 1, index.repairs)
}

func TestADocumentThatAPipelineDropsIsWrittenOnce(t *testing.T) {
	index := &fakeIndex{difference: &change.Difference{Key: "1", Kind: change.Missing}, afterWrite: unchanged, ingested: true}
	status := runFor(t, time.Hour, true, index)[0]
	assert.True(t, status.Dropped)
	assert.Equal(t, []int{1, 0}, []int{index.rewrites, index.repairs})
}

func TestAWriteThatDoesNotStayIsReportedAndTriedEverMoreRarely(t *testing.T) {
	index := &fakeIndex{difference: stale(1, "n"), afterWrite: unchanged, ingested: true}
	status := runFor(t, time.Hour, true, index)[0]
	assert.True(t, status.Unrepaired)
	assert.Empty(t, status.Skipped)
	assert.Equal(t, 10, index.repairs)
}

func TestAnExtraDocumentIsRemovedDirectlyOnlyIfTheFullComparisonLeftIt(t *testing.T) {
	extra := func() *fakeIndex {
		return &fakeIndex{difference: &change.Difference{Key: "1", Kind: change.Extra}, afterWrite: repaired}
	}
	first, later := extra(), extra()
	runFor(t, time.Second, true, first)
	runFor(t, 2*time.Second, true, later)
	assert.Equal(t, []int{0, 1}, []int{first.rewrites, first.repairs})
	assert.Equal(t, 1, later.rewrites)
}

func TestWithoutRepairNothingIsWritten(t *testing.T) {
	index := &fakeIndex{difference: stale(1, "n")}
	status := runFor(t, time.Hour, false, index)[0]
	assert.True(t, status.Unrepaired)
	assert.Equal(t, uint64(1), status.Differed)
	assert.Equal(t, []int{0, 0, 10}, []int{index.rewrites, index.repairs, index.counts})
}
