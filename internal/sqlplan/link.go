package sqlplan

import (
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
)

// maxAlternatives bounds the joins of one link, and the routes of one table. A table that would need more is unlinked.
const maxAlternatives = 32

// A link says that a row of the lower table can affect the result only if one of the joins holds for it. Leaving a
// condition out makes a link match more rows, which is safe. So whatever is hard to judge gives no link.
//
// No join holds for a row that has NULL in one of its columns. Otherwise a row that an outer join fills with NULLs could
// meet it, and then any row of the table would matter, since it may take that row's place.
type link struct {
	lower *item
	joins []join
}

// A join relates a row of the lower table to one of the upper table.
type join struct {
	upper      *item
	equalities []equality
	predicates []predicate
	// picksRow is set if an aggregate or a subquery picks the upper row, so that two such joins may mean different rows.
	picksRow bool
	// materialized is set if the condition stands outside a derived table that MySQL would compute whole.
	materialized bool
}

type equality struct{ lower, upper field }

// A predicate is any other condition on the two tables. columns has the table's column behind each of its own.
type predicate struct {
	expr    sqlparser.Expr
	columns map[*sqlparser.ColName]field
}

// findLinks gives all that the statement's conditions imply.
func (m *model) findLinks() (links []link) {
	for _, c := range slices.Concat(m.conditions, m.membershipConditions()) {
		links = append(links, m.linksOf(c, c.expr)...)
	}
	links = combine(links)
	return slices.DeleteFunc(slices.Clone(links), func(l link) bool { return slices.ContainsFunc(links, l.isWiderThan) })
}

// isWiderThan reports whether each alternative of the other link compares all that this link does, and more. With
// "r.product IN (p.id, p.parent) AND r.version = p.version", the version alone would find every product.
func (l link) isWiderThan(other link) bool {
	if l.lower != other.lower || len(l.joins) > 1 || len(other.joins) == 1 || len(l.joins[0].predicates) > 0 {
		return false
	}
	own := l.joins[0]
	return !slices.ContainsFunc(other.joins, func(j join) bool {
		lacksOne := slices.ContainsFunc(own.equalities, func(e equality) bool { return !slices.Contains(j.equalities, e) })
		return j.upper != own.upper || lacksOne || len(j.equalities) == len(own.equalities)
	})
}

func (m *model) linksOf(c *condition, expr sqlparser.Expr) []link {
	switch expr := expr.(type) {
	case *sqlparser.AndExpr:
		return combine(slices.Concat(m.linksOf(c, expr.Left), m.linksOf(c, expr.Right)))
	case *sqlparser.OrExpr:
		return either(m.linksOf(c, expr.Left), m.linksOf(c, expr.Right))
	case *sqlparser.ComparisonExpr:
		if links := m.comparisonLinks(c, expr); len(links) > 0 {
			return links
		}
	}
	return m.predicateLinks(c, expr)
}

// comparisonLinks handles = and IN between plain values.
func (m *model) comparisonLinks(c *condition, expr *sqlparser.ComparisonExpr) []link {
	list, isList := expr.Right.(sqlparser.ValTuple)
	row, isRow := expr.Left.(sqlparser.ValTuple)
	switch {
	case expr.Operator == sqlparser.InOp && isList:
		return anyOf(list, func(choice sqlparser.Expr) []link { return m.linksOf(c, equal(expr.Left, choice)) })
	case isMembership(expr) && !isRow:
		return m.equalityLinks(c, expr.Left, expr.Right)
	case expr.Operator != sqlparser.EqualOp || expr.Modifier != sqlparser.Missing:
		return nil
	case isRow && isList && len(row) == len(list):
		var links []link
		for i := range row {
			links = append(links, m.linksOf(c, equal(row[i], list[i]))...)
		}
		return combine(links)
	}
	links := slices.Concat(m.equalityLinks(c, expr.Left, expr.Right), m.equalityLinks(c, expr.Right, expr.Left))
	for _, general := range m.predicateLinks(c, expr) {
		if !slices.ContainsFunc(links, func(l link) bool { return l.lower == general.lower }) {
			links = append(links, general)
		}
	}
	return links
}

// equalityLinks restricts the tables behind the lower expression to rows that equal a value of the upper one.
func (m *model) equalityLinks(c *condition, lower, upper sqlparser.Expr) (links []link) {
	if call, ok := lower.(*sqlparser.FuncExpr); ok && (call.Name.EqualString("coalesce") || call.Name.EqualString("ifnull")) {
		if m.sources(m.originOf(call)) == nil {
			return nil
		}
		return anyOf(call.Exprs, func(choice sqlparser.Expr) []link { return m.equalityLinks(c, choice, upper) })
	}
	f, isField := m.fieldOf(lower)
	from := m.originOf(upper)
	sources := m.sources(from)
	if !isField || !slices.Contains(c.restricts, f.item) || len(sources) == 0 {
		return nil
	}
	for _, t := range m.targetsOf(f) {
		if !t.comparesAlike(sources[0].column()) {
			continue
		}
		l := link{lower: t.item}
		for _, source := range sources {
			l.joins = append(l.joins, join{upper: source.item, equalities: []equality{{t.field, source}}, picksRow: from.picksRow, materialized: t.materialized})
		}
		links = append(links, l)
	}
	return links
}

