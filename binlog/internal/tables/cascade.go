package tables

import (
	"fmt"
	"slices"

	"tailrace/binlog/internal/plan"
	"tailrace/internal/schema"
)

// A Reaction is how a topic learns which of its rows a cascade has hit.
type Reaction int

const (
	// LookUp asks the indexes for the children of the parent that changed.
	LookUp Reaction = iota
	// Audit is for a chain of cascades, in which the direct parents vanish unseen too. Each parent that an index refers
	// to is checked against MySQL.
	Audit
	// LookUpRecreated looks up a parent that is inserted while an audit is pending. The audit would find that parent
	// present, and miss that its former children are gone.
	LookUpRecreated
	// Compare compares the whole index with MySQL, where a cascade may create documents, or reach any of them.
	Compare
	// Recopy copies the child table, where nothing cheaper is sure to find the rows.
	Recopy
)

// A CascadeRule belongs to a table whose changes cascade, directly or through other tables, into the child's table.
type CascadeRule struct {
	Child      Output
	ForeignKey *plan.ForeignKey
	Reaction   Reaction
	OnDelete   bool
	OnUpdate   bool
	Columns    []int // of the table that the rule belongs to
}

// addRules gives rules to the tables whose changes cascade into the child's table.
// plans are those of the child's topic, by input.
func (s *Set) addRules(child Output, plans [][]*plan.Plan) {
	p := child.Plan
	for i := range p.ForeignKeys {
		fk := &p.ForeignKeys[i]
		if IsPartOfJoin(p, fk, plans) {
			continue
		}
		direct := CascadeRule{Child: child, ForeignKey: fk, Reaction: LookUp, OnDelete: fk.Definition.OnDelete != "", OnUpdate: fk.Definition.OnUpdate != ""}
		nulls := fk.Definition.OnDelete == schema.SetNull || fk.Definition.OnUpdate == schema.SetNull
		input, generated := &p.Spec.Inputs[p.Input], p.Table.GeneratedFrom(fk.Definition.Columns)
		// Setting these columns to NULL may make a row meet the rule's condition, or give it another key or join value.
		// No index holds a reference that leads to such a row, so only a copy finds it.
		if nulls && (plan.Overlap(slices.Concat(fk.Definition.Columns, generated), input.Decides) || plan.Overlap(generated, input.Key)) {
			direct.Reaction = Recopy
		}
		if p.Spec.Compiled && (direct.Reaction == Recopy || input.Unlinked || input.Suppresses) {
			direct.Reaction = Compare
		}
		// InnoDB matches an ENUM or a SET by number, so under other labels no child holds a reference to its parent's value.
		if parent := s.byName[fk.Definition.Parent]; parent != nil && !p.Table.SharesLabels(fk.Definition, parent.Definition) {
			direct.Reaction = Recopy
		}
		chained := s.addRuleChain(direct, fk.Definition, map[string]bool{})
		if chained || fk.IgnoresCase() {
			s.attach(CascadeRule{Child: child, ForeignKey: fk, Reaction: LookUpRecreated, OnUpdate: true}, fk.Definition)
		}
	}
}

// IsPartOfJoin reports whether a compiled topic joins the plan's table to one above it by that foreign key.
func IsPartOfJoin(p *plan.Plan, fk *plan.ForeignKey, plans [][]*plan.Plan) bool {
	var joins []schema.Join
	for input := &p.Spec.Inputs[p.Input]; len(plans[input.Upper]) == 1; input = &p.Spec.Inputs[input.Upper] {
		joins = append(joins, schema.Join{Columns: input.Key, Upper: plans[input.Upper][0].Table, UpperColumns: input.UpperKey})
		if input.Joins == "" { // its lookup ends at the upper table
			break
		}
	}
	return p.Spec.Compiled && p.Table.IsJoinedBy(fk.Definition, joins)
}

// attach gives a rule to a key's parent, and returns that table, or nil if the stream does not follow it.
func (s *Set) attach(rule CascadeRule, key schema.ForeignKey) *Table {
	parent := s.byName[key.Parent]
	if parent == nil {
		return nil
	}
	if parent.Definition != nil {
		rule.Columns = plan.Positions(parent.Definition, key.ParentColumns)
		if slices.Contains(rule.Columns, -1) {
			rule.Columns, rule.Reaction = nil, Recopy
		}
	}
	parent.Rules = append(parent.Rules, &rule)
	return parent
}

// addRuleChain gives a rule to a key's parent, and to each ancestor whose cascades would change that parent unseen.
func (s *Set) addRuleChain(rule CascadeRule, key schema.ForeignKey, placed map[string]bool) (chained bool) {
	identity := fmt.Sprint(key.Parent, key.ParentColumns, rule.Reaction, rule.OnDelete, rule.OnUpdate)
	if placed[identity] {
		return false
	}
	placed[identity] = true
	parent := s.attach(rule, key)
	if parent == nil || parent.Definition == nil {
		return false
	}
	for _, upper := range parent.Definition.ForeignKeys {
		if rule.OnDelete && upper.OnDelete == schema.Cascade {
			deleted := CascadeRule{Child: rule.Child, ForeignKey: rule.ForeignKey, Reaction: max(rule.Reaction, Audit), OnDelete: true}
			s.addRuleChain(deleted, upper, placed)
			chained = true
		}
		if rule.OnUpdate && plan.Overlap(upper.Columns, key.ParentColumns) && (upper.OnUpdate != "" || upper.OnDelete == schema.SetNull) {
			rewritten := CascadeRule{Child: rule.Child, ForeignKey: rule.ForeignKey, Reaction: Recopy, OnDelete: upper.OnDelete == schema.SetNull, OnUpdate: upper.OnUpdate != ""}
			s.addRuleChain(rewritten, upper, placed)
		}
	}
	return chained
}
