package document

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

var (
	duplicateColumn = regexp.MustCompile(`ERROR 1060 `)
	// isPassing matches the refusals that say nothing about the statement: a kill, or a time limit.
	isPassing = regexp.MustCompile(`ERROR (1053|1317|1927|1969|3024) `)
)

// A statement is one compiled SELECT of an entry.
type statement struct {
	// query has no keys and no limit yet. Its result has the key of the row above, and the row's own if rows below need it.
	// After the fields' values comes memberColumn or shownColumn, if it has either.
	query  schema.Query
	values []value
	// references read the parent references of all rows that the statement depends on, by the key of the row above.
	references []references
}

// A value is one result column that is a field.
type value struct {
	field     string
	column    schema.Column
	unordered bool
}

// hasRowsBelow reports whether further statements are run for an entry's rows.
func (n *node) hasRowsBelow() bool { return len(n.shownChildren()) > 0 || n.embed.Ancestors != "" }

// compileStatement compiles an entry's SELECT, or the one for its ancestors, and adds what it depends on to the graph.
func (c *compiler) compileStatement(ctx context.Context, n *node, table *schema.Table, parent *tableUse, ancestors bool) (made *statement, use tableUse, err error) {
	s := &entrySelect{compiler: c, n: n, table: table}
	var text selectText
	switch {
	case ancestors:
		text, err = s.ancestor()
	case parent == nil:
		text, err = s.rootRows()
	default:
		text, err = s.child(parent.table)
	}
	if err != nil {
		return nil, use, err
	}
	plan, err := c.plan(ctx, n, text.sql, text.keys)
	if err != nil {
		return nil, use, err
	}
	own, err := c.ownDependencies(n, table, plan, text, parent == nil)
	if err != nil {
		return nil, use, err
	}
	columns, err := c.columns(ctx, n, plan)
	if err == nil {
		err = s.findVectors(ctx, text.fields, columns)
	}
	if err != nil {
		return nil, use, err
	}
	var pattern schema.Name // set if the keys above start with their table's name
	if isBelowRoot := parent == nil || n.parent == c.root() && !ancestors; isBelowRoot && c.IsolatesTenants() {
		pattern = c.patterns[0]
	} else if isBelowRoot && len(c.Rule.ID) == 0 {
		pattern = c.root().table
	}
	made = newStatement(plan, text, columns, pattern, n.hasRowsBelow())
	made.references = c.referencesOf(plan, pattern, parent == nil)
	use = tableUse{table: table, dependencies: c.graph.add(plan.Dependencies, own, parent, ancestors)}
	if len(text.rows) > 0 {
		use.filter = plan.Output(text.rows[0]).Filter
	}
	return made, use, nil
}

// findVectors corrects the type of each computed field that gives a VECTOR. MySQL calls it a BLOB once it has passed
// through a derived table that is materialized.
func (s *entrySelect) findVectors(ctx context.Context, fields []string, columns []schema.Column) error {
	for i, field := range fields {
		at := slices.IndexFunc(columns, func(column schema.Column) bool { return column.Name == fmt.Sprint(valueColumn, i) })
		number := s.n.fieldNumber(field)
		if at < 0 || number < 0 || columns[at].Kind != schema.Binary || isQuery(s.table) || len(s.ownKey()) == 0 {
			continue
		}
		kind, err := s.kindAlone(ctx, s.n.embed.Fields[number].SQL)
		if err != nil {
			return err
		}
		if kind == schema.Vector {
			columns[at].Kind, columns[at].Type = kind, string(kind)
		}
	}
	return nil
}

