package tables

import (
	"maps"
	"slices"

	"tailrace/binlog/internal/childmap"
	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/internal/schema"
)

// A Trail is the child maps that lead from a changed parent to the rows of a topic that its cascade has reached.
type Trail struct {
	// Below has the maps of the tables in between, by the prefix of their upper foreign key. A nil map stands for a
	// table that cannot have one.
	Below map[string][]*childmap.Map
	// Rows is the map of the child's own table, if a cascade can add rows to the topic that no document leads to.
	Rows *childmap.Map
}

func newTrail(rows *childmap.Map) *Trail {
	return &Trail{Below: map[string][]*childmap.Map{}, Rows: rows}
}

func (t *Trail) add(upper *plan.ForeignKey, m *childmap.Map) {
	t.Below[upper.Prefix] = lists.Union(t.Below[upper.Prefix], []*childmap.Map{m})
}

// Complete reports whether each table on the trail can have a map.
func (t *Trail) Complete() bool {
	return t != nil && !slices.Contains(slices.Concat(slices.Collect(maps.Values(t.Below))...), nil)
}

// A MapRule belongs to a table whose cascades change the rows of a child map.
type MapRule struct {
	Map *childmap.Map
	// Direct is set if the table is the parent of the map's foreign key. Otherwise, a change of Columns may rewrite any
	// row of the map.
	Direct  bool
	Columns []int
}

// A mapIdentity says when a new plan of the rules can keep a map.
type mapIdentity struct {
	table        *schema.Table
	upper, lower string
	plan         *plan.Plan
}

// childMap returns the one map of a table for this purpose, or nil if there can be none.
func (s *Set) childMap(t *Table, upper, lower *plan.ForeignKey, p *plan.Plan) *childmap.Map {
	if parent := s.byName[upper.Definition.Parent]; t == nil || parent != nil && !t.Definition.SharesLabels(upper.Definition, parent.Definition) {
		return nil
	}
	identity := mapIdentity{table: t.Definition, upper: upper.Prefix, plan: p}
	if lower != nil {
		identity.lower = lower.Prefix
	}
	m := s.childMaps[identity]
	if m == nil {
		m = s.mapStore.New(t.Definition, upper, lower, p, s.wakeLoader)
	}
	if m == nil || slices.Contains(t.ChildMaps, m) {
		return m
	}
	s.childMaps[identity], t.ChildMaps = m, append(t.ChildMaps, m)
	s.addMapRules(m, t.Definition, m.Names(m.Columns), map[string]bool{})
	return m
}

// addMapRules gives a rule to the parent of the map's foreign key, and to each table whose changed keys may cascade into
// these columns of a table. A column that is set to NULL needs no rule, since it only leaves a row too many in the map.
func (s *Set) addMapRules(m *childmap.Map, table *schema.Table, columns []string, placed map[string]bool) {
	first := len(placed) == 0
	for _, fk := range plan.ForeignKeysOf(table) {
		direct, parent := first && fk.Prefix == m.Upper.Prefix, s.byName[fk.Definition.Parent]
		rewrites := fk.Definition.OnUpdate == schema.Cascade && plan.Overlap(fk.Definition.Columns, columns)
		if parent == nil || !direct && (!rewrites || placed[fk.Prefix]) {
			continue
		}
		placed[fk.Prefix] = true
		rule := MapRule{Map: m}
		if parent.Definition != nil {
			if positions := plan.Positions(parent.Definition, fk.Definition.ParentColumns); !slices.Contains(positions, -1) {
				rule.Direct, rule.Columns = direct, positions
			}
		}
		parent.MapRules = append(parent.MapRules, rule)
		if rewrites {
			s.addMapRules(m, parent.Definition, fk.Definition.ParentColumns, placed)
		}
	}
}

// dropUnusedMaps ends a new plan of the rules.
func (s *Set) dropUnusedMaps() {
	for identity, m := range s.childMaps {
		if t := s.byName[m.Table.Name]; t == nil || !slices.Contains(t.ChildMaps, m) {
			m.Forget()
			delete(s.childMaps, identity)
		}
	}
	s.wakeLoader()
}

// ForgetChildMaps is for a table that may have changed in a way that the stream has not followed.
func (t *Table) ForgetChildMaps(*sequencer.Tx) {
	for _, m := range t.ChildMaps {
		m.Forget()
	}
	for _, rule := range t.MapRules {
		rule.Map.Forget()
	}
}

// ForgetChildMapsOf does that for each table that a topic depends on.
func (s *Set) ForgetChildMapsOf(tx *sequencer.Tx, topic *sequencer.Topic) {
	for _, t := range s.byName {
		if len(t.ChildMaps) > 0 && slices.Contains(t.Dependents(), topic) {
			t.ForgetChildMaps(tx)
		}
	}
}

// MapStore returns the store of all child maps.
func (s *Set) MapStore(*sequencer.Tx) *childmap.Store { return &s.mapStore }

// ChildMaps returns all of them, in the order of their tables' names.
func (s *Set) ChildMaps(*sequencer.Tx) (all []*childmap.Map) {
	for _, name := range s.Names() {
		if t := s.byName[name]; t != nil {
			all = append(all, t.ChildMaps...)
		}
	}
	return all
}

// MayLoad reports whether a map is unloaded and still in use, and the stream follows each table that can change it.
func (s *Set) MayLoad(_ *sequencer.Tx, m *childmap.Map) bool {
	for _, t := range s.byName {
		if t.Pending() && slices.ContainsFunc(t.MapRules, func(rule MapRule) bool { return rule.Map == m }) {
			return false
		}
	}
	t := s.byName[m.Table.Name]
	return m.Unloaded() && t != nil && !t.Pending() && slices.Contains(t.ChildMaps, m)
}

// MapsChanged receives a value after a child map may have come to need loading.
func (s *Set) MapsChanged() <-chan struct{} { return s.mapsChanged }

func (s *Set) wakeLoader() {
	select {
	case s.mapsChanged <- struct{}{}:
	default:
	}
}
