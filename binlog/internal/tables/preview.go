package tables

import (
	"tailrace/binlog/internal/childmap"
	"tailrace/binlog/internal/plan"
	"tailrace/internal/schema"
)

// CascadeRules gives the rules by which a stream would react to cascades into a plan's table, by the table whose changes
// start them. plans are those of its topic, by input, and definitions holds the tables that cascade into it.
func CascadeRules(p *plan.Plan, plans [][]*plan.Plan, definitions map[schema.Name]*schema.Table) map[schema.Name][]*CascadeRule {
	s := &Set{byName: map[schema.Name]*Table{}, childMaps: map[mapIdentity]*childmap.Map{}}
	for name, definition := range definitions {
		s.byName[name] = &Table{Name: name, Definition: definition}
	}
	s.addRules(Output{Plan: p}, plans)
	rules := map[schema.Name][]*CascadeRule{}
	for name, t := range s.byName {
		rules[name] = t.Rules
	}
	return rules
}
