package access

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// A graph is a SELECT reduced to its tables and the conditions between them, from all of its subqueries.
type graph struct {
	sources []*source
	terms   []term
	// keys holds the literals that stand for the keys.
	keys map[*sqlparser.Literal]bool
	load func(schema.Name) *schema.Table
	err  error
}

// A source is one use of a table, or rows that the query makes up: a list of literals, or a JSON_TABLE.
type source struct {
	// id is its alias in the graph's expressions, where all sources share one namespace.
	id    string
	alias string // in the query
	table *schema.Table
	// sql is the definition of made-up rows, with the id. needs lists the sources that it reads.
	sql     string
	needs   []*source
	hasKeys bool
	// within is the innermost derived table that MySQL computes apart from the query around it, or nil.
	within *block
}

// A block is a derived table that MySQL computes by itself, so that no condition from outside it limits its work.
type block struct{ within *block }

// A term is one operand of a top-level AND in a WHERE or an ON, with each column traced to its source.
type term struct {
	expr   sqlparser.Expr
	within *block
}

// A scope holds the names that one SELECT can use.
type scope struct {
	outer     *scope
	relations []*relation
	ctes      map[string]*cte
	within    *block
}

// A relation is an entry of FROM: a source, or a derived table whose columns are expressions over sources.
type relation struct {
	alias string
	// names and values are the columns. A value is nil if it cannot be traced.
	names  []string
	values []sqlparser.Expr
}

type cte struct {
	definition *sqlparser.CommonTableExpr
	scope      *scope
	// reading is the relation that is being made of it, to which a recursive CTE refers.
	reading *relation
}

var errUnknownForm = errors.New("the query has a form that cannot be followed")

// newGraph takes one query written for two different sets of keys. The literals in which they differ are the keys.
func newGraph(sql, withOtherKeys string, load func(schema.Name) *schema.Table) (*graph, error) {
	statement, err := sqlplan.Parse(sql)
	if err != nil {
		return nil, err
	}
	other, err := sqlplan.Parse(withOtherKeys)
	if err != nil {
		return nil, err
	}
	query, isQuery := statement.(sqlparser.TableStatement)
	literals, otherLiterals := nodesOf[*sqlparser.Literal](statement), nodesOf[*sqlparser.Literal](other)
	if !isQuery || len(literals) != len(otherLiterals) {
		return nil, errUnknownForm
	}
	g := &graph{keys: map[*sqlparser.Literal]bool{}, load: load}
	for i, literal := range literals {
		g.keys[literal] = literal.Val != otherLiterals[i].Val
	}
	g.addQuery(query, &scope{}, &relation{})
	return g, g.err
}

func nodesOf[T sqlparser.SQLNode](root sqlparser.SQLNode) (found []T) {
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) { // the visitor gives no error
		if typed, ok := node.(T); ok {
			found = append(found, typed)
		}
		return true, nil
	}, root)
	return found
}

// addQuery adds a SELECT or a UNION, and gives the result the columns of its first SELECT.
func (g *graph) addQuery(query sqlparser.TableStatement, outer *scope, result *relation) {
	switch query := query.(type) {
	case *sqlparser.Union:
		inner := newScope(outer, query.With)
		g.addQuery(query.Left, inner, result)
		g.addQuery(query.Right, inner, &relation{})
	case *sqlparser.Select:
		inner := newScope(outer, query.With)
		for _, from := range query.From {
			g.addFrom(from, inner)
		}
		if query.Where != nil {
			g.addCondition(query.Where.Expr, inner)
		}
		if query.Having != nil {
			g.trace(query.Having.Expr, inner) // for the tables of its subqueries
		}
		g.addColumns(query, inner, result)
	default:
		g.err = errUnknownForm
	}
}

func newScope(outer *scope, with *sqlparser.With) *scope {
	s := &scope{outer: outer, within: outer.within, ctes: map[string]*cte{}}
	if with != nil {
		for _, definition := range with.CTEs {
			s.ctes[definition.ID.String()] = &cte{definition: definition, scope: s}
		}
	}
	return s
}

func (g *graph) addColumns(query *sqlparser.Select, s *scope, result *relation) {
	var names []string
	for _, column := range query.GetColumns() {
		switch column := column.(type) {
		case *sqlparser.AliasedExpr:
			names, result.values = append(names, column.ColumnName()), append(result.values, g.trace(column.Expr, s))
		case *sqlparser.StarExpr:
			for _, r := range s.relations {
				if column.TableName.IsEmpty() || column.TableName.Name.String() == r.alias {
					names, result.values = append(names, r.names...), append(result.values, r.values...)
				}
			}
		}
	}
	if len(result.names) != len(names) { // unless the derived table names its columns itself
		result.names = names
	}
}

func (g *graph) addFrom(from sqlparser.TableExpr, s *scope) {
	switch from := from.(type) {
	case *sqlparser.ParenTableExpr:
		for _, inner := range from.Exprs {
			g.addFrom(inner, s)
		}
	case *sqlparser.JoinTableExpr:
		g.addJoin(from, s)
	case *sqlparser.JSONTableExpr:
		made, definition := g.addSource(from.Alias.String(), s), *from
		definition.Expr, definition.Alias = g.trace(from.Expr, s), sqlparser.NewIdentifierCS(made.id)
		if definition.Expr == nil {
			g.err = errUnknownForm
			return
		}
		made.sql, made.needs, made.hasKeys = sqlplan.Print(&definition), g.sourcesOf(definition.Expr), g.hasKeys(definition.Expr)
		var names []string
		for _, column := range from.Columns {
			if column.JtPath != nil {
				names = append(names, column.JtPath.Name.String())
			}
		}
		s.relations = append(s.relations, relationOf(made, names))
	case *sqlparser.AliasedTableExpr:
		if derived, ok := from.Expr.(*sqlparser.DerivedTable); ok {
			s.relations = append(s.relations, g.addDerived(derived.Select, &relation{alias: from.As.String(), names: namesOf(from.Columns)}, s))
		} else if name, ok := from.Expr.(sqlparser.TableName); ok {
			g.addTable(name, from.As.String(), s)
		}
	}
}

