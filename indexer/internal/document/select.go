package document

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/config"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// This file writes the SELECT that an entry of a compiled rule is shorthand for.

// The names of a statement's result columns start with these.
const (
	keyColumn    = "tailrace_key_"   // of the row above; for the root, of its own
	rowColumn    = "tailrace_row_"   // the entry's own key
	valueColumn  = "tailrace_value_" // a field
	orderColumn  = "tailrace_order_"
	memberColumn = "tailrace_member" // the column that key names
	shownColumn  = "tailrace_shown"  // 1 for an ancestor that has its required embeds
	resultAlias  = "tailrace_result"
)

// An entrySelect collects the parts of one entry's SELECT.
type entrySelect struct {
	*compiler
	n     *node
	table *schema.Table
	// needed lists the table's columns that the parts so far use.
	needed []string
}

// A selectText is an entry's SELECT, with what its result columns are for.
type selectText struct {
	sql        string
	keys, rows []string // result columns
	fields     []string // the name of each value's field
	order      []sqlplan.OrderTerm
}

func numbered(prefix string, exprs []string) (selected, names []string) {
	for i, expr := range exprs {
		names = append(names, fmt.Sprint(prefix, i))
		selected = append(selected, expr+" AS "+names[i])
	}
	return selected, names
}

// source gives an entry's table as it stands in a FROM clause, under the name by which where and fields know it.
func (c *compiler) source(n *node, table *schema.Table) (string, error) {
	if table.Name != queryResult {
		return table.Name.SQL(), nil
	}
	sql, err := sqlplan.Normalize(c.Rule.SQL)
	if err != nil {
		return "", c.refuse(n, err)
	}
	return "(" + sql + ") AS " + schema.Quote(c.Rule.Name), nil
}

func (s *entrySelect) column(name string) string {
	if !schema.HasName(s.needed, name) {
		s.needed = append(s.needed, name)
	}
	return schema.Qualify(s.n.alias, name)
}

func (s *entrySelect) columnList(names []string) (columns []string) {
	for _, name := range names {
		columns = append(columns, s.column(name))
	}
	return columns
}

// values gives the expression and the name of each field.
func (s *entrySelect) values() (exprs, names []string) {
	for _, column := range s.n.shownOf(s.table) {
		exprs, names = append(exprs, s.column(column.Name)), append(names, s.n.fieldName(column.Name))
	}
	for i, field := range s.n.embed.Fields {
		if !s.n.isValue() || s.n.embed.Value == field.Name {
			exprs, names = append(exprs, schema.Qualify(s.n.alias, fieldColumn(i))), append(names, field.Name)
		}
	}
	return exprs, names
}

// rows gives the entry's table with its fields, its where and its required embeds. It comes after the other parts, since
// it selects the columns that they need. In a derived table, the rule's SQL sees only its own table.
//
// For ancestors it gives every row, because the chain goes on past one that lacks a required embed. That one is marked.
func (s *entrySelect) rows(ancestors bool) (string, error) {
	n := s.n
	source, err := s.source(n, s.table)
	if err != nil {
		return "", err
	}
	var conditions []string
	if n.embed.Where != "" && !ancestors {
		conditions = append(conditions, "("+n.embed.Where+")")
	}
	for _, child := range n.requiredChildren() {
		exists, err := s.exists(child)
		if err != nil {
			return "", err
		}
		conditions = append(conditions, exists)
	}
	if len(conditions)+len(n.embed.Fields) == 0 && s.table.Name != queryResult {
		return source + " AS " + schema.Quote(n.alias), nil
	}
	selected := []string{"1 AS tailrace_one"}
	if len(s.needed) > 0 {
		selected = []string{quoteAll(s.needed)}
	}
	for i, field := range n.embed.Fields {
		selected = append(selected, "("+field.SQL+") AS "+fieldColumn(i))
	}
	where := ""
	switch all := strings.Join(conditions, " AND "); {
	case all != "" && ancestors:
		selected = append(selected, "("+all+") AS "+shownColumn)
	case all != "":
		where = " WHERE " + all
	}
	return "(SELECT " + strings.Join(selected, ", ") + " FROM " + source + where + ") AS " + schema.Quote(n.alias), nil
}

