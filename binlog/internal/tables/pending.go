package tables

import (
	"bytes"
	"slices"

	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/statement"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// maxHeldBytes bounds the rows that wait for definitions. A table that exceeds it is copied instead.
const maxHeldBytes = 16 << 20

// A pendingSchema lasts from a DDL until a definition is known to be right at the stream's position.
type pendingSchema struct {
	round      int // counts events that outdate a definition being read
	statements int
	touch      statement.Touch // of all its statements
	held       []HeldRows
	lost       bool // rows went by that could not be held
	// namedParent is set if one of the statements may have added a foreign key.
	namedParent bool
	// renamed is set if one of the statements may have given the table another name.
	renamed bool
}

// HeldRows is a rows event that waits for its table's definition.
type HeldRows struct {
	Binding *Binding
	Rows    wire.Rows
}

// Wake receives a value after a schema has become pending.
func (s *Set) Wake() <-chan struct{} { return s.wake }

func (s *Set) wakeResolver() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// MarkPending has a table's definition read again. A read that is already under way no longer counts.
func (s *Set) MarkPending(tx *sequencer.Tx, t *Table) {
	if t.pending == nil {
		t.pending = new(pendingSchema)
		tx.CountPendingSchemas(1, t.topics(), t.Name)
		for _, use := range t.Uses {
			use.Topic.InvalidateWindowsOf(tx, t.Name)
		}
		t.Store(tx, 0)
	}
	t.pending.round++
	t.ForgetChildMaps(tx)
	s.wakeResolver()
}

// MarkRowsLost is MarkPending for a table whose rows may have gone by undecoded. It will be copied.
func (s *Set) MarkRowsLost(tx *sequencer.Tx, t *Table) {
	s.MarkPending(tx, t)
	t.pending.lost = true
}

// MarkAllLost is for a stream that skips a part of the binlog, which may hold any DDL and any rows.
func (s *Set) MarkAllLost(tx *sequencer.Tx) {
	for _, t := range s.byName {
		s.MarkPending(tx, t)
		s.dropHeld(t.pending)
	}
	s.beginListing(tx)
}

// Redefine notes a DDL on a table. namesParent says that it may have added a foreign key.
func (s *Set) Redefine(tx *sequencer.Tx, t *Table, touch statement.Touch, namesParent bool) {
	s.MarkPending(tx, t)
	if len(t.pending.held) > 0 { // they belong to a definition that can no longer be read
		s.dropHeld(t.pending)
	}
	t.pending.addStatement(touch, namesParent)
	t.Undecoded = t.Undecoded && !touch.Rows
	// A parent's new name or columns are written into its children's foreign keys, with no statement about them.
	for _, child := range s.byName {
		if child != t && slices.Contains(plan.CascadingParents(child.Definition), t.Name) {
			s.MarkPending(tx, child)
		}
	}
}

// NoteRename follows Redefine for a statement that may have given the table another name.
func (t *Table) NoteRename(*sequencer.Tx) { t.pending.renamed = true }

func (p *pendingSchema) addStatement(touch statement.Touch, namesParent bool) {
	p.statements++
	p.namedParent = p.namedParent || namesParent
	p.touch.Rows = p.touch.Rows || touch.Rows
	p.touch.Replaced = lists.Union(p.touch.Replaced, touch.Replaced)
	// A column that is narrowed and then widened again has lost values, and yet its definition looks unchanged.
	for _, column := range touch.Modified {
		if slices.Contains(p.touch.Modified, "*") || column == "*" && len(p.touch.Modified) > 0 {
			p.touch.Rows = true
		} else if schema.HasName(p.touch.Modified, column) {
			p.touch.Replaced = lists.Union(p.touch.Replaced, []string{column})
		}
	}
	p.touch.Modified = lists.Union(p.touch.Modified, touch.Modified)
}

// Hold keeps rows of a table whose schema is pending.
func (s *Set) Hold(_ *sequencer.Tx, t *Table, b *Binding, rows wire.Rows) {
	pending := t.pending
	t.Undecoded = t.Definition == nil
	if pending.lost || s.heldBytes+len(rows.Images) > maxHeldBytes {
		s.dropHeld(pending)
		return
	}
	rows.Before, rows.After, rows.Images = bytes.Clone(rows.Before), bytes.Clone(rows.After), bytes.Clone(rows.Images)
	pending.held = append(pending.held, HeldRows{b, rows})
	s.heldBytes += len(rows.Images)
}

func (s *Set) dropHeld(pending *pendingSchema) {
	s.takeHeld(pending)
	pending.lost = true
}

func (s *Set) takeHeld(pending *pendingSchema) []HeldRows {
	held := pending.held
	for _, each := range held {
		s.heldBytes -= len(each.Rows.Images)
	}
	pending.held = nil
	return held
}

// beginListing counts the topics with a pattern as pending until their tables have been listed.
func (s *Set) beginListing(tx *sequencer.Tx) {
	if !s.listing {
		s.listing = true
		tx.CountPendingSchemas(1, s.patternTopics(), schema.Name{})
	}
	s.listingRound++
	s.wakeResolver()
}
