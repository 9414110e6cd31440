package randomsql

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Rule is the configuration of one index, with the SELECTs that say what the index must hold.
type Rule struct {
	// Settings is the rule as it stands under the index's name.
	Settings map[string]any
	// Setup creates the views that the rule uses.
	Setup []string
	// Forms names the kinds of SQL and the embed keys that the rule uses.
	Forms []string

	root   *table
	query  string // gives the documents, without their embeds
	embeds []*embed
	views  []view
}

// NewRule returns a random rule over the schema.
func (s *Schema) NewRule() *Rule {
	b := s.newBuilder(2 + s.IntN(6))
	entities := slices.DeleteFunc(slices.Clone(s.tables), func(t *table) bool { return len(t.key) == 0 })
	r := &Rule{root: pick(s.dice, entities...)}
	key := names(r.root.key)
	switch roll := s.IntN(100); {
	case roll < 45:
		r.query = b.statement(func() string { return b.documents(r.root) })
		r.Settings = map[string]any{"sql": r.query, "id": key}
	case roll < 53:
		name := b.createView(func() string { return b.documents(r.root) })
		r.query, r.Settings = "SELECT * FROM "+name, map[string]any{"table": name, "id": key}
	case roll < 58:
		b.tableRule(r, b.replaceableView(r.root))
		r.Settings["id"] = key
	case roll < 70:
		b.tableRule(r, r.root.name)
	case roll < 77:
		b.note("embed beside sql")
		b.hidesLists = true
		k := &block{from: r.root.name, sources: []source{{r.root.name, r.root}}}
		b.joinOne(k)
		r.query = fmt.Sprintf("SELECT %s, %s AS f %s", qualified(r.root.name, r.root.plainColumns()), b.number(k.sources), k)
		r.Settings = map[string]any{"sql": r.query, "id": key}
		r.embeds = b.addEmbeds(r.Settings, source{r.root.name, r.root}, 1)
	default:
		b.budget = s.IntN(3)
		b.tableRule(r, r.root.name)
		b.budget = s.IntN(3)
		r.embeds = b.addEmbeds(r.Settings, source{r.root.name, r.root}, 2)
	}
	r.Setup, r.views, r.Forms = b.setup, b.views, slices.Sorted(maps.Keys(b.forms))
	return r
}

// plainColumns lists the columns of a table that are not JSON.
func (t *table) plainColumns() []string {
	all := t.columnNames()
	for _, ref := range t.references {
		if ref.style == jsonList {
			all = slices.DeleteFunc(all, func(name string) bool { return name == ref.columns[0].name })
		}
	}
	return all
}

// tableRule makes a rule for a table or a view, whose where and fields may have subqueries.
func (b *builder) tableRule(r *Rule, name string) {
	scope, columns := []source{{name, r.root}}, append(names(r.root.key), "s")
	r.Settings = map[string]any{"table": name, "columns": columns}
	where, selected := "TRUE", qualified(name, columns)
	if b.mayGrow(60) {
		b.note("subquery in where")
		where = b.subqueryCondition(scope)
		r.Settings["where"] = where
	}
	fields := map[string]string{}
	for len(fields) < 3 && b.mayGrow(80) {
		b.note("subquery in fields")
		f := b.field(scope, fmt.Sprint("f", len(fields)))
		fields[f.name], r.Settings["fields"] = f.sql, fields
		selected += ", " + f.sql + " AS " + f.name
	}
	r.query = "SELECT " + selected + " FROM " + name + " WHERE " + where
}

// documents writes a SELECT with at most one row for each row of the root table.
func (b *builder) documents(root *table) string {
	if b.chance(10) {
		b.note("root in a derived table")
		alias := b.newAlias()
		inner := b.derived(func() string { return b.documents(root) })
		return fmt.Sprintf("SELECT %[1]s.* FROM %[2]s %[1]s WHERE %[3]s", alias, inner, b.condition([]source{{alias: alias}}))
	}
	k := b.newBlock(root)
	own := qualified(k.sources[0].alias, append(names(root.key), "n", "s"))
	var fields []field
	var ending string
	if b.chance(35) {
		b.note("GROUP BY")
		b.joinMany(k)
		b.grow(k, nil)
		for i := range 1 + b.IntN(3) {
			fields = append(fields, b.aggregate(k.sources, fmt.Sprint("f", i)))
		}
		ending = " GROUP BY " + own + b.having(k.sources)
	} else {
		fields = b.ungroupedFields(k)
	}
	var selected strings.Builder
	for _, f := range fields {
		selected.WriteString(", " + f.sql + " AS " + f.name)
	}
	return fmt.Sprintf("SELECT %s%s %s%s", own, &selected, k, ending)
}

func (b *builder) ungroupedFields(k *block) []field {
	for joins := 0; joins < 4 && b.mayGrow(65); joins++ {
		b.joinOne(k)
	}
	if b.chance(45) {
		k.where = append(k.where, b.condition(k.sources))
	}
	var fields []field
	for i := range 1 + b.IntN(3) {
		fields = append(fields, b.field(k.sources, fmt.Sprint("f", i)))
	}
	if last := k.sources[len(k.sources)-1]; b.chance(60) {
		fields = append(fields, field{"last_n", last.alias + ".n"})
	}
	return fields
}

// ReplaceView returns statements that give one of the rule's views another definition, or none if it has no such view.
func (s *Schema) ReplaceView(r *Rule) []string {
	if len(r.views) == 0 {
		return nil
	}
	b, old := s.newBuilder(3), pick(s.dice, r.views...)
	body := b.statement(func() string { return b.selectRows(old.table, true) })
	statements := slices.Concat(b.setup, []string{"CREATE OR REPLACE VIEW " + old.name + " AS " + body})
	r.Setup = append(r.Setup, statements...)
	return statements
}
