package sqlplan

import (
	"cmp"
	"errors"

	"vitess.io/vitess/go/vt/sqlparser"
)

// A Speller gives the SQL for a column in a part of an embed entry. database and table are empty unless they are written.
type Speller func(database, table, column string) (string, error)

// An OrderTerm is one expression of an ORDER BY.
type OrderTerm struct {
	SQL        string
	Descending bool
}

// SpellCondition writes a condition again with other names for its columns.
func SpellCondition(sql string, spell Speller) (string, error) {
	terms, err := spellList("("+sql+")", spell, refuseAggregates)
	if err != nil {
		return "", err
	}
	return terms[0].SQL, nil
}

// SpellAggregate does the same for an expression that makes one value out of many rows.
func SpellAggregate(sql string, spell Speller) (string, error) {
	terms, err := spellList("("+sql+")", spell, func(expr sqlparser.Expr) error {
		if len(aggregatesIn(expr)) == 0 {
			return errors.New("it has no aggregate function, such as COUNT(*) or MAX(price): use value for a column of one row")
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return terms[0].SQL, nil
}

// SpellOrder does the same for what follows ORDER BY.
func SpellOrder(sql string, spell Speller) ([]OrderTerm, error) {
	return spellList(sql, spell, func(expr sqlparser.Expr) error {
		if sqlparser.IsLiteral(expr) {
			return errors.New(show(expr) + " is a constant, which sorts nothing: name a column")
		}
		return refuseAggregates(expr)
	})
}

func refuseAggregates(expr sqlparser.Expr) error {
	if calls := aggregatesIn(expr); len(calls) > 0 {
		return errors.New(show(calls[0]) + " combines several rows: compute it with a subquery under fields, and use that field here")
	}
	return nil
}

func spellList(sql string, spell Speller, check func(sqlparser.Expr) error) (terms []OrderTerm, err error) {
	const start = "SELECT 1 ORDER BY "
	statement, err := parseSelect(start + sql)
	if err != nil {
		return nil, err
	}
	if statement.GetLimit() != nil {
		return nil, errors.New("it may hold no LIMIT: use the key limit")
	}
	out := printer{column: func(column *sqlparser.ColName) string {
		spelled, failure := spell(column.Qualifier.Qualifier.String(), column.Qualifier.Name.String(), column.Name.String())
		err = cmp.Or(err, failure)
		return spelled
	}}
	for _, term := range statement.GetOrderBy() {
		if len(collect[*sqlparser.Subquery](term))+len(collect[*sqlparser.OverClause](term)) > 0 {
			return nil, errors.New("it may hold no subquery and no window function: put a subquery under where, or under fields and use that field here")
		}
		if err := check(term.Expr); err != nil {
			return nil, err
		}
		terms = append(terms, OrderTerm{SQL: out.text(term.Expr), Descending: term.Direction == sqlparser.DescOrder})
	}
	return terms, err
}

// CheckExpression fails unless the text can be parsed as an expression.
func CheckExpression(sql string) error {
	_, err := parse("SELECT (" + sql + ")")
	return err
}
