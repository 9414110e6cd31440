package sqlplan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/config"
)

// findRoot gives the table that the id's result columns come from, and their names in that table.
func (m *model) findRoot(id []string) (root *item, key []string, err error) {
	top := m.top.branches[0]
	names := resultNames(m.top, nil)
	if len(id) == 0 {
		return nil, nil, errors.New("it needs an id: list the result columns that hold a unique key of one table, as in id: [id]")
	}
	for _, name := range id {
		at := slices.IndexFunc(names, func(own string) bool { return sameName(own, name) })
		if at < 0 {
			return nil, nil, fmt.Errorf("the id %q is not among its result columns%s", name, config.Nearest(name, names))
		}
		f, err := m.followID(top, top.outputs[at])
		if err != nil {
			return nil, nil, err
		}
		if root != nil && root != f.item {
			return nil, nil, fmt.Errorf("the id has columns of both %s and %s: use a unique key of the one table that has a row for each document",
				root.table.Name, f.item.table.Name)
		}
		root, key = f.item, append(key, f.name())
	}
	if !root.table.IsUnique(key) {
		return nil, nil, notUnique(root, key)
	}
	return root, key, nil
}

func notUnique(root *item, key []string) error {
	fix := "select from the table whose key that is, and join this one to it"
	if own := root.table.Key(); len(own) > 0 {
		fix = fmt.Sprintf("use its key (%s) as the id; or %s", strings.Join(own, ", "), fix)
	}
	return fmt.Errorf("the id (%s) is not a unique key of %s: %s", strings.Join(key, ", "), root.table.Name, fix)
}

// followID follows one column of the id down to its table. It removes each ORDER BY on the way, which documents do not need.
func (m *model) followID(b *block, id output) (field, error) {
	f, isField := m.fieldOf(id.expr)
	if !isField {
		return f, fmt.Errorf("the id %s is computed, so no row could be found by it: select a table's key as it is, and list each of its columns under id", show(id.expr))
	}
	if err := b.separates(f); err != nil {
		return f, err
	}
	b.node.OrderBy = nil
	if f.item.optional {
		return f, fmt.Errorf("the id comes from %s, which an outer join may leave NULL: start the FROM clause with that table, or use an inner join",
			f.item.written.Name.String())
	}
	if f.item.table != nil {
		return f, nil
	}
	exprs, traced := f.definitions()
	switch {
	case f.item.query != nil && len(f.item.query.branches) > 1:
		return f, errors.New("the id comes from a UNION, which has no one root table: select the id from a table, and join the UNION to it")
	case !traced:
		return f, fmt.Errorf("the id comes from %s, which is not a table: select the id from a table", f.item.written.Name.String())
	}
	return m.followID(f.item.query.branches[0], output{expr: exprs[0]})
}
