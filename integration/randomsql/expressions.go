package randomsql

import (
	"fmt"
	"slices"
)

// The start of a field's name says how its value is compared, where the server's type does not.
const (
	jsonPrefix = "json_" // JSON, which MariaDB reports as text
	bagPrefix  = "bag_"  // a JSON array in any order
	listPrefix = "list_" // words between commas, in any order
)

// A field is a named SQL expression.
type field struct{ name, sql string }

var words = []string{"ash", "birch", "cedar", "elm", "fir", "oak"}

// column returns a column of a source. It favours the later sources, so that few joins go unused.
func (b *builder) column(scope []source, name string) string {
	return scope[max(b.IntN(len(scope)), b.IntN(len(scope)))].alias + "." + name
}

// number writes an expression that gives a small whole number, or NULL.
func (b *builder) number(scope []source) string {
	switch {
	case b.mayGrow(20):
		return b.numberSubquery(scope)
	case b.chance(15):
		return "COALESCE(" + b.column(scope, "n") + ", " + b.number(scope) + ")"
	case b.chance(10):
		return "(" + b.column(scope, "n") + " + " + b.number(scope) + ")"
	case b.chance(8):
		return "CASE WHEN " + b.condition(scope) + " THEN " + b.column(scope, "n") + " ELSE 0 END"
	}
	return b.column(scope, "n")
}

func (b *builder) numberSubquery(scope []source) string {
	k := b.subquery(scope)
	if b.chance(70) {
		return fmt.Sprintf("(SELECT %s %s)", b.numberAggregate(k.sources), k)
	}
	b.note("LIMIT in a subquery")
	// The order ends in the value itself, so ties do not leave the result open.
	value := b.column(k.sources, "n")
	return fmt.Sprintf("(SELECT %s %s ORDER BY %s.day DESC, %s LIMIT 1)", value, k, k.sources[0].alias, value)
}

// numberAggregate takes only the sources of its own block. An aggregate of outer columns would belong to the outer SELECT.
func (b *builder) numberAggregate(own []source) string {
	if b.chance(30) {
		return "COUNT(*)"
	}
	value := b.column(own, "n")
	if b.chance(15) {
		value = "COALESCE(" + value + ", " + b.number(own) + ")"
	}
	return fmt.Sprintf(pick(b.dice, "SUM(%s)", "SUM(%s)", "MAX(%s)", "MIN(%s)", "COUNT(%s)", "COUNT(DISTINCT %s)"), value)
}

// aggregate writes an aggregate of any type, for a field.
func (b *builder) aggregate(own []source, name string) field {
	n, s := b.column(own, "n"), b.column(own, "s")
	switch b.IntN(12) {
	case 0:
		b.note("GROUP_CONCAT")
		return field{listPrefix + name, "GROUP_CONCAT(" + pick(b.dice, "", "DISTINCT ") + s + ")"}
	case 1:
		b.note("GROUP_CONCAT")
		// The longer value passes the server's default limit of 1,024 bytes with three rows. It is never NULL, because MariaDB
		// turns that into an empty text if it reads the row by a constant key.
		value := pick(b.dice, s, s, "REPEAT(COALESCE("+s+", '-'), 120)")
		return field{name, fmt.Sprintf("GROUP_CONCAT(%s ORDER BY %s DESC, %s SEPARATOR '|')", value, n, s)}
	case 2, 3:
		if b.isMySQL57 {
			break // 5.7.20 has no JSON aggregates
		}
		b.note("JSON_ARRAYAGG")
		return field{bagPrefix + name, "JSON_ARRAYAGG(" + pick(b.dice, n, s, "JSON_OBJECT('n', "+n+", 's', "+s+")") + ")"}
	case 4:
		if b.isMariaDB || b.isMySQL57 {
			break // MariaDB repeats a key that two rows have, and the engine refuses such an object
		}
		b.note("JSON_OBJECTAGG")
		// Rows with one key have one value, because the server may keep any of them.
		return field{jsonPrefix + name, fmt.Sprintf("JSON_OBJECTAGG(CONCAT(COALESCE(%s, 'none'), COALESCE(%s, '')), %s)", s, n, n)}
	case 5:
		return field{name, pick(b.dice, "AVG("+n+")", "MIN("+s+")", "SUM("+own[0].alias+".price)", "MAX("+own[0].alias+".day)")}
	}
	return field{name, b.numberAggregate(own)}
}

func (b *builder) having(own []source) string {
	if !b.chance(35) {
		return ""
	}
	b.note("HAVING")
	return fmt.Sprintf(" HAVING %s %s", b.numberAggregate(own), pick(b.dice, "> 0", "> 1", "< 2", "< 9", "<> 1"))
}

