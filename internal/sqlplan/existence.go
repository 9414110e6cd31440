package sqlplan

import (
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"
)

// An existence finds out which cascades can create a document. A cascade removes rows, or sets columns to NULL, and the
// binlog does not say which. Tailrace finds the affected documents by the parent references that they hold, but a
// document that does not exist yet holds none. Such a cascade therefore needs a comparison of the whole index.
//
// It marks too much where it is unsure, which only costs comparisons.
type existence struct {
	*model
	seen, joined map[*item]bool
}

func newExistence(m *model) *existence {
	return &existence{model: m, seen: map[*item]bool{}, joined: map[*item]bool{}}
}

// rowsMatter is for a query that has to give a row for the document to exist. Removing a row from an inner join cannot
// make it give one, so that alone marks nothing.
func (e *existence) rowsMatter(q *query) {
	if q.limited || q.recursive {
		e.allMatters(q)
		return
	}
	for _, b := range q.branches {
		if b.node.Limit != nil {
			e.allMatters(q)
			return
		}
		if b.node.Having != nil {
			e.groupsMatter(b)
			e.valueMatters(b.node.Having, nil)
		}
		for _, it := range b.items {
			if it.query != nil && !it.optional {
				e.rowsMatter(it.query)
			} else if it.argument != nil && !it.optional {
				e.valueMatters(it.argument, nil)
			}
		}
		for _, c := range b.conditions {
			if !c.optional {
				e.conditionMatters(c.expr)
			}
		}
	}
}

func (e *existence) conditionMatters(condition sqlparser.Expr) {
	for _, expr := range alternativesOf(condition) {
		if exists, ok := expr.(*sqlparser.ExistsExpr); ok {
			e.rowsMatter(e.subqueries[exists.Subquery])
			continue
		}
		test, _ := expr.(*sqlparser.ComparisonExpr)
		if test == nil || !isMembership(test) {
			e.valueMatters(expr, append(strictColumns(expr), lastFallbacks(expr)...))
			continue
		}
		e.valueMatters(test.Left, strictColumns(test.Left))
		subquery, _ := test.Right.(*sqlparser.Subquery)
		table := &item{query: e.subqueries[subquery], names: resultNames(e.subqueries[subquery], nil)}
		e.rowsMatter(table.query)
		for _, f := range table.fields() {
			e.fieldMatters(f, true)
		}
	}
}

// valueMatters is for an expression of which any change may create a document, except that of a strict column to NULL.
func (e *existence) valueMatters(node sqlparser.SQLNode, strict []*sqlparser.ColName) {
	walk(node, func(node sqlparser.SQLNode) bool {
		switch node := node.(type) {
		case *sqlparser.Subquery:
			e.suppress(e.subqueries[node])
		case *sqlparser.ColName:
			if f, found := e.fields[node]; found {
				e.fieldMatters(f, slices.Contains(strict, node))
			} else if aliased, isAlias := e.aliases[node]; isAlias {
				e.valueMatters(aliased, nil)
			}
		}
		return true
	})
}

func (e *existence) fieldMatters(f field, strict bool) {
	it := f.item
	switch {
	case !it.optional || e.seen[it]:
	case strict: // a row that goes leaves a NULL, which cannot help. So only a row that appears matters, as in an inner join
		e.joinMatters(it)
	default: // the value becomes NULL when the row goes
		e.seen[it], it.suppresses = true, true
		if it.query != nil {
			e.allMatters(it.query)
		}
		for _, c := range it.deciding {
			e.valueMatters(c.expr, nil)
		}
	}
	exprs, traced := f.definitions()
	switch {
	case it.table != nil && (!strict || f.column().Generated != ""):
		it.decides = addName(it.decides, f.name())
	case it.argument != nil:
		e.valueMatters(it.argument, nil)
	case it.query != nil && !traced && !e.seen[it]:
		e.seen[it] = true
		e.allMatters(it.query)
	}
	for i, expr := range exprs {
		b := it.query.branches[i]
		inner, isField := e.fieldOf(expr)
		if isField && b.separates(inner) == nil {
			e.fieldMatters(inner, strict)
			continue
		}
		if b.grouped || len(b.partitions) > 0 {
			e.groupsMatter(b)
		}
		e.valueMatters(expr, nil)
	}
}

// joinMatters is for the optional side of an outer join, if only a row that appears there can create a document.
func (e *existence) joinMatters(it *item) {
	if e.joined[it] {
		return
	}
	e.joined[it] = true
	if it.query != nil {
		e.rowsMatter(it.query)
	}
	for _, c := range it.deciding {
		e.conditionMatters(c.expr)
	}
}

// groupsMatter is for a block in which any row, by being there, may change an aggregate that decides on a document.
func (e *existence) groupsMatter(b *block) {
	for _, it := range b.inner {
		it.suppresses = true
	}
	for _, c := range b.conditions {
		e.valueMatters(c.expr, nil)
	}
	for _, it := range b.items {
		if it.query != nil {
			e.allMatters(it.query)
		}
	}
	e.valueMatters(b.node.GroupBy, nil)
	e.valueMatters(b.node.Windows, nil)
}

// allMatters is for a query of which any change may create a document.
func (e *existence) allMatters(q *query) {
	e.suppress(q)
	e.valueMatters(q.node, nil)
}

func (e *existence) suppress(q *query) {
	for _, b := range q.branches {
		for _, it := range b.inner {
			it.suppresses = true
		}
	}
}
