package document

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tailrace/internal/schema"
)

func (n *node) isOptional(column string) bool {
	return schema.HasName(n.embed.Optional, column) || schema.HasName(n.excused, column)
}

func (n *node) withoutOptional(columns []string) []string {
	return slices.DeleteFunc(slices.Clone(columns), n.isOptional)
}

// listed gives the columns under columns and rename that have to exist.
func (n *node) listed() []string {
	return n.withoutOptional(slices.Concat(n.embed.Columns, slices.Sorted(maps.Keys(n.embed.Rename))))
}

// lacksValue reports whether value names a column that has to exist, and that the table lacks.
func (n *node) lacksValue(table *schema.Table) bool {
	e := &n.embed
	computed := n.fieldNumber(e.Value) >= 0
	// If value is what a column is renamed to, then rename names the column.
	renamed := slices.ContainsFunc(slices.Collect(maps.Values(e.Rename)), func(to string) bool { return strings.EqualFold(to, e.Value) })
	return e.Value != "" && !computed && !renamed && !n.isOptional(e.Value) && table.Find(e.Value) < 0
}

// lackedBy gives the columns under columns, rename and value that have to exist, and that the table lacks.
func (n *node) lackedBy(table *schema.Table) []string {
	lacked := slices.DeleteFunc(n.listed(), func(column string) bool { return table.Find(column) >= 0 })
	if n.lacksValue(table) {
		lacked = append(lacked, n.embed.Value)
	}
	return lacked
}

// requireNamed fails unless the tables have the columns that the rule names. Only MySQL can tell those in where and
// fields. Without a column of the id or of a join there is no document to make, so those are never optional.
func (l *Layout) requireNamed(found Definitions) error {
	var missing error
	require := func(tables []*schema.Table, columns []string) {
		for _, table := range tables {
			at := slices.IndexFunc(columns, func(column string) bool { return table.Find(column) < 0 })
			if at >= 0 && missing == nil {
				missing = &schema.MissingColumnError{Table: table.Name, Column: columns[at]}
			}
		}
	}
	require(found[l.root().table], l.Rule.ID)
	for _, n := range l.nodes {
		for _, table := range found[n.table] {
			require([]*schema.Table{table}, n.lackedBy(table))
		}
		if n.parent != nil {
			require(found[n.parent.table], n.join.columns[parentSide])
			require(found[n.table], n.join.columns[childSide])
		}
		if n.through != nil {
			require(found[*n.through], n.join.columns[throughSide])
		}
	}
	return missing
}

// sourceSQL is the table as the entry's where and fields see it: with NULL for each optional column that it lacks.
func (n *node) sourceSQL(table *schema.Table) string {
	var absent []string
	for _, column := range n.embed.Optional {
		if table.Find(column) < 0 && !schema.HasName(absent, column) {
			absent = append(absent, column)
		}
	}
	if len(absent) == 0 {
		return table.Name.SQL()
	}
	selected := quoteAll(table.ColumnNames())
	for _, column := range absent {
		selected += ", NULL AS " + schema.Quote(column)
	}
	return fmt.Sprintf("(SELECT %s FROM %s) AS %s", selected, table.Name.SQL(), schema.Quote(table.Name.Table))
}

// decidesByOptional reports whether the entry's where names an optional column.
func (n *node) decidesByOptional() bool {
	return slices.ContainsFunc(n.decides, func(name string) bool { return schema.HasName(n.embed.Optional, name) })
}

// isOptionalField reports whether a field of the document comes from an optional column.
func (l *Layout) isOptionalField(name string) bool {
	return slices.ContainsFunc(l.nodes, func(n *node) bool {
		return n.parent == l.root() && n.embed.Name == name && len(n.embed.Optional) > 0
	}) || slices.ContainsFunc(l.Rule.Optional, func(column string) bool { return strings.EqualFold(l.root().fieldName(column), name) })
}

// An absentColumnError is MySQL's refusal of an expression, in the words for a rule that is being checked.
type absentColumnError struct {
	schema.MissingColumnError
	hint string
}

func (a *absentColumnError) Error() string {
	return fmt.Sprintf("the table %s has no column %q%s", a.Table, a.Column, a.hint)
}

func (a *absentColumnError) Unwrap() error { return &a.MissingColumnError }

// SchemaMismatch says why the rule can make no documents of these tables, or is empty if it can. An error is a failure to find out.
func (l *Layout) SchemaMismatch(ctx context.Context, db schema.Database, found Definitions) (string, error) {
	if l.patterns != nil {
		return l.tenantsMismatch(ctx, db, found)
	} else if l.compiled {
		return l.compiledMismatch(ctx, db, found)
	}
	bound, err := l.bind(ctx, db, found)
	if err == nil {
		err = bound.tryJoins(ctx, found)
	}
	if missing, ok := errors.AsType[*schema.MissingColumnError](err); ok {
		return missing.Error(), nil
	}
	if errors.Is(err, errIncomparable) {
		return errors.Unwrap(err).Error(), nil
	}
	for _, table := range found[l.Table()] {
		if len(l.Rule.ID) > 0 && !table.IsUnique(l.Rule.ID) {
			return notUnique(ctx, db, table, l.Rule.ID)
		}
	}
	if err != nil {
		return "", err
	}
	return bound.routingMismatch(), nil
}
