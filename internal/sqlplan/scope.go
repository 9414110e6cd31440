package sqlplan

import (
	"fmt"
	"slices"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// A scope is the names that one part of a query can use.
type scope struct {
	items []*item
	// fields are what a * gives, in order. A column that USING joins is there once.
	fields []field
	// results are the result columns that may be used by name. With resultsFirst they hide the tables' columns.
	results      []output
	resultsFirst bool
	outer        *scope
}

func (s *scope) findItem(name sqlparser.TableName) *item {
	// Whether the case of a table's name matters depends on the server, so an exact match only comes first.
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, sameName} {
		at := slices.IndexFunc(s.items, func(it *item) bool {
			inDatabase := name.Qualifier.IsEmpty() || it.written.Qualifier.IsEmpty() || equal(it.written.Qualifier.String(), name.Qualifier.String())
			return inDatabase && equal(it.written.Name.String(), name.Name.String())
		})
		if at >= 0 {
			return s.items[at]
		}
	}
	return nil
}

func (s *scope) findField(name string) (field, bool) {
	if at := slices.IndexFunc(s.fields, func(f field) bool { return sameName(f.name(), name) }); at >= 0 {
		return s.fields[at], true
	}
	return field{}, false
}

// bindColumn looks for a column as MySQL does, from the innermost scope outwards. Each table in which it looks counts
// as using that name. So if a table gains such a column later, which changes the query's meaning, that is noticed.
func (b *binder) bindColumn(column *sqlparser.ColName, names *scope) {
	name := column.Name.String()
	var searched []*item
	for s := names; s != nil; s = s.outer {
		f, found := field{}, false
		if column.Qualifier.IsEmpty() {
			searched = append(searched, s.items...)
			f, found = s.findField(name)
		} else if it := s.findItem(column.Qualifier); it != nil {
			searched = append(searched, it)
			f, found = it.find(name)
		}
		for _, it := range searched {
			it.used = addName(it.used, name)
		}
		result := slices.IndexFunc(s.results, func(o output) bool { return sameName(o.name, name) })
		switch {
		case result >= 0 && column.Qualifier.IsEmpty() && (!found || s.resultsFirst):
			b.aliases[column] = s.results[result].expr
			return
		case found:
			b.fields[column] = f
			if !column.Qualifier.IsEmpty() {
				column.Qualifier = sqlparser.NewTableName(f.item.alias)
			}
			return
		}
	}
	if schema.HasName(b.optional, name) {
		b.absent[column] = true
		return
	}
	b.fail(unknownColumn(column, searched))
}

// An UnknownColumnError is a column that none of the tables in its scope has.
type UnknownColumnError struct {
	Column string
	// Tables are those that it was looked for in. Hint names a column that is spelled nearly the same.
	Tables []string
	Hint   string
}

func (e *UnknownColumnError) Error() string {
	if len(e.Tables) == 1 {
		return fmt.Sprintf("the table %s has no column %q%s", e.Tables[0], e.Column, e.Hint)
	}
	return fmt.Sprintf("none of the tables %v has a column %q%s", e.Tables, e.Column, e.Hint)
}

func unknownColumn(column *sqlparser.ColName, searched []*item) error {
	if len(searched) == 0 {
		return fmt.Errorf("%s: no table of that name can be used at that place in the query", show(column))
	}
	e := &UnknownColumnError{Column: column.Name.String()}
	var known []string
	for _, it := range searched {
		known = append(known, it.names...)
		if it.table != nil {
			e.Tables = addName(e.Tables, it.table.Name.String())
		} else {
			e.Tables = addName(e.Tables, it.written.Name.String())
		}
	}
	e.Hint = config.Nearest(e.Column, known)
	return e
}
