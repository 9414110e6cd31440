package randomsql

import (
	"fmt"
	"slices"
	"strings"
)

// A step is an edge that starts at a source.
type step struct {
	edge
	from source
}

func (b *builder) steps(scope []source, accepts func(edge) bool) []step {
	var all []step
	for _, from := range scope {
		for _, e := range b.edges(from.table, accepts) {
			all = append(all, step{e, from})
		}
	}
	return all
}

// on writes the condition that follows an edge from one alias to another.
func (b *builder) on(e edge, from, to string) string {
	child, parent := to, from
	if e.isUp {
		child, parent = from, to
	}
	if e.child == e.parent {
		b.note("self-join")
	}
	b.note(string(e.style))
	held, key := child+"."+e.columns[0].name, parent+"."+e.parent.key[0].name
	switch e.style {
	case collated:
		return held + " COLLATE " + b.collation + " = " + key
	case cast:
		return pick(b.dice, key+" = CAST("+held+" AS SIGNED)", key+" = "+held,
			held+" = CAST("+key+" AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin")
	case list:
		return "FIND_IN_SET(" + key + ", " + held + ")" + pick(b.dice, "", " > 0")
	case jsonList:
		return key + " MEMBER OF (" + held + ")"
	}
	var terms []string
	for i, c := range e.columns {
		held, key = child+"."+c.name, parent+"."+e.parent.key[i].name
		terms = append(terms, pick(b.dice, held+" = "+key, key+" = "+held))
	}
	return strings.Join(terms, " AND ")
}

// onWithAlternative is on, and at times lets a second step from the scope lead to the same rows.
func (b *builder) onWithAlternative(first step, scope []source, to string, mustBeToOne bool) string {
	others := slices.DeleteFunc(b.steps(scope, anyEdge), func(s step) bool { return s == first || s.target() != first.target() })
	if b.isLoose && first.style == equal && b.chance(15) {
		// This also matches a row that an outer join has filled with NULLs.
		b.note("<=> in a join")
		return strings.ReplaceAll(b.on(first.edge, first.from.alias, to), " = ", " <=> ")
	}
	if len(others) == 0 || !b.chance(65) {
		return b.on(first.edge, first.from.alias, to)
	}
	second := pick(b.dice, others...)
	if first.isUp && second.isUp && first.style == equal && second.style == equal && len(first.columns) == 1 {
		key := to + "." + first.parent.key[0].name
		both := first.from.alias + "." + first.columns[0].name + ", " + second.from.alias + "." + second.columns[0].name
		if mustBeToOne || b.chance(30) {
			b.note("COALESCE in a join")
			return key + " = COALESCE(" + both + ")"
		}
		if b.chance(40) {
			b.note("IN in a join")
			return key + " IN (" + both + ")"
		}
	}
	if mustBeToOne {
		return b.on(first.edge, first.from.alias, to)
	}
	b.note("OR in a join")
	return "(" + b.on(first.edge, first.from.alias, to) + " OR " + b.on(second.edge, second.from.alias, to) + ")"
}

// attach joins one block to another. The rows of the first are never on the optional side.
func (b *builder) attach(k, other *block, on string) {
	k.sources = append(k.sources, other.sources...)
	terms := append([]string{on}, other.where...)
	if b.chance(20) {
		terms = append(terms, b.condition(k.sources))
	}
	on = strings.Join(terms, " AND ")
	switch roll := b.IntN(100); {
	case roll < 50:
		b.note("LEFT JOIN")
		k.from += " LEFT JOIN " + other.operand() + " ON " + on
	case roll < 65:
		b.note("RIGHT JOIN")
		k.from = other.operand() + " RIGHT JOIN " + k.operand() + " ON " + on
	case roll < 75:
		b.note("join in WHERE")
		k.from += " CROSS JOIN " + other.operand()
		k.where = append(k.where, on)
	case roll < 82:
		k.from = other.operand() + " JOIN " + k.operand() + " ON " + on
	default:
		b.note("inner join")
		k.from += " JOIN " + other.operand() + " ON " + on
	}
	k.isJoined = true
}