func (n *node) requiredChildren() []*node {
	return slices.DeleteFunc(slices.Clone(n.children), func(child *node) bool { return !child.embed.Required })
}

// exists gives the condition that a required embed has a row.
func (s *entrySelect) exists(child *node) (string, error) {
	alias := s.table.Name.Table
	if s.table.Name == queryResult {
		alias = s.Rule.Name
	}
	inner := &entrySelect{compiler: s.compiler, n: child, table: s.found[child.table][0]}
	join, err := inner.join(alias, true)
	if err != nil {
		return "", err
	}
	from, err := inner.from()
	return "EXISTS (SELECT 1 FROM " + from + " WHERE " + join + ")", err
}

// from gives the link table, if there is one, and the entry's rows.
func (s *entrySelect) from() (string, error) {
	rows, err := s.rows(false)
	if s.n.through != nil {
		rows = s.n.through.SQL() + " AS " + schema.Quote(s.n.aliasOf(throughSide)) + ", " + rows
	}
	return rows, err
}

// ownKey gives the columns that name one of the entry's rows.
func (s *entrySelect) ownKey() []string {
	if s.n.parent == nil && len(s.Rule.ID) > 0 {
		return s.Rule.ID
	}
	return s.table.Key()
}

func (s *entrySelect) rootRows() (text selectText, err error) {
	keys, names := numbered(keyColumn, s.columnList(s.ownKey()))
	exprs, fields := s.values()
	values, _ := numbered(valueColumn, exprs)
	rows, err := s.rows(false)
	return selectText{sql: "SELECT " + strings.Join(append(keys, values...), ", ") + " FROM " + rows, keys: names, fields: fields}, err
}

// child gives the SELECT of an embed. Below the root's sql or view, it joins to the root table if that has all that the
// join needs, so that the root's query does not run again.
func (s *entrySelect) child(parent *schema.Table) (text selectText, err error) {
	n, above := s.n, &entrySelect{compiler: s.compiler, n: s.n.parent, table: parent}
	source, key := parent.Name.SQL(), above.ownKey()
	join, err := s.join(n.parent.alias, false)
	switch {
	case errors.Is(err, errOnlyInResult):
		if source, err = s.source(n.parent, parent); err != nil {
			return text, err
		}
		source = "(SELECT * FROM " + source + ")"
		join, err = s.join(n.parent.alias, true)
	case isQuery(parent):
		source, key = s.result.Root.Name.SQL(), s.result.Dependencies[0].Key
	}
	if err != nil {
		return text, err
	}
	parentKey := schema.QualifyAll(n.parent.alias, key)
	source += " AS " + schema.Quote(n.parent.alias)
	var selected []string
	selected, text.keys = numbered(keyColumn, parentKey)
	member := ""
	if n.embed.Key != "" {
		if member, err = s.spellOwn("", "", n.embed.Key); err != nil {
			return text, n.embed.Origin.Errorf("key", "", "the key of %q: %w", n.embed.Name, err)
		}
		selected = append(selected, member+" AS "+memberColumn)
	}
	if n.embed.Aggregate != "" {
		return s.aggregate(text, selected, source, join, append(parentKey, member))
	}
	listed, err := s.listRows(&text)
	if err != nil {
		return text, err
	}
	from, err := s.from()
	text.sql = "SELECT " + strings.Join(append(selected, listed...), ", ") + " FROM " + source + ", " + from + " WHERE " + join
	return text, err
}

