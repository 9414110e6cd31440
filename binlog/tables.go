package binlog

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tailrace/binlog/internal/statement"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
)

const (
	tablePrefix = "table/"
	// maxHeldBytes bounds the rows that wait for definitions. A table that exceeds it is copied instead.
	maxHeldBytes = 16 << 20
)

// tables are those that the stream follows: the feeds' own, and the parents whose changes cascade into them.
type tables struct {
	byName    map[schema.Name]*table
	unsettled int
	heldBytes int
	// listing is set while tables of a pattern may have appeared unseen.
	listing          bool
	listingRound     int
	wake             chan struct{}
	feedsFingerprint string
	// hiddenParents are the tables that cascade deletes into an index, and that the user may not read.
	hiddenParents []*table
}

type table struct {
	name schema.Name
	// definition is right at the stream's position unless there is doubt. It is nil for a table that does not exist.
	definition *schema.Table
	doubt      *doubt
	unseen     bool // it has rows in the binlog and no definition that we may read
	denied     bool // it has no definition because the user may not read it
	taps       []tapOf
	plans      []*plan
	triggers   []*trigger
	signs      tableSigns
}

type tapOf struct {
	feed  *feed
	index int
}

// A doubt lasts from a DDL until a definition is known to be right at the stream's position.
type doubt struct {
	round      int // counts events that outdate a definition being read
	statements int
	touch      statement.Touch // of all its statements
	held       []heldRows
	lost       bool // rows went by that could not be held
	// namedParent is set if one of the statements may have added a foreign key.
	namedParent bool
}

type heldRows struct {
	binding *binding
	rows    wire.Rows
}

type storedTable struct {
	Name       schema.Name   `json:"name"`
	Definition *schema.Table `json:"definition"`
	InDoubt    bool          `json:"in_doubt,omitempty"`
	// Fingerprint is what the server's catalog gave when it last agreed with the definition. It spares a start from
	// reading every definition again.
	Fingerprint uint64 `json:"fingerprint,omitempty"`
	// Unseen is set while rows that could not be decoded still stop an index, or have yet to lead to a copy.
	Unseen bool `json:"unseen,omitempty"`
}

// storeTable adds a table's state to the batch. The fingerprint is 0 unless the definition has just been verified.
func (s *Source) storeTable(t *table, fingerprint uint64) {
	s.writer.batch.Put(tableKey(t.name), stored.Encode(storedTable{
		Name: t.name, Definition: t.definition, InDoubt: t.doubt != nil, Fingerprint: fingerprint,
		Unseen: t.unseen && (t.doubt != nil || len(t.taps) > 0),
	}))
}

func tableKey(name schema.Name) string {
	key, _ := json.Marshal([]string{name.Database, name.Table}) // plain data cannot fail
	return tablePrefix + string(key)
}

// loadTables follows the feeds' tables from their stored definitions, and doubts those that have none.
func (s *Source) loadTables(ctx context.Context) error {
	s.tables = tables{byName: map[schema.Name]*table{}, wake: make(chan struct{}, 1)}
	entries, err := stored.Load[storedTable](ctx, s.log, tablePrefix)
	if err != nil {
		return err
	}
	known := map[schema.Name]storedTable{}
	for _, entry := range entries {
		known[entry.Name] = entry
	}
	var restore func(name schema.Name)
	restore = func(name schema.Name) {
		if s.tables.byName[name] != nil {
			return
		}
		t := s.newTable(name)
		entry := known[name]
		if entry.Fingerprint != 0 {
			t.signs.fingerprint, t.signs.verified = entry.Fingerprint, entry.Definition
		}
		t.definition, t.unseen = entry.Definition, entry.Unseen
		if entry.Definition == nil || entry.InDoubt { // without one, it has to be asked whether the table is missing or hidden
			s.doubtTable(t).lost = true
		}
		for _, parent := range cascadingParents(t.definition) {
			restore(parent)
		}
	}
	for name := range known {
		if len(s.tapsOf(name)) > 0 {
			restore(name)
		}
	}
	for _, f := range s.feeds {
		for _, tap := range f.Taps {
			if !tap.Table.IsPattern() {
				restore(tap.Table)
			}
		}
	}
	for name := range known {
		if s.tables.byName[name] == nil { // it would go stale, unfollowed
			s.writer.batch.Delete(tableKey(name))
		}
	}
	err = s.db.pool.With(ctx, func(conn *wire.Conn) error {
		for _, t := range s.tables.byName {
			if t.definition != nil {
				if err := s.db.charsets.Learn(ctx, conn, t.definition); err != nil {
					return err
				}
			}
		}
		return nil
	})
	s.replan()
	s.beginListing()
	return err
}

func (s *Source) tapsOf(name schema.Name) (taps []tapOf) {
	for _, f := range s.feeds {
		for i, tap := range f.Taps {
			if tap.Table.Database == name.Database && covers(tap.Table, name) {
				taps = append(taps, tapOf{f, i})
			}
		}
	}
	return taps
}

