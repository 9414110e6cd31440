package sqlplan

import (
	"fmt"
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// restrict adds the condition on the batch's keys to the root's block, and prints the statement.
//
// That alone does not limit a derived table with GROUP BY, DISTINCT, UNION or a window: MySQL would compute it whole for
// each batch, and join it afterwards. So a table in one gets a condition too, which repeats its route from the root.
func (m *model) restrict(statement sqlparser.TableStatement, routes []*route, key []string) schema.Template {
	root := routes[0].item
	out := printer{inserted: map[*sqlparser.Argument][]string{}, column: func(column *sqlparser.ColName) string {
		return map[bool]string{true: "NULL"}[m.absent[column]]
	}}
	add := func(b *block, pieces []string) {
		placeholder := new(sqlparser.Argument)
		out.inserted[placeholder] = pieces
		b.node.AddWhere(placeholder)
	}
	for _, it := range m.items {
		if pieces := m.reachCondition(root, routesOf(routes, it)); pieces != nil {
			add(it.block, pieces)
		}
	}
	add(root.block, []string{"", ""})
	return schema.Template{Pieces: out.pieces(statement), Key: schema.QualifyAll(root.alias, key)}
}

// reachCondition gives the condition that keeps only those of a table's rows that its routes reach, or nil if it needs none.
func (m *model) reachCondition(root *item, routes []*route) []string {
	if len(routes) == 0 || slices.ContainsFunc(routes, func(r *route) bool { return !r.join.materialized }) {
		return nil
	}
	first, from := routes[0], root.table.Name.SQL()+" AS "+schema.Quote(root.alias)
	within := func(columns []string) string {
		return "(" + strings.Join(schema.QualifyAll(first.item.alias, columns), ", ") + ") IN (SELECT "
	}
	if last := first.lastJoin(root.alias); len(routes) == 1 && len(last.UpperKey) > 0 {
		selected := strings.Join(schema.QualifyAll(last.UpperAlias, last.UpperKey), ", ")
		return []string{fmt.Sprintf("%s%s FROM %s%s WHERE ", within(last.Key[:len(last.UpperKey)]), selected, from, m.joins(first.upper, root.alias)), ")"}
	}
	// Other routes are followed to the table itself. Its rows are then picked by columns that no route leaves NULL.
	columns := first.lastJoin(root.alias).Key
	if slices.ContainsFunc(routes, func(r *route) bool { return !slices.Equal(r.lastJoin(root.alias).Key, columns) }) {
		columns = first.item.table.Key()
	}
	if len(columns) == 0 {
		return nil
	}
	columns = slices.Compact(slices.Sorted(slices.Values(columns)))
	var pieces []string
	start := within(columns) + "* FROM ("
	for _, r := range routes {
		selected := strings.Join(schema.QualifyAll(r.alias(root.alias), columns), ", ")
		pieces, start = append(pieces, fmt.Sprintf("%sSELECT %s FROM %s%s WHERE ", start, selected, from, m.joins(r, root.alias))), " UNION "
	}
	return append(pieces, ") AS tailrace_reached)")
}