func (k *block) operand() string {
	if k.isJoined {
		return "(" + k.from + ")"
	}
	return k.from
}

// joinOne adds a join that repeats no row of the block.
func (b *builder) joinOne(k *block) {
	ups, downs := b.steps(k.sources, edge.isToOne), b.steps(k.sources, isDownByEquality)
	switch roll := b.IntN(100); {
	case b.isLoose && b.chance(15):
		b.note("no path to the root")
		b.attach(k, b.summary(pick(b.dice, b.tables...), nil), "TRUE")
	case roll < 5 && !b.isMariaDB && !b.isMySQL57:
		b.joinLateral(k)
	case len(downs) > 0 && (roll < 45 || len(ups) == 0):
		pick(b.dice, b.joinGrouped, b.joinGrouped, b.joinLatest, b.antiJoin, b.joinDescendants)(k, pick(b.dice, downs...))
	case len(ups) > 0:
		up := pick(b.dice, ups...)
		other := b.newBlock(up.target())
		on := b.onWithAlternative(up, k.sources, other.sources[0].alias, true)
		if b.mayGrow(15) {
			b.note("nested join")
			b.joinOne(other)
		}
		b.attach(k, other, on)
	}
}

// joinMany adds any join, for a block whose rows are aggregated or only tested.
func (b *builder) joinMany(k *block) {
	if b.chance(20) {
		b.joinOne(k)
		return
	}
	next := pick(b.dice, b.steps(k.sources, anyEdge)...)
	other := b.newBlockOfMany(next.target())
	b.attach(k, other, b.onWithAlternative(next, k.sources, other.sources[0].alias, false))
}

// summary returns a derived table with one row for each value of some columns of a table.
func (b *builder) summary(t *table, by []string) *block {
	alias := b.newAlias()
	from := b.derived(func() string {
		k := b.newBlockOfMany(t)
		b.grow(k, nil)
		values := b.numberAggregate(k.sources) + " AS n, MAX(" + pick(b.dice, k.sources...).alias + ".s) AS s"
		if by == nil {
			return "SELECT " + values + " " + k.String()
		}
		b.note("grouped derived table")
		group := qualified(k.sources[0].alias, by)
		return fmt.Sprintf("SELECT %s, %s %s GROUP BY %s%s", group, values, k, group, b.having(k.sources))
	})
	return &block{from: from + " " + alias, sources: []source{{alias: alias}}}
}

func (b *builder) joinGrouped(k *block, down step) {
	other := b.summary(down.child, names(down.columns))
	b.attach(k, other, b.on(down.edge, down.from.alias, other.sources[0].alias))
}

// joinLatest joins the first child of each row, as a window function numbers them.
func (b *builder) joinLatest(k *block, down step) {
	t := down.child
	if len(t.key) == 0 || b.isMySQL57 {
		b.joinGrouped(k, down)
		return
	}
	b.note("window")
	alias := b.newAlias()
	from := b.derived(func() string {
		inner := b.newBlock(t)
		own := inner.sources[0].alias
		partition := "PARTITION BY " + qualified(own, names(down.columns))
		columns := withNumber(inner.sources[0], pick(b.dice, own+".n", "SUM("+own+".n) OVER ("+partition+")"))
		return fmt.Sprintf("SELECT %s, ROW_NUMBER() OVER (%s ORDER BY %s.day DESC, %s) AS place %s", columns, partition, own, qualified(own, names(t.key)), inner)
	})
	other := &block{from: from + " " + alias, sources: []source{{alias, t}}, where: []string{alias + ".place = 1"}}
	b.attach(k, other, b.on(down.edge, down.from.alias, alias))
}