func (s *Source) newTable(name schema.Name) *table {
	t := &table{name: name, taps: s.tapsOf(name)}
	s.tables.byName[name] = t
	return t
}

// follows gives the table of that name if the stream follows it, and starts to follow one that a pattern covers.
func (s *Source) follows(name schema.Name) *table {
	t := s.tables.byName[name]
	if t == nil && len(s.tapsOf(name)) > 0 {
		t = s.newTable(name)
		s.doubtTable(t).lost = true
	}
	return t
}

func (s *Source) doubtTable(t *table) *doubt {
	if t.doubt == nil {
		t.doubt = new(doubt)
		s.tables.unsettled++
		for _, tap := range t.taps {
			tap.feed.unsettled++
			tap.feed.spoilWatches()
		}
		s.storeTable(t, 0)
	}
	t.doubt.round++
	s.wakeSettler()
	return t.doubt
}

func (s *Source) wakeSettler() {
	select {
	case s.tables.wake <- struct{}{}:
	default:
	}
}

func (s *Source) doubtAllTables() {
	for _, t := range s.tables.byName {
		s.dropHeld(s.doubtTable(t))
	}
	s.beginListing()
}

// redefine notes a DDL. Rows that are being held belong to a definition that can no longer be read.
func (s *Source) redefine(t *table, touch statement.Touch) {
	d := s.doubtTable(t)
	if len(d.held) > 0 {
		s.dropHeld(d)
	}
	d.statements++
	d.touch.Rows = d.touch.Rows || touch.Rows
	d.touch.Replaced = union(d.touch.Replaced, touch.Replaced)
	for _, column := range touch.Modified { // narrowed and widened again, it would look unchanged
		if slices.Contains(d.touch.Modified, "*") || column == "*" && len(d.touch.Modified) > 0 {
			d.touch.Rows = true
		} else if schema.HasName(d.touch.Modified, column) {
			d.touch.Replaced = union(d.touch.Replaced, []string{column})
		}
	}
	d.touch.Modified = union(d.touch.Modified, touch.Modified)
	t.unseen = t.unseen && !touch.Rows
	// A parent's new name or columns are written into its children's foreign keys, with no statement about them.
	for _, child := range s.tables.byName {
		if child != t && slices.Contains(cascadingParents(child.definition), t.name) {
			s.doubtTable(child)
		}
	}
}

// hold keeps rows until their table's definition is settled.
func (s *Source) hold(t *table, b *binding, rows wire.Rows) {
	d := t.doubt
	t.unseen = t.definition == nil
	if d.lost || s.tables.heldBytes+len(rows.Images) > maxHeldBytes {
		s.dropHeld(d)
		return
	}
	rows.Before, rows.After, rows.Images = bytes.Clone(rows.Before), bytes.Clone(rows.After), bytes.Clone(rows.Images)
	d.held = append(d.held, heldRows{b, rows})
	s.tables.heldBytes += len(rows.Images)
}

func (s *Source) dropHeld(d *doubt) {
	s.takeHeld(d)
	d.lost = true
}

func (s *Source) takeHeld(d *doubt) []heldRows {
	held := d.held
	for _, each := range held {
		s.tables.heldBytes -= len(each.rows.Images)
	}
	d.held = nil
	return held
}

// publishNames tells the preconditions, which are tested without the turn, what the stream follows.
func (s *Source) publishNames() {
	names := slices.Collect(maps.Keys(s.tables.byName))
	for _, f := range s.feeds {
		if f.Taps[0].Table.IsPattern() {
			names = append(names, f.Taps[0].Table)
		}
	}
	slices.SortFunc(names, func(a, b schema.Name) int { return strings.Compare(a.String(), b.String()) })
	s.setup.tables.Store(&names)
}

// replan brings every plan and trigger in line with the definitions.
func (s *Source) replan() {
	s.publishNames()
	for _, f := range s.feeds {
		f.plans, f.problem = make([][]*plan, len(f.Taps)), nil
	}
	for _, t := range s.tables.byName {
		old := t.plans
		t.plans, t.triggers = nil, nil
		for _, tap := range t.taps {
			if t.definition == nil {
				continue
			}
			var p *plan
			var err error
			if at := slices.IndexFunc(old, func(p *plan) bool { return p.feed == tap.feed && p.tap == tap.index && p.table == t.definition }); at >= 0 {
				p = old[at]
			} else if p, err = newPlan(tap.feed, tap.index, t.definition, &s.db.charsets); err != nil {
				tap.feed.problem = err
				continue
			}
			t.plans = append(t.plans, p)
			tap.feed.plans[tap.index] = append(tap.feed.plans[tap.index], p)
		}
	}
	for _, f := range s.feeds {
		for _, plans := range f.plans {
			slices.SortFunc(plans, func(a, b *plan) int { return strings.Compare(a.table.Name.Table, b.table.Name.Table) })
			for _, p := range plans {
				s.planTriggers(p)
			}
		}
	}
	s.findUnreadable()
}
