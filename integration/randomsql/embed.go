package randomsql

import (
	"fmt"
	"slices"
	"strings"
)

// An embed is one entry under a rule's embed key.
type embed struct {
	name         string
	upper, own   source // as the join calls them
	through      *table
	join         string
	where, order string
	columns      []string
	fields       []field
	value        string
	aggregate    string
	key          string
	ancestors    *reference
	limit        int
	many         bool
	distinct     bool
	required     bool
	embeds       []*embed
}

// addEmbeds adds entries to the settings of a rule or of another entry.
func (b *builder) addEmbeds(settings map[string]any, upper source, depth int) []*embed {
	var all []*embed
	entries := map[string]any{}
	for range 1 + b.IntN(depth) {
		e := b.newEmbed(upper)
		if e == nil {
			continue
		}
		entry := e.settings()
		if depth > 1 && e.value == "" && e.aggregate == "" && b.chance(50) {
			b.note("embed in an embed")
			e.embeds = b.addEmbeds(entry, e.own, depth-1)
		}
		for key := range entry {
			b.note("embed's " + key)
		}
		all, entries[e.name], settings["embed"] = append(all, e), entry, entries
	}
	return all
}

// newEmbed returns nil if it finds no table to embed.
func (b *builder) newEmbed(upper source) *embed {
	first := pick(b.dice, b.edges(upper.table, anyEdge)...)
	e := &embed{name: "e" + b.newAlias(), upper: upper}
	last := first
	if first.target().isLink || (!first.isUp && b.chance(15)) {
		e.through = first.target()
		onward := b.edges(e.through, func(next edge) bool {
			return next.reference != first.reference && !next.target().isLink && next.target() != e.through
		})
		if len(onward) == 0 || e.through == upper.table {
			return nil
		}
		last = pick(b.dice, onward...)
	}
	e.own = source{last.target().name, last.target()}
	if e.own.table == upper.table {
		e.own.alias = e.name
	}
	if e.through == nil {
		e.join = b.on(first, upper.alias, e.own.alias)
	} else {
		e.join = b.on(first, upper.alias, e.through.name) + " AND " + b.on(last, e.through.name, e.own.alias)
	}
	if b.chance(35) {
		e.where = b.condition([]source{e.own})
	}
	e.required = b.chance(15) && (!b.hidesLists || !first.isUp || first.style != jsonList)
	if b.chance(15) {
		e.key = "s"
	}
	if b.chance(25) {
		e.aggregate = fmt.Sprintf(pick(b.dice, "COUNT(*)%.0s", "SUM(%s.n)", "MAX(%s.day)", "AVG(%s.price)", "COUNT(DISTINCT %s.s)"), e.own.alias)
		return e
	}
	b.chooseRows(e, e.through == nil && first.isToOne())
	b.chooseElement(e)
	return e
}

func (b *builder) chooseRows(e *embed, isToOne bool) {
	tree := slices.IndexFunc(e.own.table.references, func(ref *reference) bool { return ref.parent == e.own.table && len(ref.columns) == 1 })
	if tree >= 0 && e.key == "" && b.chance(50) {
		e.ancestors = e.own.table.references[tree]
	}
	e.many = e.ancestors != nil || (!isToOne && b.chance(75))
	if !isToOne && b.chance(50) {
		by := e.own.alias
		if e.through != nil && b.chance(50) {
			by = e.through.name
		}
		e.order = by + pick(b.dice, ".n", ".day DESC", ".s DESC, "+e.own.alias+".price")
	}
	if e.many && b.chance(35) {
		e.limit = 1 + b.IntN(3)
	}
	e.distinct = e.many && b.chance(30)
}

func (b *builder) chooseElement(e *embed) {
	if b.chance(40) {
		e.value = pick(b.dice, "s", "n")
		return
	}
	e.columns = pick(b.dice, []string{"s"}, []string{"n", "day"}, append(names(e.own.table.key), "price"))
	if b.chance(25) {
		e.fields = []field{{"f", b.number([]source{e.own})}}
	}
}

func (e *embed) settings() map[string]any {
	entry := map[string]any{"table": e.own.table.name, "join": e.join}
	// Users leave out the table's name where only one table can be meant.
	short := func(sql string) string {
		if e.through != nil || strings.Contains(sql, "SELECT") {
			return sql
		}
		return strings.ReplaceAll(sql, e.own.alias+".", "")
	}
	// Only the join calls a table by its entry's name. A where or a field sees no other table of that name.
	own := func(sql string) string { return strings.ReplaceAll(short(sql), e.name+".", e.own.table.name+".") }
	for key, value := range map[string]any{
		"where": own(e.where), "order": short(e.order), "aggregate": short(e.aggregate), "value": e.value, "key": e.key,
		"limit": e.limit, "many": e.many, "distinct": e.distinct, "required": e.required,
	} {
		if value != "" && value != 0 && value != false {
			entry[key] = value
		}
	}
	if e.through != nil {
		entry["through"] = e.through.name
	}
	if e.ancestors != nil {
		entry["ancestors"] = e.ancestors.columns[0].name
	}
	if e.columns != nil {
		entry["columns"] = e.columns
	}
	for _, f := range e.fields {
		entry["fields"] = map[string]string{f.name: own(f.sql)}
	}
	return entry
}
