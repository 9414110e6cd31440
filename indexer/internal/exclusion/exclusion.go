// Package exclusion keeps excluded data out of an index when the column that holds it gets another name.
//
// A rule that excludes columns shows all the others, so a renamed column would be published. The definitions that
// Tailrace reads do not say which column became which, and after a table swap nothing does. So a History records the
// columns that a table had. When a hidden one is gone, each new column that may have taken its place is withheld.
// A column that the History has not seen yet stays out too, which covers the rows that arrive before the next look.
package exclusion

import (
	"slices"

	"tailrace/internal/schema"
)

// A Rule says which columns are hidden by their names.
type Rule struct {
	Exclude []string
	// Optional are columns that the rule expects to go.
	Optional []string
	// IsSecret is nil unless the rule hides what looks like a secret.
	IsSecret func(column string) bool
}

// A History is what is known of a table, or of the tables of a pattern. It is stored, and never changed in place.
type History struct {
	Groups   []Group  `json:"groups,omitempty"`
	Withheld []string `json:"withheld,omitempty"`
	// Displaced are shown columns that went as others were withheld. If that migration is undone, they are shown again.
	Displaced []Column `json:"displaced,omitempty"`
}

// A Group is tables that had the same columns at the last look.
type Group struct {
	Tables  []string `json:"tables"`
	Columns []Column `json:"columns"`
	// Vacant lists the excluded columns that are gone, until a column appears in their place.
	Vacant []string `json:"vacant,omitempty"`
}

// A Column has what helps to recognize it under another name.
type Column struct {
	Name string      `json:"name"`
	Kind schema.Kind `json:"kind"`
	Type string      `json:"type"`
}

// Allows reports whether a column that the rule does not hide may be shown.
func (h History) Allows(column string) bool {
	return h.has(column) && !schema.HasName(h.Withheld, column)
}

// Withholding lists the withheld columns that exist.
func (h History) Withholding() []string {
	return slices.DeleteFunc(slices.Clone(h.Withheld), func(column string) bool { return !h.has(column) })
}

func (h History) has(column string) bool {
	return slices.ContainsFunc(h.Groups, func(g Group) bool { return schema.HasName(namesOf(g.Columns), column) })
}

// Observe gives the history after a look at the tables. The first look withholds nothing. A table that is missing may
// be in the middle of a swap, so a look that finds none changes nothing.
func (h History) Observe(rule Rule, tables []*schema.Table) History {
	if len(tables) == 0 {
		return h
	}
	next := History{Withheld: slices.Clone(h.Withheld), Displaced: slices.Clone(h.Displaced)}
	for _, table := range tables {
		now := Group{Tables: []string{table.Name.Table}}
		for _, column := range table.Columns {
			now.Columns = append(now.Columns, Column{column.Name, column.Kind, column.Type})
		}
		if len(h.Groups) > 0 {
			// A pattern's new table is compared with one of the others.
			at := slices.IndexFunc(h.Groups, func(g Group) bool { return slices.Contains(g.Tables, table.Name.Table) })
			c := comparison{rule, h.Withheld, h.Displaced, h.Groups[max(at, 0)], now.Columns}
			var suspects []string
			suspects, now.Vacant = c.judge()
			if len(suspects) > 0 {
				_, goneShown := c.gone()
				next.Withheld, next.Displaced = append(next.Withheld, suspects...), append(without(next.Displaced, goneShown), goneShown...)
			}
		}
		next.add(now)
	}
	slices.Sort(next.Withheld)
	next.Withheld = slices.Compact(next.Withheld)
	return next
}

func (h *History) add(table Group) {
	for i := range h.Groups {
		if g := &h.Groups[i]; slices.Equal(g.Columns, table.Columns) && slices.Equal(g.Vacant, table.Vacant) {
			g.Tables = append(g.Tables, table.Tables...)
			return
		}
	}
	h.Groups = append(h.Groups, table)
}

func namesOf(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}
