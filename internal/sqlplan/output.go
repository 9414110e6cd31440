package sqlplan

import (
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

func (m *model) describeOutput(o output, routes []*route) Output {
	from := m.originOf(o.expr)
	described := Output{Name: o.name, Unordered: m.holdsUnorderedArray(o.expr), Absent: m.isAbsent(o.expr)}
	described.JSON = len(from.leaves) > 0 && !slices.ContainsFunc(from.leaves, func(leaf sqlparser.Expr) bool { return !m.isJSON(leaf) })
	if sources := m.sources(from); !from.indirect && len(sources) == 1 {
		described.Column = sources[0].column()
		described.Filter = strings.Join(m.filters(sources[0].item, func(column string) string { return schema.Qualify(RootAlias, column) }), " AND ")
		for number, r := range routes {
			if r.item == sources[0].item {
				described.Dependencies = append(described.Dependencies, number)
			}
		}
	}
	return described
}

func (m *model) isAbsent(expr sqlparser.Expr) bool {
	if f, isField := m.fieldOf(expr); isField {
		exprs, _ := f.definitions()
		return len(exprs) == 1 && m.isAbsent(exprs[0])
	}
	column, _ := expr.(*sqlparser.ColName)
	return m.absent[column]
}

func (m *model) isJSON(expr sqlparser.Expr) bool {
	switch expr := expr.(type) {
	case *sqlparser.JSONArrayAgg, *sqlparser.JSONObjectAgg, *sqlparser.JSONArrayExpr, *sqlparser.JSONObjectExpr, *sqlparser.JSONExtractExpr,
		*sqlparser.JSONKeysExpr, *sqlparser.JSONValueModifierExpr, *sqlparser.JSONValueMergeExpr, *sqlparser.JSONRemoveExpr, *sqlparser.JSONSearchExpr:
		return true
	case *sqlparser.GroupConcatExpr:
		return expr.Separator == orderedArray
	}
	f, isField := m.fieldOf(expr)
	return isField && f.item.table != nil && f.column().Kind == schema.JSON
}

func (m *model) holdsUnorderedArray(expr sqlparser.Expr) (found bool) {
	walk(expr, func(node sqlparser.SQLNode) bool {
		switch node := node.(type) {
		case *sqlparser.JSONArrayAgg:
			found = true
		case *sqlparser.ColName:
			if f, isField := m.fields[node]; isField {
				exprs, _ := f.definitions()
				found = found || slices.ContainsFunc(exprs, m.holdsUnorderedArray)
			}
		}
		return !found
	})
	return found
}
