package plan

import (
	"slices"
	"sort"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// This file finds plans among those of one input. They are in the order of their tables' names, and may be thousands.

// Find gives the plan of a table, or nil.
func Find(plans []*Plan, table schema.Name) *Plan {
	if at, found := search(plans, table); found {
		return plans[at]
	}
	return nil
}

func search(plans []*Plan, table schema.Name) (at int, found bool) {
	return slices.BinarySearchFunc(plans, table, func(p *Plan, name schema.Name) int { return p.Table.Name.Compare(name) })
}

// Matching gives the plans of the tables that a name or a pattern matches.
func Matching(plans []*Plan, pattern schema.Name) []*Plan {
	if !pattern.IsPattern() {
		if at, found := search(plans, pattern); found {
			return plans[at : at+1 : at+1]
		}
		return nil
	}
	if !pattern.SpansDatabases() {
		first, _ := search(plans, schema.Name{Database: pattern.Database})
		plans = plans[first:]
		plans = plans[:sort.Search(len(plans), func(i int) bool { return plans[i].Table.Name.Database != pattern.Database })]
	}
	return slices.DeleteFunc(slices.Clone(plans), func(p *Plan) bool { return !pattern.Matches(p.Table.Name) })
}

// Holding gives the plans of the tables that may have a row for any of these keys.
func Holding(plans []*Plan, keys []string) (holding []*Plan) {
	if len(plans) == 0 || plans[0].keyPrefix == nil {
		return plans
	}
	pattern := plans[0].Spec.Inputs[plans[0].Input].Table
	for _, key := range keys {
		table, _ := change.TableOf(pattern, key)
		if p := Find(plans, table); p != nil && !slices.Contains(holding, p) {
			holding = append(holding, p)
		}
	}
	return holding
}

// Beside narrows a topic's plans, which are given by input, to those of the tables that can be joined to a plan's own.
func Beside(plans [][]*Plan, p *Plan) [][]*Plan {
	tenant, narrowed := p.Spec.Tenant(p.Roots), slices.Clone(plans)
	for i, general := range tenant.Patterns {
		if own := tenant.Own(general); own != general {
			narrowed[i] = Matching(plans[i], own)
		}
	}
	return narrowed
}
