package document

import (
	"errors"
	"fmt"
	"slices"

	"tailrace/internal/config"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// This file says which table a column belongs to, in the parts of a compiled entry that may use several tables.

// errOnlyInResult is a column of the root's sql or view that the root table does not have.
var errOnlyInResult = errors.New("the column is not one of the root table's")

// join spells the entry's join. parentAlias stands for the parent's table, or with inResult for its sql or view.
func (s *entrySelect) join(parentAlias string, inResult bool) (string, error) {
	n := s.n
	sql, err := sqlplan.SpellCondition(n.embed.Join, func(database, table, column string) (string, error) {
		if table == "" {
			return "", fmt.Errorf("write the column %q with its table, as in table.%[1]s", column)
		}
		overQuery := n.parent == s.root() && s.result != nil
		which, err := n.sideOf(database, table)
		// Below a query, the root table may be named too. If it is also the embedded table, that name is left for it once
		// the entry's own name stands for the child.
		if overQuery && s.result.NamesRoot(table) && (err != nil || which == childSide && n.mentions(n.embed.Name) && table != n.embed.Name && !n.mentions(n.parent.embed.Name)) {
			which, err = parentSide, nil
		}
		switch {
		case err != nil:
			return "", err
		case which == childSide:
			return s.column(column), nil
		case which == throughSide:
			return schema.Qualify(n.aliasOf(throughSide), column), nil
		case overQuery:
			column, err = s.rootColumn(column, table == n.parent.embed.Name || table == n.parent.table.Table, inResult)
		}
		return schema.Qualify(parentAlias, column), err
	})
	if err != nil {
		return "", n.embed.Origin.Errorf("join", "", "the join of %q: %w", n.embed.Name, err)
	}
	return "(" + sql + ")", nil
}

// rootColumn translates between the columns of the root's result and those of the root table. mayBeResult says that the
// join wrote the name of the index or the view in front of it, and inResult which kind of name is wanted.
func (s *entrySelect) rootColumn(name string, mayBeResult, inResult bool) (string, error) {
	fromRoot := func(o sqlplan.Output) bool { return slices.Contains(o.Dependencies, 0) }
	if output := s.result.Output(name); output != nil && mayBeResult {
		switch {
		case inResult:
			return name, nil
		case fromRoot(*output):
			return output.Column.Name, nil
		}
		return "", errOnlyInResult
	}
	if !inResult {
		return name, nil
	}
	at := slices.IndexFunc(s.result.Outputs, func(o sqlplan.Output) bool { return fromRoot(o) && schema.HasName([]string{o.Column.Name}, name) })
	if at < 0 {
		return "", fmt.Errorf("it needs the column %q of %s: add that to the result, and exclude it if it should be no field", name, s.result.Root.Name)
	}
	return s.result.Outputs[at].Name, nil
}

// spellOwn spells a column in order, aggregate or key: a computed field, a column of the entry's table, or one of the link table.
func (s *entrySelect) spellOwn(_, table, column string) (string, error) {
	n, known := s.n, s.table.ColumnNames()
	var link *schema.Table
	if n.through != nil {
		link = s.found[*n.through][0]
		known = append(known, link.ColumnNames()...)
	}
	isOwn := table == "" || table == n.embed.Name || table == n.table.Table
	isLink := link != nil && (table == "" || table == n.through.Table)
	switch {
	case !isOwn && !isLink:
		return "", fmt.Errorf("it can only use the entry's own table and its link table, and %q is neither", table)
	case isOwn && n.fieldNumber(column) >= 0:
		return schema.Qualify(n.alias, fieldColumn(n.fieldNumber(column))), nil
	case isOwn && s.table.Find(column) >= 0:
		return s.column(column), nil
	case isLink && link.Find(column) >= 0:
		return schema.Qualify(n.aliasOf(throughSide), column), nil
	case n.isOptional(column):
		return "NULL", nil
	}
	for from, to := range n.embed.Rename {
		if isOwn && to == column && s.table.Find(from) >= 0 {
			return s.column(from), nil
		}
	}
	return "", fmt.Errorf("the table %s has no column %q%s", s.table.Name, column, config.Nearest(column, known))
}
