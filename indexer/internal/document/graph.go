package document

import (
	"slices"

	"tailrace/internal/schema"
)

// A dependencyGraph joins the dependencies of a rule's statements into one list, whose first is the root table.
type dependencyGraph []schema.Dependency

// add takes the dependencies of one statement, which start with the table of the parent entry, or with the root table if
// parent is nil. It gives the numbers that those in own have got. With repeats, the statement also runs for its own rows,
// as that for ancestors does.
func (g *dependencyGraph) add(dependencies []schema.Dependency, own []int, parent *tableUse, repeats bool) (added []int) {
	var via []int
	var filter string
	numbers := make([]int, len(dependencies))
	if parent == nil {
		*g = dependencyGraph{dependencies[0]}
	} else {
		numbers[0] = parent.dependencies[0]
		for _, number := range parent.dependencies {
			(*g)[number] = merge((*g)[number], schema.Dependency{Columns: dependencies[0].Columns})
		}
		if numbers[0] > 0 {
			via, filter = slices.Clone(parent.dependencies), parent.filter
		}
	}
	if repeats { // nothing is merged then, so the numbers are known
		filter = ""
		for _, number := range own {
			via = append(via, len(*g)+number-1)
		}
	}
	for i, d := range dependencies[1:] {
		if parent != nil { // an embed cannot create a document. If it is required, the root's statement has it too
			d.Suppresses, d.Decides = false, nil
		}
		if !d.Unlinked {
			d.Upper, d.Via, d.ViaFilter = numbers[d.Upper], via, filter
		}
		at := slices.IndexFunc((*g)[1:], func(other schema.Dependency) bool { return routeOf(other) == routeOf(d) }) + 1
		if at == 0 || repeats {
			at, *g = len(*g), append(*g, d)
		} else {
			(*g)[at] = merge((*g)[at], d)
		}
		numbers[i+1] = at
	}
	for _, number := range own {
		added = append(added, numbers[number])
		if repeats { // each of these rows is also read as the statement's first table, to find the next one
			(*g)[numbers[number]] = merge((*g)[numbers[number]], schema.Dependency{Columns: dependencies[0].Columns})
		}
	}
	return added
}

// routeOf tells dependencies apart that need different lookups. Ten joins of one key-value table need just one.
func routeOf(d schema.Dependency) string {
	return Fingerprint(d.Table, d.Key, d.Upper, d.UpperKey, d.Via) + d.Joins + d.Predicate + d.ViaFilter
}

func merge(a, b schema.Dependency) schema.Dependency {
	a.Except = slices.DeleteFunc(union(a.Except, b.Except), func(column string) bool {
		return a.AllColumns && !schema.HasName(a.Except, column) || b.AllColumns && !schema.HasName(b.Except, column)
	})
	a.Columns, a.Decides = union(a.Columns, b.Columns), union(a.Decides, b.Decides)
	a.AllColumns, a.Suppresses = a.AllColumns || b.AllColumns, a.Suppresses || b.Suppresses
	return a
}

// union gives a new list with each name of both once.
func union(names, others []string) (all []string) {
	for _, name := range slices.Concat(names, others) {
		if !schema.HasName(all, name) {
			all = append(all, name)
		}
	}
	return all
}