func namesOf(columns sqlparser.Columns) (names []string) {
	for _, column := range columns {
		names = append(names, column.String())
	}
	return names
}

func (g *graph) addJoin(join *sqlparser.JoinTableExpr, s *scope) {
	first := len(s.relations)
	g.addFrom(join.LeftExpr, s)
	middle := len(s.relations)
	g.addFrom(join.RightExpr, s)
	if strings.HasPrefix(join.Join.ToString(), "natural") {
		g.err = errUnknownForm
	}
	if join.Condition == nil {
		return
	}
	g.addCondition(join.Condition.On, s)
	for _, name := range join.Condition.Using {
		column := &sqlparser.ColName{Name: name}
		left, right := (&scope{relations: s.relations[first:middle]}).find(column), (&scope{relations: s.relations[middle:]}).find(column)
		g.addEquality(left, right, s)
	}
}

func (g *graph) addTable(name sqlparser.TableName, alias string, s *scope) {
	if alias == "" {
		alias = name.Name.String()
	}
	for at := s; at != nil && name.Qualifier.IsEmpty(); at = at.outer {
		c := at.ctes[name.Name.String()]
		if c == nil {
			continue
		}
		if c.reading == nil {
			c.reading = &relation{names: namesOf(c.definition.Columns)}
			defer func() { c.reading = nil }()
			c.reading = g.addDerived(c.definition.Subquery, c.reading, &scope{outer: c.scope, within: s.within})
		}
		s.relations = append(s.relations, &relation{alias: alias, names: c.reading.names, values: c.reading.values})
		return
	}
	if isDual(name) {
		return
	}
	table := g.load(schema.Name{Database: name.Qualifier.String(), Table: name.Name.String()})
	if table == nil || table.View {
		g.err = errUnknownForm
		return
	}
	used := g.addSource(alias, s)
	used.table = table
	s.relations = append(s.relations, relationOf(used, table.ColumnNames()))
}

// isDual reports whether a name is the one that the parser gives a SELECT without FROM.
func isDual(name sqlparser.TableName) bool {
	return name.Qualifier.IsEmpty() && name.Name.String() == "dual"
}

func (g *graph) addSource(alias string, s *scope) *source {
	added := &source{id: fmt.Sprint("s", len(g.sources)), alias: alias, within: s.within}
	g.sources = append(g.sources, added)
	return added
}

func relationOf(of *source, names []string) *relation {
	r := &relation{alias: of.alias, names: names}
	for _, name := range names {
		r.values = append(r.values, of.column(name))
	}
	return r
}

func (s *source) column(name string) *sqlparser.ColName {
	return sqlparser.NewColNameWithQualifier(name, sqlparser.NewTableName(s.id))
}

func (g *graph) addDerived(query sqlparser.TableStatement, r *relation, s *scope) *relation {
	if g.isKeyList(query) {
		list := g.addSource(r.alias, s)
		list.sql, list.hasKeys = "("+sqlplan.Print(query)+") AS "+list.id, true
		if len(r.names) > 0 {
			list.sql += "(`" + strings.Join(r.names, "`, `") + "`)"
			return relationOf(list, r.names)
		}
		for _, column := range query.GetColumns() {
			if column, ok := column.(*sqlparser.AliasedExpr); ok {
				r.names = append(r.names, column.ColumnName())
			}
		}
		return relationOf(list, r.names)
	}
	inner := &scope{outer: s, within: s.within}
	if !isMerged(query) {
		inner.within = &block{within: s.within}
	}
	g.addQuery(query, inner, r)
	return r
}

// isKeyList reports whether a derived table gives the keys themselves as rows.
func (g *graph) isKeyList(query sqlparser.TableStatement) bool {
	return slices.ContainsFunc(sqlparser.GetAllSelects(query), func(each sqlparser.TableStatement) bool {
		part, ok := each.(*sqlparser.Select)
		return ok && g.hasKeys(part.SelectExprs) && !slices.ContainsFunc(nodesOf[*sqlparser.AliasedTableExpr](part), func(from *sqlparser.AliasedTableExpr) bool {
			name, isName := from.Expr.(sqlparser.TableName)
			return !isName || !isDual(name)
		})
	})
}

// isMerged reports whether MySQL can make a derived table a part of the query around it.
func isMerged(query sqlparser.TableStatement) bool {
	s, ok := query.(*sqlparser.Select)
	return ok && !s.Distinct && (s.GroupBy == nil || len(s.GroupBy.Exprs) == 0) && s.Having == nil && s.Limit == nil &&
		!sqlparser.ContainsAggregation(s.SelectExprs) && len(nodesOf[*sqlparser.OverClause](s.SelectExprs)) == 0
}

func (g *graph) addCondition(condition sqlparser.Expr, s *scope) {
	for _, each := range sqlparser.SplitAndExpression(nil, condition) {
		if traced := g.trace(each, s); traced != nil {
			g.terms = append(g.terms, term{traced, s.within})
		}
	}
}

func (g *graph) addEquality(left, right sqlparser.Expr, s *scope) {
	if left != nil && right != nil {
		g.terms = append(g.terms, term{&sqlparser.ComparisonExpr{Operator: sqlparser.EqualOp, Left: left, Right: right}, s.within})
	}
}
