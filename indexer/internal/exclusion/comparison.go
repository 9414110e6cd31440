package exclusion

import (
	"slices"

	"tailrace/internal/schema"
)

// A comparison is one table at two looks.
type comparison struct {
	Rule
	withheld  []string
	displaced []Column
	before    Group
	after     []Column
}

// judge gives the new columns that may hold hidden data, and the excluded columns that still have no successor.
func (c comparison) judge() (suspects, vacant []string) {
	appeared := without(c.after, c.before.Columns)
	goneHidden, goneShown := c.gone()
	missing := slices.Concat(c.before.Vacant, namesOf(goneHidden))
	// If the rule also excludes a new column, as in exclude: [cost, unit_cost], that column is taken for the renamed
	// one.
	foreseen, _ := split(appeared, c.excludes)
	if len(foreseen) >= len(missing) {
		return nil, nil
	}
	_, candidates := split(appeared, c.hides)
	candidates = slices.DeleteFunc(candidates, func(column Column) bool { return slices.Contains(c.displaced, column) })
	if len(c.before.Vacant) == 0 && c.renamedInPlace(goneHidden, appeared) {
		candidates = slices.DeleteFunc(candidates, func(column Column) bool { return isUnrelated(column, goneHidden, goneShown) })
		return namesOf(candidates), nil
	}
	if len(candidates) > 0 {
		return namesOf(candidates), nil
	}
	// A migration may drop a column now and add its successor later. That is not awaited for a column that only looked
	// like a secret, or that the rule expects to go.
	for _, name := range missing {
		if c.excludes(name) && !schema.HasName(c.Optional, name) && !schema.HasName(namesOf(c.after), name) {
			vacant = append(vacant, name)
		}
	}
	return nil, vacant
}

func (c comparison) gone() (hidden, shown []Column) {
	return split(without(c.before.Columns, c.after), c.hides)
}

func (c comparison) excludes(column string) bool {
	return schema.HasName(c.Exclude, column) || schema.HasName(c.withheld, column)
}

func (c comparison) hides(column string) bool {
	return c.excludes(column) || c.IsSecret != nil && c.IsSecret(column)
}

// renamedInPlace reports whether each of the columns has given way to a new one at its position and of its type.
func (c comparison) renamedInPlace(gone, appeared []Column) bool {
	for _, column := range gone {
		at := slices.Index(c.before.Columns, column)
		if at >= len(c.after) || c.after[at].Type != column.Type || !slices.Contains(appeared, c.after[at]) {
			return false
		}
	}
	return true
}

// isUnrelated reports whether a new column's type sets it apart from the hidden columns that were renamed in place:
// it is of another kind, or it has the very type of a shown column that went with them.
func isUnrelated(column Column, goneHidden, goneShown []Column) bool {
	sameType := func(other Column) bool { return other.Type == column.Type }
	sameKind := func(other Column) bool { return other.Kind == column.Kind }
	return !slices.ContainsFunc(goneHidden, sameType) && (!slices.ContainsFunc(goneHidden, sameKind) || slices.ContainsFunc(goneShown, sameType))
}

func without(columns, others []Column) []Column {
	names := namesOf(others)
	_, rest := split(columns, func(name string) bool { return schema.HasName(names, name) })
	return rest
}

func split(columns []Column, test func(name string) bool) (passed, failed []Column) {
	for _, column := range columns {
		if test(column.Name) {
			passed = append(passed, column)
		} else {
			failed = append(failed, column)
		}
	}
	return passed, failed
}