// field writes an expression of any type over one row of the scope.
func (b *builder) field(scope []source, name string) field {
	steps := b.steps(scope, func(e edge) bool { return len(e.target().key) > 0 })
	switch {
	case len(steps) > 0 && !b.isMySQL57 && b.mayGrow(6):
		b.note("JSON_OBJECTAGG")
		next := pick(b.dice, steps...)
		k := b.newBlock(next.target())
		own := k.sources[0]
		k.where = []string{b.on(next.edge, next.from.alias, own.alias)}
		return field{jsonPrefix + name, fmt.Sprintf("(SELECT JSON_OBJECTAGG(%s, %s.n) %s)", idOf(own), own.alias, k)}
	case b.mayGrow(40):
		k := b.subquery(scope)
		value := b.aggregate(k.sources, name)
		return field{value.name, fmt.Sprintf("(SELECT %s %s)", value.sql, k)}
	case b.mayGrow(20):
		return field{name, "(" + b.subqueryCondition(scope) + ")"}
	case b.chance(30):
		return field{name, "COALESCE(" + b.column(scope, "s") + ", " + b.column(scope, "s") + ")"}
	}
	return field{name, b.number(scope)}
}

// condition writes a condition that most rows meet, and that may stand beside an AND.
func (b *builder) condition(scope []source) string {
	switch {
	case b.mayGrow(35):
		return b.subqueryCondition(scope)
	case b.chance(15):
		return "(" + b.condition(scope) + " OR " + b.condition(scope) + ")"
	case b.chance(4):
		return "NOT (" + b.condition(scope) + " AND " + b.column(scope, "n") + " < 4)"
	}
	n, s := b.column(scope, "n"), b.column(scope, "s")
	return pick(b.dice, n+" > 1", n+" < 8", n+" <> 3", n+" IS NOT NULL", "("+n+" IS NULL OR "+n+" > 3)", "COALESCE("+n+", 0) < 7",
		"COALESCE("+n+", "+b.column(scope, "n")+") > 2",
		s+" <> 'OAK'", s+" NOT IN ('ash', 'elm')", s+" LIKE '%r%'", n+" <> "+b.column(scope, "n")+" + 1")
}

func (b *builder) subqueryCondition(scope []source) string {
	not := pick(b.dice, "", "NOT ")
	switch roll := b.IntN(100); {
	case roll < 40:
		b.note(not + "EXISTS")
		return fmt.Sprintf("%sEXISTS (SELECT %s %s)", not, pick(b.dice, "1", "*"), b.subquery(scope))
	case roll < 47:
		k := b.subquery(scope)
		return fmt.Sprintf("%sEXISTS (SELECT 1 %s GROUP BY %s%s)", not, k, b.column(k.sources, "s"), b.having(k.sources))
	case roll < 72:
		return b.keyIn(scope, not)
	case roll < 80:
		b.note("UNION in a subquery")
		return fmt.Sprintf("%s %sIN (%s %s %s)", b.column(scope, "n"), not, b.selectNumbers(scope), pick(b.dice, "UNION", "UNION ALL"), b.selectNumbers(scope))
	case roll < 88:
		return fmt.Sprintf("%s %s (%s)", b.column(scope, "n"), pick(b.dice, not+"IN", ">= ALL", "< ANY"), b.selectNumbers(scope))
	}
	return b.numberSubquery(scope) + pick(b.dice, " > 0", " < 3", " <> 1", " IS NULL")
}

func (b *builder) selectNumbers(scope []source) string {
	k := b.subquery(scope)
	return fmt.Sprintf("SELECT %s %s", b.column(k.sources, "n"), k)
}

// keyIn writes an IN or NOT IN whose only link to the scope is the comparison itself.
func (b *builder) keyIn(scope []source, not string) string {
	steps := b.steps(scope, func(e edge) bool { return e.style == equal && (b.isLoose || not == "" || !e.nullable) })
	if len(steps) == 0 {
		return b.numberSubquery(scope) + " > 0"
	}
	b.note(not + "IN")
	next := pick(b.dice, steps...)
	outer, inner := names(next.parent.key), names(next.columns)
	if next.isUp {
		outer, inner = inner, outer
	}
	branch := func() string {
		k := b.newBlockOfMany(next.target())
		alias := k.sources[0].alias
		b.grow(k, nil)
		k.where = append(k.where, fmt.Sprintf("%s.n > %d", alias, b.IntN(7)))
		// Without this, one NULL in the subquery decides the result for every row.
		if b.chance(70) {
			k.where = slices.Insert(k.where, 0, alias+"."+inner[0]+" IS NOT NULL")
		}
		return fmt.Sprintf("SELECT %s %s", qualified(alias, inner), k)
	}
	rows := branch()
	if b.mayGrow(15) {
		b.note("UNION in a subquery")
		rows += " UNION " + branch()
	}
	return fmt.Sprintf("(%s) %sIN (%s)", qualified(next.from.alias, outer), not, rows)
}
