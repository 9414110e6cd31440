package access

import (
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"
)

// trace adds the subqueries of an expression, and rewrites it over the sources' own columns. A subquery becomes the
// column that it selects. The result is nil for what has no such form, as a SUM or an EXISTS.
func (g *graph) trace(expr sqlparser.Expr, s *scope) sqlparser.Expr {
	traceable := true
	replace := func(cursor *sqlparser.CopyOnWriteCursor, with sqlparser.Expr) {
		if with == nil {
			traceable = false
			return
		}
		cursor.Replace(with)
	}
	traced := sqlparser.CopyOnRewrite(expr, func(node, _ sqlparser.SQLNode) bool {
		if in, ok := node.(*sqlparser.ComparisonExpr); ok && (in.Operator == sqlparser.InOp || in.Operator == sqlparser.NotInOp) {
			if subquery, ok := in.Right.(*sqlparser.Subquery); ok { // MySQL searches it for the value, wherever the IN stands
				g.addEquality(g.trace(in.Left, s), g.addSubquery(subquery, s), s)
				traceable = false
				return false
			}
		}
		_, isQuery := node.(sqlparser.TableStatement)
		return !isQuery
	}, func(cursor *sqlparser.CopyOnWriteCursor) {
		switch node := cursor.Node().(type) {
		case *sqlparser.ColName:
			replace(cursor, s.find(node))
		case *sqlparser.Subquery:
			if value := g.addSubquery(node, s); value != nil && !isExists(cursor.Parent()) {
				cursor.Replace(value)
			} else {
				traceable = false
			}
		case *sqlparser.Min:
			replace(cursor, node.Arg)
		case *sqlparser.Max:
			replace(cursor, node.Arg)
		case sqlparser.AggrFunc, *sqlparser.OverClause:
			traceable = false
		}
	}, nil)
	if result, ok := traced.(sqlparser.Expr); ok && traceable {
		return result
	}
	return nil
}

func isExists(node sqlparser.SQLNode) bool {
	_, is := node.(*sqlparser.ExistsExpr)
	return is
}

// addSubquery gives the column of a subquery, or the row of its columns. It gives nil if one cannot be traced.
func (g *graph) addSubquery(subquery *sqlparser.Subquery, s *scope) sqlparser.Expr {
	result := &relation{}
	g.addQuery(subquery.Select, s, result)
	if len(result.values) == 1 {
		return result.values[0]
	} else if len(result.values) == 0 || slices.Contains(result.values, nil) {
		return nil
	}
	return sqlparser.ValTuple(result.values)
}

// find gives what a column's name stands for, or nil.
func (s *scope) find(column *sqlparser.ColName) sqlparser.Expr {
	for at := s; at != nil; at = at.outer {
		for _, r := range at.relations {
			if !column.Qualifier.IsEmpty() && column.Qualifier.Name.String() != r.alias {
				continue
			}
			if i := slices.IndexFunc(r.names, column.Name.EqualString); i >= 0 && i < len(r.values) {
				return r.values[i]
			}
		}
	}
	return nil
}

// sourceOf gives the source of a traced column.
func (g *graph) sourceOf(column *sqlparser.ColName) *source {
	return g.sources[slices.IndexFunc(g.sources, func(s *source) bool { return s.id == column.Qualifier.Name.String() })]
}

// sourcesOf lists the sources of traced expressions, each after those that it needs.
func (g *graph) sourcesOf(exprs ...sqlparser.Expr) (sources []*source) {
	for _, column := range nodesOf[*sqlparser.ColName](sqlparser.ValTuple(exprs)) {
		own := g.sourceOf(column)
		for _, each := range append(slices.Clone(own.needs), own) {
			if !slices.Contains(sources, each) {
				sources = append(sources, each)
			}
		}
	}
	return sources
}

func (g *graph) hasKeys(node sqlparser.SQLNode) bool {
	return slices.ContainsFunc(nodesOf[*sqlparser.Literal](node), func(literal *sqlparser.Literal) bool { return g.keys[literal] })
}

// limits reports whether MySQL can use a term to search a source.
func (t term) limits(s *source) bool {
	for at := t.within; at != s.within; at = at.within {
		if at == nil {
			return false
		}
	}
	return true
}
