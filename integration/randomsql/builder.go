package randomsql

import (
	"fmt"
	"slices"
	"strings"
)

// A source is something in a FROM clause. It has its table's columns, or only n and s if it has no table.
type source struct {
	alias string
	table *table
}

// A block is the FROM and WHERE of one SELECT.
type block struct {
	from     string
	isJoined bool
	where    []string
	sources  []source
}

func (k *block) String() string {
	if len(k.where) == 0 {
		return "FROM " + k.from
	}
	return "FROM " + k.from + " WHERE " + strings.Join(k.where, " AND ")
}

// A view has the columns of a table, and at most one row for each of that table's rows.
type view struct {
	name  string
	table *table
}

// A with is the WITH clause of the statement that is being written.
type with struct {
	definitions []string
	// named has the CTEs and views that hold a table's rows, so that the statement can use one twice.
	named map[*table]string
}

// A builder writes the SQL of one rule.
type builder struct {
	*Schema
	// isLoose allows the forms that make a table's changes compare the whole index. In more than a few rules, those
	// comparisons would repair what a lookup has missed.
	isLoose bool
	// hidesLists is set if the root's result lacks its JSON columns. Tailrace refuses a required embed that joins by one.
	hidesLists bool
	budget     int // how many more tables the rule may use; it ends the recursion
	aliasCount int
	with       *with // nil where a WITH has no place
	forms      map[string]bool
	views      []view
	setup      []string // creates the views
}

func (s *Schema) newBuilder(budget int) *builder {
	return &builder{Schema: s, budget: budget, isLoose: s.chance(15), forms: map[string]bool{}}
}

func (b *builder) note(form string) { b.forms[form] = true }

// mayGrow chooses, with that chance, a form that needs more tables.
func (b *builder) mayGrow(percent int) bool { return b.budget > 0 && b.chance(percent) }

func (b *builder) newAlias() string {
	b.aliasCount++
	return fmt.Sprint("a", b.aliasCount)
}

// statement writes a whole SELECT, with a WITH before it if its parts ask for one.
func (b *builder) statement(write func() string) string {
	outer := b.with
	b.with = &with{named: map[*table]string{}}
	text := write()
	if len(b.with.definitions) > 0 {
		text = "WITH " + strings.Join(b.with.definitions, ", ") + " " + text
	}
	b.with = outer
	return text
}

// derived makes a SELECT usable in a FROM clause, as a derived table, a CTE or a view.
func (b *builder) derived(write func() string) string {
	switch {
	case b.chance(20):
		return b.createView(write)
	case b.with != nil && !b.isMySQL57 && b.chance(35):
		b.note("CTE")
		body := write()
		name := "c" + b.newAlias()
		b.with.definitions = append(b.with.definitions, name+" AS ("+body+")")
		return name
	}
	b.note("derived table")
	return "(" + write() + ")"
}

func (b *builder) createView(write func() string) string {
	b.note("view")
	before := len(b.setup)
	body := b.statement(write)
	if len(b.setup) > before {
		b.note("view over a view")
	}
	b.viewCount++
	name := fmt.Sprint("v", b.viewCount)
	b.setup = append(b.setup, "CREATE VIEW "+name+" AS "+body)
	return name
}

// rowsOf returns something for a FROM clause that has a table's columns, and each of its rows at most once.
func (b *builder) rowsOf(t *table) string {
	b.budget--
	var from string
	switch {
	case b.with != nil && b.with.named[t] != "" && b.chance(60):
		b.note("CTE or view used twice")
		return b.with.named[t]
	case b.mayGrow(7):
		from = b.replaceableView(t)
	case b.mayGrow(14):
		from = b.derived(func() string { return b.selectRows(t, true) })
	default:
		return t.name
	}
	if b.with != nil && !strings.HasPrefix(from, "(") {
		b.with.named[t] = from
	}
	return from
}

func (b *builder) replaceableView(t *table) string {
	name := b.createView(func() string { return b.selectRows(t, true) })
	b.views = append(b.views, view{name, t})
	return name
}

// selectRows writes a SELECT of some of a table's rows, whose n may come from other tables.
func (b *builder) selectRows(t *table, mayUseStar bool) string {
	k := b.newBlock(t)
	alias := k.sources[0].alias
	if b.mayGrow(40) {
		b.joinOne(k)
	}
	if b.chance(50) {
		k.where = append(k.where, b.condition(k.sources))
	}
	if mayUseStar && b.chance(25) {
		return "SELECT " + alias + ".* " + k.String()
	}
	return fmt.Sprintf("SELECT %s%s %s", pick(b.dice, "", "", "", "DISTINCT "), withNumber(k.sources[0], b.number(k.sources)), k)
}

// withNumber lists the columns of a source, with an expression in the place of n.
func withNumber(s source, n string) string {
	others := slices.DeleteFunc(s.table.columnNames(), func(name string) bool { return name == "n" })
	return qualified(s.alias, others) + ", " + n + " AS n"
}

func (b *builder) newBlock(t *table) *block {
	alias := b.newAlias()
	return &block{from: b.rowsOf(t) + " " + alias, sources: []source{{alias, t}}}
}

// newBlockOfMany is newBlock for a place where a row may come twice, or depend on other rows of its table.
func (b *builder) newBlockOfMany(t *table) *block {
	var from string
	switch {
	case b.mayGrow(7):
		b.note("UNION in a derived table")
		from = b.derived(func() string { return b.selectRows(t, false) + " UNION ALL " + b.selectRows(t, false) })
	case b.isLoose && len(t.key) > 0 && b.mayGrow(15):
		b.note("rows that depend on each other")
		from = b.derived(func() string { return b.selectRanked(t) })
	default:
		return b.newBlock(t)
	}
	alias := b.newAlias()
	return &block{from: from + " " + alias, sources: []source{{alias, t}}}
}

// selectRanked writes a SELECT in which a change of one row shows in others, which no join relates to it.
func (b *builder) selectRanked(t *table) string {
	k := b.newBlock(t)
	own := k.sources[0]
	if b.isMySQL57 || b.chance(50) {
		return fmt.Sprintf("SELECT %s %s ORDER BY %s.day, %s LIMIT %d", withNumber(own, own.alias+".n"), k, own.alias, qualified(own.alias, names(t.key)), t.size/2)
	}
	return fmt.Sprintf("SELECT %s %s", withNumber(own, fmt.Sprintf("COUNT(*) OVER (PARTITION BY %s.s)", own.alias)), k)
}
