package sqlplan

import (
	"fmt"
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// A route is one chain of joins from the root down to a table.
//
// Why routes find every affected document: call a row relevant to a document if a route joins it to the document's
// root row. The document depends only on relevant rows. Of all changes to such rows since it was built, take one that
// is nearest to the root. The rows above that one have not changed, so its lookup finds the root row whenever it runs.
type route struct {
	item  *item
	upper *route // nil for the root, and for a table that is unlinked
	join  join
	depth int
}

// chooseRoutes gives the routes of all tables. The root's comes first, and each follows its upper one.
//
// A table may have many links, and any one of them is right. This picks the cheapest path from the root, as Dijkstra's
// algorithm does, so that a lookup goes by a key and not by a column like tenant_id.
func (m *model) chooseRoutes(root *item) []*route {
	routes := []*route{{item: root}}
	costs, links := map[*item]int{root: 0}, m.findLinks()
	for {
		var best []*route
		bestCost := 0
		for _, l := range links {
			if _, placed := costs[l.lower]; placed {
				continue
			}
			if extended, cost := l.extend(routes, costs); extended != nil && (best == nil || cost < bestCost) {
				best, bestCost = extended, cost
			}
		}
		if best == nil {
			break
		}
		routes, costs[best[0].item] = append(routes, best...), bestCost
	}
	for _, it := range m.items {
		if _, placed := costs[it]; !placed && it.table != nil {
			routes = append(routes, &route{item: it})
		}
	}
	return routes
}

// extend gives the routes that a link would add, or nil unless the upper table of each of its joins has some.
func (l link) extend(routes []*route, costs map[*item]int) (extended []*route, cost int) {
	for _, j := range l.joins {
		above, placed := costs[j.upper]
		if !placed {
			return nil, 0
		}
		cost = max(cost, above+j.cost())
		for _, upper := range routesOf(routes, j.upper) {
			extended = append(extended, &route{item: l.lower, upper: upper, join: j, depth: upper.depth + 1})
		}
	}
	if len(extended) > maxAlternatives {
		return nil, 0
	}
	return extended, cost + len(l.joins) - 1
}

func routesOf(routes []*route, it *item) []*route {
	return slices.DeleteFunc(slices.Clone(routes), func(r *route) bool { return r.item != it })
}

// cost guesses how many rows a lookup through the join finds in vain.
func (j join) cost() int {
	const wholeKey, startOfKey, otherColumns, noEquality = 1, 3, 12, 24
	if len(j.equalities) == 0 {
		return noEquality
	}
	lower, upper := j.columns()
	lowerTable := j.equalities[0].lower.item.table
	startsKey := func(table *schema.Table, columns []string) bool {
		return slices.ContainsFunc(table.Indexes, func(index schema.Index) bool {
			return index.Unique && len(index.Columns) > 0 && schema.HasName(columns, index.Columns[0])
		})
	}
	switch {
	case j.upper.table.IsUnique(upper) || lowerTable.IsUnique(lower):
		return wholeKey
	case startsKey(j.upper.table, upper) || startsKey(lowerTable, lower):
		return startOfKey
	}
	return otherColumns
}

// columns lists both sides of the join's equalities.
func (j join) columns() (lower, upper []string) {
	for _, e := range j.equalities {
		lower, upper = append(lower, e.lower.name()), append(upper, e.upper.name())
	}
	return lower, upper
}

// alias names a route's table in the SQL of lookups. It depends only on the depth, so that equal routes give equal SQL.
func (r *route) alias(rootAlias string) string {
	alias := fmt.Sprint("tailrace_", r.depth)
	switch {
	case r.depth == 0:
		return rootAlias
	case strings.EqualFold(alias, rootAlias): // the root of a nested embed's statement has such a name, and the two swap
		return RootAlias
	}
	return alias
}

// lastJoin describes the route's own join.
func (r *route) lastJoin(rootAlias string) schema.Dependency {
	d := schema.Dependency{Table: r.item.table.Name, Alias: r.alias(rootAlias), UpperAlias: r.upper.alias(rootAlias)}
	d.Key, d.UpperKey = r.join.columns()
	var predicates []string
	for _, p := range r.join.predicates {
		qualified := printer{column: func(column *sqlparser.ColName) string {
			f := p.columns[column]
			if f.item != r.item {
				return schema.Qualify(d.UpperAlias, f.name())
			}
			d.Key = addName(d.Key, f.name())
			return schema.Qualify(d.Alias, f.name())
		}}
		predicates = append(predicates, "("+qualified.text(p.expr)+")")
	}
	d.Predicate = strings.Join(predicates, " AND ")
	return d
}

// joins gives the SQL that joins all of a route's tables to the root, with their comparisons with constants.
func (m *model) joins(r *route, rootAlias string) string {
	if r.upper == nil {
		return ""
	}
	last := r.lastJoin(rootAlias)
	sql := m.joins(r.upper, rootAlias) + last.JoinSQL()
	for _, filter := range m.filters(r.item, func(column string) string { return schema.Qualify(last.Alias, column) }) {
		sql += " AND " + filter
	}
	return sql
}

// filters gives the comparisons of a table's columns with constants that each of its relevant rows meets. It takes only
// the simplest, which cannot fail on any value, and which no row comes to meet when a cascade sets a column to NULL.
func (m *model) filters(it *item, spell func(column string) string) (filters []string) {
	for _, c := range it.block.conditions {
		test, _ := c.expr.(*sqlparser.ComparisonExpr)
		if test == nil || !slices.Contains(c.restricts, it) || test.Operator != sqlparser.EqualOp && test.Operator != sqlparser.InOp {
			continue
		}
		f, isField := m.fieldOf(test.Left)
		constants, isList := test.Right.(sqlparser.ValTuple)
		if !isList {
			constants = sqlparser.ValTuple{test.Right}
		}
		if isField && f.item == it && f.column().Generated == "" && !slices.ContainsFunc(constants, isComputed) {
			spelled := printer{column: func(*sqlparser.ColName) string { return spell(f.name()) }}
			filters = append(filters, spelled.text(test))
		}
	}
	return filters
}

func isComputed(expr sqlparser.Expr) bool { return !sqlparser.IsLiteral(expr) }

func (m *model) dependencies(routes []*route, rootKey []string) (all []schema.Dependency) {
	for i, r := range routes {
		d := schema.Dependency{Table: r.item.table.Name}
		switch {
		case i == 0:
			d.Key, d.Where = rootKey, strings.Join(m.filters(r.item, schema.Quote), " AND ")
		case r.upper == nil:
			d.Unlinked = true
		default:
			d = r.lastJoin(RootAlias)
			d.Upper, d.Joins = slices.Index(routes, r.upper), m.joins(r.upper, RootAlias)
		}
		d.Columns, d.AllColumns, d.Decides, d.Suppresses = r.item.used, r.item.allUsed, r.item.decides, r.item.suppresses && i > 0
		all = append(all, d)
	}
	return all
}