// joinDescendants joins a sum over three levels of a tree, by a recursive CTE.
func (b *builder) joinDescendants(k *block, down step) {
	t := down.child
	if t != down.parent || len(t.key) > 1 || !b.isLoose || b.isMySQL57 {
		b.joinGrouped(k, down)
		return
	}
	b.note("recursive CTE")
	alias, key := b.newAlias(), t.key[0].name
	from := fmt.Sprintf("(WITH RECURSIVE below AS (SELECT %[2]s AS top, %[2]s, n, s, 0 AS depth FROM %[1]s UNION ALL"+
		" SELECT below.top, %[1]s.%[2]s, %[1]s.n, %[1]s.s, depth + 1 FROM below JOIN %[1]s ON %[1]s.%[3]s = below.%[2]s WHERE depth < 3)"+
		" SELECT top, SUM(n) AS n, MIN(s) AS s FROM below GROUP BY top) %[4]s", t.name, key, down.columns[0].name, alias)
	b.attach(k, &block{from: from, sources: []source{{alias: alias}}}, fmt.Sprintf("%s.top = %s.%s", alias, down.from.alias, key))
}

func (b *builder) joinLateral(k *block) {
	b.note("LATERAL")
	alias, inner := b.newAlias(), b.subquery(k.sources)
	k.from += fmt.Sprintf(" LEFT JOIN LATERAL (SELECT %s AS n, MIN(%s) AS s %s) %s ON TRUE", b.numberAggregate(inner.sources), b.column(inner.sources, "s"), inner, alias)
	k.isJoined, k.sources = true, append(k.sources, source{alias: alias})
}

// antiJoin keeps the rows that have no child of some kind.
func (b *builder) antiJoin(k *block, down step) {
	b.note("anti-join")
	other := b.newBlock(down.child)
	alias := other.sources[0].alias
	k.from += fmt.Sprintf(" LEFT JOIN %s ON %s AND %s.n < %d", other.from, b.on(down.edge, down.from.alias, alias), alias, 3+b.IntN(7))
	k.isJoined = true
	k.where = append(k.where, alias+"."+down.columns[0].name+" IS NULL")
}

// grow may add joins and a condition to a block whose rows may repeat. The condition may use the outer sources.
func (b *builder) grow(k *block, outer []source) {
	for b.mayGrow(30) {
		b.joinMany(k)
	}
	if b.chance(35) {
		k.where = append(k.where, b.condition(slices.Concat(k.sources, k.sources, outer)))
	}
}

// subquery returns a block that is correlated with a scope, or at times with nothing.
func (b *builder) subquery(scope []source) *block {
	var k *block
	steps := b.steps(scope, anyEdge)
	switch roll := b.IntN(100); {
	case b.isLoose && b.chance(10):
		b.note("no path to the root")
		k = b.newBlock(pick(b.dice, b.tables...))
	case roll < 9 || len(steps) == 0:
		b.note("join by value")
		k = b.newBlock(pick(b.dice, b.tables...))
		comparison := pick(b.dice, "%s.s = %s.s", "%s.n = %s.n", "%s.n < %s.n", "%s.n = %s.n + 1")
		k.where = []string{fmt.Sprintf(comparison, k.sources[0].alias, pick(b.dice, scope...).alias)}
	case roll < 14:
		b.note("join of siblings")
		up := pick(b.dice, steps...)
		k = b.newBlockOfMany(up.from.table)
		k.where = []string{b.sameParent(up, k.sources[0].alias)}
	default:
		b.note("correlated subquery")
		next := pick(b.dice, steps...)
		k = b.newBlockOfMany(next.target())
		k.where = []string{b.onWithAlternative(next, scope, k.sources[0].alias, false)}
	}
	b.grow(k, scope)
	return k
}

// sameParent writes the condition that two rows of a table hold the same reference, or else the same day.
func (b *builder) sameParent(up step, to string) string {
	columns := []string{"day"}
	if up.isUp && up.style == equal {
		columns = names(up.columns)
	}
	return fmt.Sprintf("(%s) = (%s)", qualified(up.from.alias, columns), qualified(to, columns))
}