// listRows gives the result columns for a row's key, its values and its order.
func (s *entrySelect) listRows(text *selectText) (selected []string, err error) {
	selected, text.rows = numbered(rowColumn, s.columnList(s.table.Key()))
	exprs, fields := s.values()
	values, valueNames := numbered(valueColumn, exprs)
	selected, text.fields = append(selected, values...), fields
	if s.n.embed.Order != "" {
		if text.order, err = sqlplan.SpellOrder(s.n.embed.Order, s.spellOwn); err != nil {
			return nil, s.n.embed.Origin.Errorf("order", "", "the order of %q: %w", s.n.embed.Name, err)
		}
	}
	for i := range text.order {
		name := fmt.Sprint(orderColumn, i)
		selected, text.order[i].SQL = append(selected, text.order[i].SQL+" AS "+name), name
	}
	ties := text.rows
	if len(ties) == 0 {
		ties = valueNames
	}
	for _, name := range ties {
		text.order = append(text.order, sqlplan.OrderTerm{SQL: name})
	}
	return selected, nil
}

// aggregate completes the SELECT of an entry that gives one value. groups ends with the key's column, or with "".
func (s *entrySelect) aggregate(text selectText, selected []string, parent, join string, groups []string) (selectText, error) {
	value, err := sqlplan.SpellAggregate(s.n.embed.Aggregate, s.spellOwn)
	if err != nil {
		return text, s.n.embed.Origin.Errorf("aggregate", "", "the aggregate of %q: %w", s.n.embed.Name, err)
	}
	from, err := s.from()
	text.fields, text.sql = []string{s.n.embed.Name}, "SELECT "+strings.Join(selected, ", ")
	if member := groups[len(groups)-1]; member != "" { // members differ by their bytes, whatever the column's collation
		text.sql += fmt.Sprintf(", %s AS %s0 FROM %s, %s WHERE %s GROUP BY %s, CAST(%s AS BINARY)", value, valueColumn, parent, from, join, strings.Join(groups, ", "), member)
	} else { // a subquery also gives the value for no rows
		text.sql += fmt.Sprintf(", (SELECT %s FROM %s WHERE %s) AS %s0 FROM %s", value, from, join, valueColumn, parent)
	}
	return text, err
}

// ancestor gives the SELECT for the parents of the entry's rows in their tree.
func (s *entrySelect) ancestor() (text selectText, err error) {
	const below = "tailrace_below"
	key, err := s.treeKey()
	if err != nil {
		return text, s.n.embed.Origin.Errorf("ancestors", "", "the ancestors of %q: %w", s.n.embed.Name, err)
	}
	s.columnList(key.ParentColumns)
	selected, keys := numbered(keyColumn, schema.QualifyAll(below, s.table.Key()))
	rows, rowNames := numbered(rowColumn, s.columnList(s.table.Key()))
	exprs, fields := s.values()
	values, _ := numbered(valueColumn, exprs)
	if len(s.n.requiredChildren()) > 0 {
		values = append(values, schema.Qualify(s.n.alias, shownColumn))
	}
	from, err := s.rows(true)
	sql := fmt.Sprintf("SELECT %s FROM %s AS %s, %s WHERE %s",
		strings.Join(slices.Concat(selected, rows, values), ", "), s.table.Name.SQL(), below, from, written(below, key, s.n.alias))
	return selectText{sql: sql, keys: keys, rows: rowNames, fields: fields}, err
}

// treeKey gives the table's foreign key to itself that has the column which ancestors names. Without one, that column
// refers to the first unique column of its own kind, which is usually the primary key.
func (s *entrySelect) treeKey() (schema.ForeignKey, error) {
	table, column := s.table, s.n.embed.Ancestors
	for _, key := range keysTo(table, table) {
		if schema.HasName(key.Columns, column) && table.IsUnique(key.ParentColumns) {
			return key, nil
		}
	}
	own := table.Find(column)
	if own < 0 {
		return schema.ForeignKey{}, fmt.Errorf("the table %s has no column %q%s", table.Name, column, config.Nearest(column, table.ColumnNames()))
	}
	for _, index := range table.Indexes {
		if !index.Unique || len(index.Columns) != 1 {
			continue
		}
		if other := table.Find(index.Columns[0]); other >= 0 && other != own && table.Columns[other].Kind == table.Columns[own].Kind {
			return schema.ForeignKey{Columns: []string{column}, ParentColumns: index.Columns}, nil
		}
	}
	return schema.ForeignKey{}, fmt.Errorf("%s has no unique column of the same type as %q: add a foreign key from it to the parent row", table.Name, column)
}
