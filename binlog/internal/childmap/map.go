// Package childmap remembers which rows refer to each parent of a foreign key. After a cascade, MySQL cannot tell which
// rows it has reached, and an index knows only those that have a document.
//
// A map is loaded by reading its table once, and the stream then keeps it up to date. A map that is ready may list a
// row too many, which only has a document read again, but it never lacks one. In any doubt it is forgotten, and loaded
// again. Nothing here outlives the process, and the append lock guards all of it.
package childmap

import (
	"errors"
	"math"
	"slices"
	"strings"

	"tailrace/binlog/internal/plan"
	"tailrace/internal/schema"
)

type state int

const (
	unloaded state = iota
	loading
	ready
	abandoned
)

var errUnmatchable = errors.New("a key is NULL, too long, or outside ASCII under a collation that ignores case")

// A Map leads from the parent references of one foreign key to the rows of its table that hold them.
type Map struct {
	Table *schema.Table
	// Upper is the table's foreign key.
	Upper *plan.ForeignKey
	// A row is known by the reference that its own children hold under the foreign key Lower. Without Lower, it is known
	// by its key in Plan.
	Lower *plan.ForeignKey
	Plan  *plan.Plan
	// Naming are the columns that a row is known by. Columns adds those of Upper, and those that order the table.
	Naming, Columns []int

	store *Store
	wake  func()
	// distinct is set if no two rows are known by the same text, so that one can be removed.
	distinct bool

	state              state
	id                 uint32
	bytes, loadedBytes int
	problem            error
	parent, child      []byte // scratch
}

// New makes an unloaded map, with either lower or p. It returns nil if the table's rows cannot be followed that way.
// The map calls wake whenever it has to be loaded again, or is abandoned.
func (s *Store) New(table *schema.Table, upper, lower *plan.ForeignKey, p *plan.Plan, wake func()) *Map {
	m := &Map{Table: table, Upper: upper, Lower: lower, Plan: p, store: s, wake: wake}
	if lower != nil {
		m.Naming = plan.Positions(table, lower.Definition.ParentColumns)
	} else {
		m.Naming = p.Key
	}
	// A cascade into the columns that a generated one depends on would change it unseen.
	if len(table.Key()) == 0 || slices.ContainsFunc(m.Naming, func(at int) bool { return at < 0 || table.Columns[at].Generated != "" }) {
		return nil
	}
	m.Columns = slices.Concat(upper.Columns, m.Naming, plan.Positions(table, table.Key()))
	slices.Sort(m.Columns)
	m.Columns = slices.Compact(m.Columns)
	m.distinct = table.IsUnique(m.Names(m.Naming)) && (lower == nil || !lower.IgnoresCase())
	return m
}

// Names returns the names of some columns of the table.
func (m *Map) Names(columns []int) (names []string) {
	for _, at := range columns {
		names = append(names, m.Table.Columns[at].Name)
	}
	return names
}

// Unloaded reports whether the map waits to be loaded.
func (m *Map) Unloaded() bool { return m.state == unloaded }

// Begin starts the loading. From now on the map notes the stream's changes.
func (m *Map) Begin() {
	m.store.open(m)
	m.state = loading
}

// Loading reports whether the map has not been forgotten since Begin.
func (m *Map) Loading() bool { return m.state == loading }

// Finish makes the map ready. Every row must have been noted, and the stream must have passed the last read of them.
// Before that, the stream could still meet a cascade whose rows were gone by the time of the read.
func (m *Map) Finish() {
	if m.state == loading {
		m.state, m.loadedBytes = ready, m.bytes
	}
}

// Active reports whether the map is loading or ready.
func (m *Map) Active() bool { return m.state == loading || m.state == ready }

// Forget empties the map, and has it loaded again.
func (m *Map) Forget() {
	if m.Active() {
		m.store.maps = slices.DeleteFunc(m.store.maps, func(other *Map) bool { return other == m })
		m.state, m.bytes = unloaded, 0
		m.wake()
	}
}

// Abandon empties the map for good.
func (m *Map) Abandon(problem error) {
	m.Forget()
	m.state, m.problem = abandoned, problem
}

// TakeProblem returns why the map was abandoned, but only once.
func (m *Map) TakeProblem() (problem error) {
	problem, m.problem = m.problem, nil
	return problem
}