// kindAlone gives the kind of an expression over the entry's table, with no derived table around it. It is empty if
// the expression cannot be asked about in that form.
func (s *entrySelect) kindAlone(ctx context.Context, expression string) (schema.Kind, error) {
	sql := fmt.Sprintf("SELECT (%s) AS %s, %s FROM %s", expression, fieldColumn(0), quoteAll(s.ownKey()), s.table.Name.SQL())
	plan, err := s.plan(ctx, s.n, sql, s.ownKey())
	if isMisfit(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	columns, err := columnsOf(ctx, s.db, plan.Query.With("FALSE"), tablesOf(plan.Dependencies)...)
	if errors.Is(err, schema.ErrRefused) && !isPassing.MatchString(err.Error()) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return columns[0].Kind, nil
}

// ownDependencies gives the numbers that the entry's own table has in a plan. It also describes the columns that they
// show by the rule's words, so that the description holds when the table gains or loses a column.
func (c *compiler) ownDependencies(n *node, table *schema.Table, plan *sqlplan.Plan, text selectText, isRoot bool) (own []int, err error) {
	if isRoot {
		own = []int{0}
	} else if len(text.rows) > 0 {
		own = plan.Output(text.rows[0]).Dependencies
	}
	if isQuery(table) {
		return own, nil
	}
	isJoined := func(d schema.Dependency) bool { return d.Table == table.Name && !d.Unlinked }
	if !isRoot && !slices.ContainsFunc(plan.Dependencies[1:], isJoined) {
		return nil, n.embed.Origin.Errorf("join", "", "the join of %q: %w", n.embed.Name, errUnjoined)
	}
	for _, number := range own {
		d, e := &plan.Dependencies[number], &n.embed
		if len(e.Columns) == 0 && !n.isValue() {
			d.Columns = slices.DeleteFunc(slices.Clone(d.Columns), n.shows)
			d.AllColumns, d.Except = true, e.Exclude
		} else {
			d.Columns = union(union(slices.Concat(e.Columns, e.Optional), n.listed()), d.Columns)
		}
	}
	return own, nil
}

func newStatement(plan *sqlplan.Plan, text selectText, columns []schema.Column, pattern schema.Name, withOwnKey bool) *statement {
	typed := func(name string) schema.Column {
		output := plan.Output(name)
		column := columns[slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == name })]
		if output.Column != nil {
			column = *output.Column
		} else if output.JSON && column.Kind != schema.JSON {
			column = schema.Column{Kind: schema.JSON, Type: "longtext", Charset: "utf8mb4"}
		}
		column.Name, column.Generated = name, ""
		return column
	}
	// The key columns of the result stand in for the table that they come from.
	part := func(name schema.Name, key []string) schema.Part {
		var columns []schema.Column
		for _, column := range key {
			columns = append(columns, typed(column))
		}
		return keyPart(resultAlias, name, columns)
	}
	s, first := new(statement), part(plan.Root.Name, text.keys)
	first.Pattern = pattern
	for i, field := range text.fields {
		name := fmt.Sprint(valueColumn, i)
		s.values = append(s.values, value{field: field, column: typed(name), unordered: plan.Output(name).Unordered})
		first.Values = append(first.Values, s.values[i].column)
	}
	for _, name := range []string{memberColumn, shownColumn} {
		if plan.Output(name) != nil {
			first.Values = append(first.Values, typed(name))
		}
	}
	var order []string
	for _, term := range text.order {
		order = append(order, schema.Qualify(resultAlias, term.SQL)+map[bool]string{true: " DESC"}[term.Descending])
	}
	s.query = schema.Query{Template: &plan.Query, Parts: []schema.Part{first}, Order: strings.Join(order, ",")}
	if withOwnKey && len(text.rows) > 0 {
		s.query.Parts = append(s.query.Parts, part(schema.Name{}, text.rows))
	}
	return s
}

// keyPart reads only these columns, as a key.
func keyPart(alias string, name schema.Name, columns []schema.Column) schema.Part {
	table := &schema.Table{Name: name, Columns: columns}
	for i := range columns {
		columns[i].Nullable, columns[i].Generated = false, ""
	}
	table.Indexes = []schema.Index{{Columns: table.ColumnNames(), Unique: true}}
	return schema.Part{Alias: alias, Table: table}
}
