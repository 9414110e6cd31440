package tables

import (
	"context"
	"slices"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/internal/schema"
)

// A Round is one attempt to resolve all pending schemas. BeginRound says what to read, the caller fills in what it has
// read, and EndRound applies it.
type Round struct {
	Lookups []Lookup
	// Patterns are to be listed, and Listed are the tables that they cover.
	Patterns, Listed []schema.Name

	columns      alikeColumns
	listing      bool
	listingRound int
}

// Empty reports whether there is nothing to resolve.
func (r *Round) Empty() bool { return len(r.Lookups) == 0 && !r.listing }

// Share takes each definition as it is read, and has those that are alike use the same memory.
func (r *Round) Share(definition *schema.Table) { r.columns.share(definition) }

// A Lookup is the reading of one table's definition.
type Lookup struct {
	Table      *Table
	Definition *schema.Table
	Denied     bool // there is no definition because the user may not read the table
	Exists     bool // it is denied, and known not to have been dropped
	round      int
}

// outlivesItsGrant reports whether a tenant's table can no longer be read, though nothing suggests that it was dropped.
func (l *Lookup) outlivesItsGrant() bool {
	t := l.Table
	mayBeGone := t.pending.touch.Rows || t.pending.lost && !t.revoked
	return l.Denied && t.Definition != nil && !mayBeGone && slices.ContainsFunc(t.Uses, Use.isTenants)
}

// A Resolved is a table that has its definition, with the rows that were held for it.
type Resolved struct {
	Table *Table
	Held  []HeldRows
}

// BeginRound lists what is pending.
func (s *Set) BeginRound(*sequencer.Tx) *Round {
	round := &Round{columns: alikeColumns{}, listing: s.listing, listingRound: s.listingRound}
	if s.listing {
		round.Patterns = s.Patterns()
	}
	for _, t := range s.byName {
		if t.pending != nil {
			round.Lookups = append(round.Lookups, Lookup{Table: t, round: t.pending.round})
		}
	}
	return round
}

// EndRound applies the definitions that no DDL has outdated since BeginRound. The stream must have passed the head as
// it stood after they were read. Before it releases the lock, the caller decodes the held rows of each table that is
// returned, and then calls DropIfGone.
func (s *Set) EndRound(ctx context.Context, tx *sequencer.Tx, round *Round) ([]Resolved, error) {
	for _, name := range round.Listed {
		s.Follow(tx, name)
	}
	if round.listing && round.listingRound == s.listingRound {
		s.listing = false
		tx.CountPendingSchemas(-1, s.patternTopics(), schema.Name{})
	}
	var current []Lookup
	for _, lookup := range round.Lookups {
		outdated := lookup.round != lookup.Table.pending.round
		// A table with new parents waits a round for them. Otherwise a cascade could pass unseen while it is copied.
		newParents := s.followParents(tx, lookup.Definition)
		if !outdated && !newParents {
			current = append(current, lookup)
		}
	}
	// The jobs are stored first. If the definition were, a crash in between would leave no sign that they are needed.
	for _, lookup := range current {
		for _, needed := range repairsFor(lookup, s.charsets) {
			if err := needed.topic.Sinks.Schedule(ctx, needed.job); err != nil {
				return nil, err
			}
		}
	}
	resolved := make([]Resolved, len(current))
	for i, lookup := range current {
		t := lookup.Table
		resolved[i] = Resolved{Table: t, Held: s.takeHeld(t.pending)}
		exists := lookup.Exists || lookup.outlivesItsGrant()
		t.Definition, t.denied, t.revoked, t.pending = lookup.Definition, lookup.Denied, false, nil
		// A table that exists stops its indexes even before a row changes. Otherwise a copy would take it for empty.
		t.Undecoded = t.Definition == nil && (t.Undecoded || exists && len(t.Uses) > 0)
		tx.CountPendingSchemas(-1, t.topics(), t.Name)
		t.Store(tx, 0)
	}
	s.replan(tx)
	return resolved, nil
}

// followParents follows the tables that cascade into this one, and reports whether any of them is new.
func (s *Set) followParents(tx *sequencer.Tx, definition *schema.Table) (added bool) {
	for _, parent := range plan.CascadingParents(definition) {
		if s.byName[parent] == nil {
			s.MarkRowsLost(tx, s.add(parent))
			added = true
		}
	}
	return added
}

// DropIfGone stops following a table that does not exist, if only patterns stand for it.
func (s *Set) DropIfGone(tx *sequencer.Tx, t *Table) {
	if t.Definition == nil && t.pending == nil && !t.Undecoded && s.onlyPatternsCover(t) {
		delete(s.byName, t.Name)
		tx.Delete(tableKey(t.Name))
	}
}

func (s *Set) onlyPatternsCover(t *Table) bool {
	for _, other := range s.byName {
		if slices.Contains(plan.CascadingParents(other.Definition), t.Name) {
			return false
		}
	}
	return !slices.ContainsFunc(t.Uses, func(use Use) bool { return use.Topic.Spec.Inputs[use.Input].Table == t.Name })
}
