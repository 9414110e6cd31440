package proposal

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// manyChildren is the most rows in one array for which an embed is proposed outright. Arrays grow, and each change
// of one row rebuilds the whole document.
const manyChildren = 200

// sqlName quotes a name where SQL, or a rule's table, would misread it.
func sqlName(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return schema.Quote(name)
}

func tableLine(table *schema.Table) string {
	return "table: " + scalar(literal(sqlName(table.Name.Table))) + "\n"
}

func shapeOf(table *schema.Table) string {
	text := tableLine(table)
	var secrets []string
	for _, column := range table.Columns {
		if config.LooksSecret(column.Name) {
			secrets = append(secrets, word(column.Name))
		}
	}
	if len(secrets) > 0 {
		text += "exclude: [" + strings.Join(secrets, ", ") + "]  # these look like secrets\n"
	}
	if at := table.Find("deleted_at"); at >= 0 && table.Columns[at].Nullable {
		text += "# where: deleted_at IS NULL  # leaves out soft-deleted rows\n"
	}
	return text
}

// An embedding gathers the entries of one table.
type embedding struct {
	*writer
	root    *schema.Table
	taken   []string // names of fields, and of tables that a join would confuse them with
	entries string
	active  bool
}

func (w *writer) embedsOf(ctx context.Context, root *schema.Table) (string, error) {
	e := &embedding{writer: w, root: root, taken: append(root.ColumnNames(), root.Name.Table)}
	for _, key := range w.relations.from[root] {
		e.addParent(root.Name.Table, key)
	}
	for _, child := range w.tables {
		for i, key := range w.relations.from[child] {
			if key.Parent != root.Name {
				continue
			}
			if err := e.addChildren(ctx, child, i); err != nil {
				return "", err
			}
		}
	}
	return e.section(), nil
}

// section gives the key embed with its entries. If all of them are comments, so is the key.
func (e *embedding) section() string {
	switch {
	case e.entries == "":
		return ""
	case !e.active:
		return "# embed:\n" + indent(e.entries)
	}
	return "embed:\n" + indent(e.entries)
}

var idSuffix = regexp.MustCompile(`(?:(?i:_id|_fk|_code|_key)|Id|ID)$`)

func nameAfter(key relation) string {
	if len(key.Columns) > 1 {
		return key.Parent.Table
	}
	return idSuffix.ReplaceAllString(key.Columns[0], "")
}

// claim gives the first of the names that is free, or makes one of the last.
func (e *embedding) claim(names ...string) (name string) {
	for i := 0; name == "" || schema.HasName(e.taken, name); i++ {
		if name = names[min(i, len(names)-1)]; i >= len(names) {
			name = fmt.Sprint(name, "_", i-len(names)+2)
		}
		name = strings.ReplaceAll(name, ".", "_")
	}
	e.taken = append(e.taken, name)
	return name
}

// An entry is one proposed embed.
type entry struct {
	name  string
	table *schema.Table
	keys  []relation // that its join follows
	// lines are the keys that follow its table, as YAML.
	lines string
	// tooMany is the size of the largest array, if that is why the entry only counts its rows.
	tooMany int
}

// addParent embeds the row that a relation of e.root refers to. The join calls e.root by rootName.
func (e *embedding) addParent(rootName string, key relation) {
	if parent := e.find(key.Parent); parent != nil {
		name := e.claim(nameAfter(key), parent.Name.Table)
		e.add(entry{name: name, table: parent, keys: []relation{key}, lines: joinLine(joinOf(name, key.ParentColumns, rootName, key.Columns))})
	}
}

// addChildren embeds the rows that refer to e.root by one of a table's relations, or the rows behind them if they are links.
func (e *embedding) addChildren(ctx context.Context, child *schema.Table, position int) error {
	keys, root := e.relations.from[child], e.root.Name.Table
	key := keys[position]
	most, err := e.MostChildren(ctx, child.Name, key.ForeignKey)
	if err != nil {
		return err
	}
	proposed, suffix, kind := entry{table: child, keys: []relation{key}}, "", "many: true\n"
	if most > manyChildren {
		proposed.tooMany, suffix, kind = most, "_count", "aggregate: COUNT(*)\n"
	} else if child.IsUnique(key.Columns) {
		kind = ""
	}
	if e.relations.isLink(child) {
		onward, link := keys[1-position], child.Name.Table
		far := e.find(onward.Parent)
		if far == nil {
			return nil
		}
		e.taken = append(e.taken, link)
		name := e.claim(far.Name.Table+suffix, link+"_"+nameAfter(onward)+suffix)
		join := joinOf(link, key.Columns, root, key.ParentColumns) + " AND " + joinOf(name, onward.ParentColumns, link, onward.Columns)
		proposed.name, proposed.table, proposed.keys = name, far, keys
		proposed.lines = "through: " + scalar(literal(link)) + "\n" + joinLine(join) + kind
		e.add(proposed)
		return nil
	}
	name := child.Name.Table
	if child == e.root {
		name = "children"
	}
	proposed.name = e.claim(name+suffix, name+"_by_"+nameAfter(key)+suffix)
	proposed.lines = joinLine(joinOf(proposed.name, key.Columns, root, key.ParentColumns)) + kind
	// A link with data of its own, such as an order's line, keeps its rows, and each gets the row behind it.
	if proposed.tooMany == 0 && e.relations.isPairing(child) {
		inner := &embedding{writer: e.writer, root: child, taken: append(child.ColumnNames(), child.Name.Table, proposed.name)}
		inner.addParent(proposed.name, keys[1-position])
		proposed.lines += inner.section()
	}
	e.add(proposed)
	return nil
}

func (e *embedding) add(proposed entry) {
	shape, leftOut := shapeOf(proposed.table), ""
	if proposed.tooMany > 0 {
		shape = tableLine(proposed.table)
		leftOut = fmt.Sprintf("Left out: one document would hold %d or more of these. This would count them:", proposed.tooMany)
	}
	columns, remark := proposed.table.Key(), ""
	for _, key := range proposed.keys {
		columns = slices.Concat(columns, key.Columns, key.ParentColumns)
		if key.guessed {
			remark = "  # a guess from the columns' names, since no foreign key confirms it"
		}
	}
	switch {
	case len(proposed.table.Key()) == 0:
		leftOut = "Left out: its table has no primary key."
	case slices.ContainsFunc(columns, config.LooksSecret):
		leftOut = "Left out: a key of it looks like a secret."
	}
	text := word(proposed.name) + ":" + remark + "\n" + indent(shape+proposed.lines)
	if leftOut != "" {
		text = commented(leftOut, text)
	}
	e.entries, e.active = e.entries+text, e.active || leftOut == ""
}

func joinLine(join string) string { return "join: " + scalar(join) + "\n" }

func joinOf(table string, columns []string, other string, otherColumns []string) string {
	terms := make([]string, len(columns))
	for i := range columns {
		terms[i] = fmt.Sprintf("%s.%s = %s.%s", sqlName(table), sqlName(columns[i]), sqlName(other), sqlName(otherColumns[i]))
	}
	return literal(strings.Join(terms, " AND "))
}