// comparesAlike reports whether comparing the target itself with a column finds all rows that comparing the derived
// table's column does. For example, GROUP BY may merge 'a' with 'A', and a join under another collation tell them apart.
func (t target) comparesAlike(other *schema.Column) bool {
	own := t.column()
	if t.converted {
		return own.Kind == schema.Integer && other.Kind == schema.Integer
	}
	return !t.merged || own.Kind != schema.Text || keepsType(own, other)
}

// predicateLinks handles any other condition on exactly two tables.
func (m *model) predicateLinks(c *condition, expr sqlparser.Expr) (links []link) {
	var items []*item
	for _, column := range collect[*sqlparser.ColName](expr) {
		f, found := m.fields[column]
		if !found {
			return nil
		} else if !slices.Contains(items, f.item) {
			items = append(items, f.item)
		}
	}
	if len(items) != 2 || len(collect[*sqlparser.Subquery](expr)) > 0 || len(aggregatesIn(expr)) > 0 {
		return nil
	}
	for _, lower := range items {
		if l, ok := m.predicateLink(c, expr, lower); ok && slices.Contains(c.restricts, lower) {
			links = append(links, l)
		}
	}
	return links
}

func (m *model) predicateLink(c *condition, expr sqlparser.Expr, lower *item) (l link, ok bool) {
	j, p, strict := join{}, predicate{expr: expr, columns: map[*sqlparser.ColName]field{}}, strictColumns(expr)
	upperIsReal := false // the condition cannot hold unless the upper table has a row
	for _, column := range collect[*sqlparser.ColName](expr) {
		f, isStrict := m.fields[column], slices.Contains(strict, column)
		if f.item != lower {
			from := m.originOf(column)
			sources := m.sources(from)
			if from.indirect || len(sources) != 1 || j.upper != nil && j.upper != sources[0].item {
				return l, false
			}
			j.upper, p.columns[column], upperIsReal = sources[0].item, sources[0], upperIsReal || isStrict || !from.optional
			continue
		}
		targets := m.targetsOf(f)
		neverNull := lower.table != nil && !f.column().Nullable && !slices.Contains(c.nullable, lower)
		if len(targets) != 1 || !isStrict && !neverNull || l.lower != nil && l.lower != targets[0].item {
			return l, false
		}
		t := targets[0]
		if t.converted || t.merged && t.column().Kind == schema.Text {
			return l, false
		}
		l.lower, p.columns[column], j.materialized = t.item, t.field, t.materialized
	}
	j.predicates = []predicate{p}
	l.joins = []join{j}
	return l, upperIsReal
}

// anyOf gives the links that hold if those of any one choice do.
func anyOf(choices []sqlparser.Expr, linksOf func(sqlparser.Expr) []link) []link {
	links := linksOf(choices[0])
	for _, choice := range choices[1:] {
		links = either(links, linksOf(choice))
	}
	return links
}

func either(left, right []link) (links []link) {
	for _, a := range left {
		for _, b := range right {
			if a.lower == b.lower && len(a.joins)+len(b.joins) <= maxAlternatives && len(links) < maxTables {
				links = append(links, link{a.lower, slices.Concat(a.joins, b.joins)})
			}
		}
	}
	return links
}

// combine takes links that all hold. It adds to each join what the links without alternatives say of the same two rows,
// so that the columns of a composite key are looked up together.
func combine(links []link) (combined []link) {
	for _, l := range links {
		l.joins = slices.Clone(l.joins)
		for _, other := range links {
			for i := range l.joins {
				if other.lower == l.lower && len(other.joins) == 1 {
					l.joins[i] = l.joins[i].and(other.joins[0])
				}
			}
		}
		combined = append(combined, l)
	}
	return combined
}

func (j join) and(other join) join {
	if j.upper != other.upper || j.picksRow || other.picksRow {
		return j
	}
	for _, e := range other.equalities {
		if !slices.Contains(j.equalities, e) {
			j.equalities = append(slices.Clip(j.equalities), e)
		}
	}
	for _, p := range other.predicates {
		if !slices.ContainsFunc(j.predicates, func(own predicate) bool { return sqlparser.Equals.Expr(own.expr, p.expr) }) {
			j.predicates = append(slices.Clip(j.predicates), p)
		}
	}
	j.materialized = j.materialized || other.materialized
	return j
}
