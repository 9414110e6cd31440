package promises

import (
	"maps"
	"slices"
	"time"
)

// A state is what one document should be from a commit on. It is empty while there should be none.
type state struct {
	document string
	since    time.Time
}

// A History holds every state that the documents of one index have had in MySQL.
type History struct {
	// ParentColumn is set for a document that embeds the row which this column refers to. The lookup for a changed
	// embedded row misses a root row that has been deleted or given another parent since. The document is then repaired
	// by that later commit, and counts as late from it.
	ParentColumn string

	index      string
	states     map[string][]state // by id, oldest first
	sources    sources
	lastCommit time.Time
	// lagCountsFrom is when the first copy was scheduled. It is zero until a reported lag has told.
	lagCountsFrom time.Time
}

// NewHistory makes the history of an index whose tables are empty.
func NewHistory(index string) *History {
	return &History{index: index, states: map[string][]state{}, sources: sources{}}
}

// Record notes what the index should hold after a commit that SELECT sees from the given time. Tailrace
// writes a transaction row by row, so search may show a state from between two of its statements.
func (h *History) Record(want Documents, visibleAt time.Time, manyStatements bool) {
	h.lastCommit = visibleAt
	for id := range want {
		if h.states[id] == nil {
			h.states[id] = []state{{}}
		}
	}
	for id, states := range h.states {
		before := states[len(states)-1].document
		if before == want[id] {
			continue
		}
		// The row may have been deleted and inserted again. A built document never shows that, since it is read by SELECT.
		if before != "" && want[id] != "" && manyStatements && h.ParentColumn == "" {
			states = append(states, state{"", visibleAt})
		}
		h.states[id] = append(states, state{want[id], visibleAt})
	}
}

// A staleDocument differs from its row, and lacks a commit that was made at since or earlier.
type staleDocument struct {
	id, found, want string
	since           time.Time
}

// stalest returns the document that has been out of date for longest, or nil if all are current.
func (h *History) stalest(searchable map[string][]byte) (oldest *staleDocument) {
	for id := range searchable {
		if h.states[id] == nil {
			h.states[id] = []state{{}}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(h.states)) {
		var found string
		if text, exists := searchable[id]; exists {
			found = h.sources.parse(text).canonical
		}
		states := h.states[id]
		last := len(states) - 1
		matched := last
		for matched >= 0 && states[matched].document != found {
			matched--
		}
		if matched == last {
			continue
		}
		// A document that matches no state is from the middle of a transaction. That may be the last one.
		since := h.lastCommit
		if matched >= 0 {
			since = h.lateSince(states[matched:])
		}
		if oldest == nil || since.Before(oldest.since) {
			oldest = &staleDocument{id, found, states[last].document, since}
		}
	}
	return oldest
}

// lateSince returns the time from which a document counts as late that is still in the first of these states.
func (h *History) lateSince(states []state) time.Time {
	if h.ParentColumn == "" || states[0].document == "" {
		return states[1].since
	}
	parent := h.sources.parse([]byte(states[0].document)).fields[h.ParentColumn]
	for _, later := range states[1:] {
		if later.document == "" || h.sources.parse([]byte(later.document)).fields[h.ParentColumn] != parent {
			return later.since
		}
	}
	return states[1].since
}

// CheckWait checks Equal for a wait that has just succeeded: search has all that was committed before it was called.
func (h *History) CheckWait(searchable map[string][]byte, calledAt time.Time) error {
	stale := h.stalest(searchable)
	if stale == nil || !stale.since.Before(calledAt) {
		return nil
	}
	return broken("Equal", "wait succeeded, but %s/%s lacks a commit from %v before the call\n  search: %s\n  MySQL:  %s",
		h.index, stale.id, calledAt.Sub(stale.since), describe(stale.found), describe(stale.want))
}

// ExpectFirstCopy says that Tailrace may have no stored state for the index. It cannot know how old the rows are then, so
// its lag counts from when it schedules the first copy. The next reported lag is taken as that moment.
func (h *History) ExpectFirstCopy() { h.lagCountsFrom = time.Time{} }

// CheckLag checks Honest: search has all that was committed before the moment up to which it is reported to be current.
func (h *History) CheckLag(searchable map[string][]byte, now time.Time, reported, tolerance time.Duration) error {
	if h.lagCountsFrom.IsZero() {
		h.lagCountsFrom = now.Add(-reported)
	}
	stale := h.stalest(searchable)
	if stale == nil || min(now.Sub(stale.since), now.Sub(h.lagCountsFrom)) <= reported+tolerance {
		return nil
	}
	return broken("Honest", "the reported lag is %v, but %s/%s has been out of date for %v\n  search: %s\n  MySQL:  %s",
		reported, h.index, stale.id, now.Sub(stale.since), describe(stale.found), describe(stale.want))
}
