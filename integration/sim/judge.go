package sim

import (
	"sync"
	"time"

	"tailrace/integration/sim/promises"
)

// lagTolerance is how much too low Honest allows the lag to be, because Tailrace only samples the binlog's head.
const lagTolerance = 250 * time.Millisecond

// An exception is a fault under which docs/architecture.md does not make a promise. It lasts until a wait that was
// called after the fault has succeeded.
type exception int

const (
	// replaysOldChanges lifts Forward: the data directory has gone back in time.
	replaysOldChanges exception = iota
	// losesDocuments lifts Forward and Honest: the engine has lost writes, which takes Tailrace a few seconds to notice.
	losesDocuments
)

// A judge applies the promises to what the other goroutines of a run report.
type judge struct {
	events *timeline

	mu        sync.Mutex
	histories map[string]*promises.History
	writes    *promises.Writes // nil while Forward is lifted
	// excusedAt is the time of the last exception, and lostAt that of the last one that lifted Honest.
	excusedAt, lostAt time.Time
	honestLifted      bool
	// hasOtherWriter lifts Honest for good, since the write that the engine refuses may come at any later time.
	hasOtherWriter bool
}

func newJudge(indexes []string, events *timeline) *judge {
	j := &judge{events: events, histories: map[string]*promises.History{}, writes: promises.NewWrites()}
	for _, index := range indexes {
		j.histories[index] = promises.NewHistory(index)
		j.histories[index].ParentColumn = rules[index].embeddedParent
	}
	return j
}

func (j *judge) committed(index string, want promises.Documents, visibleAt time.Time, manyStatements bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.histories[index].Record(want, visibleAt, manyStatements)
}

func (j *judge) excuse(fault exception) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.excusedAt, j.writes = time.Now(), nil
	if fault == losesDocuments {
		j.lostAt, j.honestLifted = time.Now(), true
	}
}

func (j *judge) excuseOtherWriter() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.hasOtherWriter = true
}

// expectFirstCopy is for a process that starts with no stored state, or may do.
func (j *judge) expectFirstCopy() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, history := range j.histories {
		history.ExpectFirstCopy()
	}
}

// written checks Forward on a write that the engine has applied. The source is nil for a delete.
func (j *judge) written(index, id string, version int64, source []byte) {
	j.events.note("write", "%s/%s version %d %s", index, id, version, string(source))
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.writes != nil {
		j.events.fail(j.writes.Add(index, id, source))
	}
}

// lagReported checks Honest.
func (j *judge) lagReported(index string, lag time.Duration, searchable map[string][]byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.honestLifted && !j.hasOtherWriter {
		j.events.count("lag checked")
		j.events.fail(j.histories[index].CheckLag(searchable, time.Now(), lag, lagTolerance))
	}
}

// waitSucceeded checks Equal, and ends the exceptions that came before the call.
func (j *judge) waitSucceeded(calledAt time.Time, search func(index string) map[string][]byte) {
	found := map[string]map[string][]byte{}
	for index := range j.histories {
		found[index] = search(index) // before the lock, which the engine's calls of written take inside its own
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.lostAt.Before(calledAt) {
		return
	}
	j.events.count("wait checked")
	for index, history := range j.histories {
		j.events.fail(history.CheckWait(found[index], calledAt))
	}
	j.honestLifted = false
	if j.writes == nil && j.excusedAt.Before(calledAt) {
		j.writes = promises.NewWrites()
	}
}

// hasExcused reports whether any fault so far was an exception, after which Tailrace may rightly find differences.
func (j *judge) hasExcused() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return !j.excusedAt.IsZero() || j.hasOtherWriter
}