// Note follows a change of one row. A row that was read from the table counts as an insert. certain is false for a
// change that may yet be rolled back.
func (m *Map) Note(before, after plan.Image, certain bool) {
	if !m.Active() || before.Exists() && after.Exists() && !plan.Changed(before, after, m.Columns) {
		return
	}
	if before.Exists() && certain && m.distinct {
		if linked, err := m.encode(before, plan.Image{}); linked && err == nil {
			m.append(removed, m.parent, m.child)
		}
	}
	if !after.Exists() {
		return
	}
	switch linked, err := m.encode(after, before); {
	case errors.Is(err, errUnmatchable):
		m.Abandon(err)
	case err != nil: // the row image lacks a column
		m.Forget()
	case linked:
		m.append(added, m.parent, m.child)
	}
}

// encode fills the scratch. linked is false if the row has no parent, or if nothing can refer or be joined to it.
func (m *Map) encode(row, earlier plan.Image) (linked bool, err error) {
	parent, exact, err := m.Upper.ParentRef(m.parent[:0], m.Upper.Columns, row, earlier)
	if parent == nil || err != nil {
		return false, err
	}
	var child []byte
	var usable bool
	if m.Lower != nil {
		child, usable, err = m.Lower.ParentRef(m.child[:0], m.Naming, row, earlier)
		linked = child != nil
	} else {
		child, linked, err = m.Plan.AppendKey(m.child[:0], row, earlier)
		usable = linked || m.Plan.Input > 0
	}
	if m.parent = parent; child != nil {
		m.child = child
	}
	if err == nil && (!exact || !usable || max(len(parent), len(child)) > math.MaxUint16) {
		err = errUnmatchable
	}
	return linked, err
}

func (m *Map) append(k kind, parent, child []byte) {
	if !m.Active() {
		return
	}
	err := m.store.append(m.id, k, parent, child)
	m.bytes += headerBytes + len(parent) + len(child)
	switch {
	case err != nil:
		// If the stream has filled the store, loading the maps again makes room.
		if m.state == loading || !errors.Is(err, errFull) {
			slices.MaxFunc(m.store.maps, func(a, b *Map) int { return a.bytes - b.bytes }).Abandon(err)
		}
		m.store.Close()
	case m.state == ready && m.bytes > 2*m.loadedBytes+slackBytes: // most of its entries may be outdated
		m.Forget()
	}
}

// Children returns the rows that refer to a parent. known is false if the map is not ready, or if the budget of entries
// to read runs out. A nil map is never ready.
func (m *Map) Children(parent string, budget *int) (children []string, known bool) {
	if m == nil || m.state != ready {
		return nil, false
	}
	children, known, err := m.store.children(m.id, []byte(parent), budget)
	if err != nil {
		m.store.Close()
	}
	return children, known
}

// Clear follows a cascade that has deleted a parent's children, or has set their foreign key to NULL.
func (m *Map) Clear(parent string) {
	// Some collations tell letters apart that a reference does not, so another parent may have the same reference.
	if !m.Upper.IgnoresCase() && len(parent) <= math.MaxUint16 {
		m.append(cleared, []byte(parent), nil)
	}
}

// Move follows a cascade that has given a parent's children the parent's new key.
func (m *Map) Move(from, to string, budget *int) {
	children, known := m.Children(from, budget)
	if !known || len(children) > 0 && m.Lower == nil && plan.Overlap(m.Names(m.Naming), m.Upper.Definition.Columns) {
		m.Forget()
		return
	}
	m.Clear(from)
	for _, child := range children {
		if m.Lower != nil {
			child = m.Rekey(child, to)
		}
		if max(len(to), len(child)) > math.MaxUint16 {
			m.Abandon(errUnmatchable)
			return
		}
		m.append(added, []byte(to), []byte(child))
	}
}

// Rekey returns what a row is known by once it refers to this parent. That changes if Lower refers to columns of Upper.
func (m *Map) Rekey(child, parent string) string {
	own, given := strings.Split(child, ":"), strings.Split(parent, ":") // a prefix, and then each column's value
	for i, column := range m.Naming {
		if at := slices.Index(m.Upper.Columns, column); at >= 0 {
			own[1+i] = given[1+at]
		}
	}
	return strings.Join(own, ":")
}
