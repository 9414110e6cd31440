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
	// Compare compares the whole index with MySQL, where a cascade may create documents, change keys, or reach any row.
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
	// Start is the foreign key that refers to that table. Chained is set if other tables lie between it and the child's.
	Start   *plan.ForeignKey
	Chained bool
	// With a Trail, the Reaction is only for a cascade that the trail's child maps cannot follow.
	Trail *Trail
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
		chained := s.addRuleChain(s.directRule(child, fk), map[string]bool{})
		if chained || fk.IgnoresCase() {
			s.attach(CascadeRule{Child: child, ForeignKey: fk, Reaction: LookUpRecreated, OnUpdate: true}, fk.Definition)
		}
	}
}

// directRule returns the rule for the parent of one of the child's own foreign keys.
func (s *Set) directRule(child Output, fk *plan.ForeignKey) CascadeRule {
	p, key := child.Plan, fk.Definition
	rule := CascadeRule{Child: child, ForeignKey: fk, Start: fk, OnDelete: key.OnDelete != "", OnUpdate: key.OnUpdate != ""}
	var parent *schema.Table
	if t := s.byName[key.Parent]; t != nil {
		parent = t.Definition
	}
	input, generated := &p.Spec.Inputs[p.Input], p.Table.GeneratedFrom(key.Columns)
	changed, nulls := slices.Concat(key.Columns, generated), setsNull(key, p.Table, parent)
	switch {
	case !p.Table.SharesLabels(key, parent):
		// InnoDB matches an ENUM or a SET by number, so under other labels no child holds a reference to its parent's value.
		rule.Reaction = Recopy
	case p.Spec.Compiled && (input.Unlinked || input.Suppresses), nulls && plan.Overlap(generated, input.Key):
		rule.Reaction = Compare
	case nulls && plan.Overlap(changed, input.Decides):
		// Setting these columns to NULL may make a row meet the rule's condition. No document leads to such a row, but a
		// child map does, provided that the row keeps its key.
		rule.Reaction = Compare
		if plan.Overlap(changed, input.Key) {
			break
		}
		if rows := s.childMap(s.byName[p.Table.Name], fk, nil, p); rows != nil {
			rule.Trail = newTrail(rows)
		}
	default:
		rule.Reaction, rule.Trail = LookUp, newTrail(nil)
	}
	return rule
}

// setsNull reports whether a foreign key can set its columns to NULL, which ON UPDATE CASCADE does along with its parent's.
func setsNull(key schema.ForeignKey, child, parent *schema.Table) bool {
	nullable := func(table *schema.Table, names []string) bool {
		return table != nil && slices.ContainsFunc(table.Columns, func(c schema.Column) bool { return c.Nullable && schema.HasName(names, c.Name) })
	}
	return key.OnDelete == schema.SetNull || key.OnUpdate == schema.SetNull ||
		key.OnUpdate == schema.Cascade && nullable(child, key.Columns) && nullable(parent, key.ParentColumns)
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
			rule.Columns, rule.Reaction, rule.Trail = nil, Recopy, nil
		}
	}
	parent.Rules = append(parent.Rules, &rule)
	return parent
}

// addRuleChain gives a rule to the parent of its Start, and to each ancestor whose cascades would change that parent unseen.
func (s *Set) addRuleChain(rule CascadeRule, placed map[string]bool) (chained bool) {
	key := rule.Start.Definition
	identity := fmt.Sprint(key.Parent, rule.Start.Prefix, rule.Reaction, rule.OnDelete, rule.OnUpdate, rule.Chained, rule.Trail == nil)
	if placed[identity] {
		return false
	}
	placed[identity] = true
	parent := s.attach(rule, key)
	if parent == nil || parent.Definition == nil {
		return false
	}
	// Deletes and changed keys pass through different tables, so each has its own trail.
	deletes, rekeys := rule.Trail, rule.Trail
	if rule.Trail != nil && !rule.Chained {
		rekeys = newTrail(rule.Trail.Rows)
	}
	for _, fk := range plan.ForeignKeysOf(parent.Definition) {
		upper := fk.Definition
		above := func(reaction Reaction, onDelete, onUpdate bool, trail *Trail) {
			if trail != nil {
				trail.add(&fk, s.childMap(parent, &fk, rule.Start, nil))
			}
			s.addRuleChain(CascadeRule{
				Child: rule.Child, ForeignKey: rule.ForeignKey, Reaction: max(rule.Reaction, reaction), OnDelete: onDelete, OnUpdate: onUpdate,
				Start: &fk, Chained: true, Trail: trail,
			}, placed)
		}
		if rule.OnDelete && upper.OnDelete == schema.Cascade {
			above(Audit, true, false, deletes)
			chained = true
		}
		if !rule.OnUpdate || !plan.Overlap(upper.Columns, key.ParentColumns) {
			continue
		}
		if upper.OnUpdate == schema.Cascade {
			above(Compare, false, true, rekeys)
		}
		if upper.OnDelete == schema.SetNull || upper.OnUpdate == schema.SetNull {
			above(Compare, upper.OnDelete == schema.SetNull, upper.OnUpdate == schema.SetNull, nil)
		}
	}
	return chained
}
