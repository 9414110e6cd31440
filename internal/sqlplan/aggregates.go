package sqlplan

import (
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"
)

// orderAggregates gives each GROUP_CONCAT a total order. Without one, its text depends on the server's plan, which
// differs from batch to batch, and a comparison would find the document stale for ever.
//
// The keys of the block's tables come first, so that two such lists of one block stay in step with each other.
func (m *model) orderAggregates() {
	for _, b := range m.blocks {
		for _, part := range []sqlparser.SQLNode{b.node.SelectExprs, b.node.Having, b.node.OrderBy} {
			for _, call := range collect[*sqlparser.GroupConcatExpr](part) {
				if len(call.OrderBy) > 0 || !b.readsOrderedRows() {
					call.OrderBy = append(call.OrderBy, m.tieBreakers(b, call)...)
				}
			}
		}
	}
}

// readsOrderedRows reports whether the block reads a derived table with ORDER BY, whose order an aggregate usually keeps.
func (b *block) readsOrderedRows() bool {
	return slices.ContainsFunc(b.items, func(it *item) bool { return it.query != nil && len(it.query.node.GetOrderBy()) > 0 })
}

func (m *model) tieBreakers(b *block, call *sqlparser.GroupConcatExpr) (order sqlparser.OrderBy) {
	for _, it := range b.items {
		if it.table == nil || call.Distinct { // which of several equal values DISTINCT keeps is open, and so is its key
			continue
		}
		for _, name := range it.table.Key() {
			f, _ := it.find(name)
			order = append(order, &sqlparser.Order{Expr: m.refer(f)})
		}
	}
	keyed := !slices.ContainsFunc(b.items, func(it *item) bool { return it.table == nil || len(it.table.Key()) == 0 })
	if keyed && !call.Distinct {
		return order
	}
	for _, value := range call.Exprs {
		if len(collect[*sqlparser.ColName](value)) > 0 {
			order = append(order, &sqlparser.Order{Expr: value})
			if !call.Distinct { // values that are equal under their collation may still differ
				order = append(order, &sqlparser.Order{Expr: &sqlparser.CastExpr{Expr: value, Type: &sqlparser.ConvertType{Type: "binary"}}})
			}
		}
	}
	return order
}
