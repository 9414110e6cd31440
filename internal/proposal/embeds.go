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

// isLink reports whether a table holds two foreign keys and nothing else worth searching.
func isLink(table *schema.Table) bool {
	if len(table.ForeignKeys) != 2 {
		return false
	}
	keyed := slices.Concat(table.ForeignKeys[0].Columns, table.ForeignKeys[1].Columns, []string{"created_at", "updated_at", "position", "sort_order"})
	return !slices.ContainsFunc(table.Columns, func(column schema.Column) bool {
		surrogate := slices.Equal(table.Key(), []string{column.Name})
		return !surrogate && !schema.HasName(keyed, column.Name)
	})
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
	for _, key := range root.ForeignKeys {
		if parent := w.find(key.Parent); parent != nil {
			name := e.claim(nameAfter(key), parent.Name.Table)
			e.add(name, parent, "join: "+scalar(joinOf(name, key.ParentColumns, root.Name.Table, key.Columns))+"\n", "", key)
		}
	}
	for _, child := range w.tables {
		for i, key := range child.ForeignKeys {
			if key.Parent != root.Name {
				continue
			}
			if err := e.addChildren(ctx, child, i); err != nil {
				return "", err
			}
		}
	}
	switch {
	case e.entries == "":
		return "", nil
	case !e.active:
		return "# embed:\n" + indent(e.entries), nil
	}
	return "embed:\n" + indent(e.entries), nil
}

var idSuffix = regexp.MustCompile(`(?:(?i:_id|_fk|_code|_key)|Id|ID)$`)

func nameAfter(key schema.ForeignKey) string {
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

func (e *embedding) addChildren(ctx context.Context, child *schema.Table, position int) error {
	key, root := child.ForeignKeys[position], e.root.Name.Table
	most, err := e.MostChildren(ctx, child.Name, key)
	if err != nil {
		return err
	}
	leftOut := ""
	if most > manyChildren {
		leftOut = fmt.Sprintf("Left out: one document would hold %d or more of these.", most)
	}
	many := "many: true\n"
	if slices.ContainsFunc(child.Indexes, func(index schema.Index) bool { return index.Unique && slices.Equal(index.Columns, key.Columns) }) {
		many = ""
	}
	if !isLink(child) {
		name := child.Name.Table
		if child == e.root {
			name = "children"
		}
		name = e.claim(name, name+"_by_"+nameAfter(key))
		e.add(name, child, "join: "+scalar(joinOf(name, key.Columns, root, key.ParentColumns))+"\n"+many, leftOut, key)
		return nil
	}
	onward, link := child.ForeignKeys[1-position], child.Name.Table
	if far := e.find(onward.Parent); far != nil {
		e.taken = append(e.taken, link)
		name := e.claim(far.Name.Table, link+"_"+nameAfter(onward))
		join := joinOf(link, key.Columns, root, key.ParentColumns) + " AND " + joinOf(name, onward.ParentColumns, link, onward.Columns)
		e.add(name, far, "through: "+scalar(literal(link))+"\njoin: "+scalar(join)+"\n"+many, leftOut, key)
	}
	return nil
}

func (e *embedding) add(name string, table *schema.Table, lines, leftOut string, key schema.ForeignKey) {
	entry := word(name) + ":\n" + indent(shapeOf(table)+lines)
	switch {
	case len(table.Key()) == 0:
		leftOut = "Left out: its table has no primary key."
	case slices.ContainsFunc(slices.Concat(table.Key(), key.Columns, key.ParentColumns), config.LooksSecret):
		leftOut = "Left out: a key of it looks like a secret."
	}
	if leftOut != "" {
		entry = commented(leftOut, entry)
	}
	e.entries, e.active = e.entries+entry, e.active || leftOut == ""
}

func joinOf(table string, columns []string, other string, otherColumns []string) string {
	terms := make([]string, len(columns))
	for i := range columns {
		terms[i] = fmt.Sprintf("%s.%s = %s.%s", sqlName(table), sqlName(columns[i]), sqlName(other), sqlName(otherColumns[i]))
	}
	return literal(strings.Join(terms, " AND "))
}
