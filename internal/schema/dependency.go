package schema

import (
	"fmt"
	"slices"
	"strings"
)

// A Dependency is one way in which the rows of one table reach the documents of a rule. It is stored with the rule.
//
// A rule has a list of them, whose first is the root table. Each of the others is joined to an earlier one, its upper
// table, unless it is Unlinked. A table that a query uses twice, or joins by an OR, has several.
type Dependency struct {
	Table Name `json:"table"`
	// Columns are names that the rule may read from the table. With AllColumns, it also reads all others but Except.
	Columns    []string `json:"columns,omitempty"`
	AllColumns bool     `json:"all_columns,omitempty"`
	Except     []string `json:"except,omitempty"`
	// Decides lists the columns that can create a document by becoming NULL.
	Decides []string `json:"decides,omitempty"`
	// Where is, for the root table, a condition that each row with a document meets.
	Where string `json:"where,omitempty"`

	// Key lists the columns that the join compares. For the root table, it lists those of the id.
	Key []string `json:"key,omitempty"`
	// Upper is the number of the upper table. The first columns of Key equal its columns in UpperKey.
	Upper    int      `json:"upper,omitempty"`
	UpperKey []string `json:"upper_key,omitempty"`
	// Predicate is the rest of the join, as SQL. It calls the table Alias, and the upper table UpperAlias.
	Predicate  string `json:"predicate,omitempty"`
	Alias      string `json:"alias,omitempty"`
	UpperAlias string `json:"upper_alias,omitempty"`
	// A lookup finds rows of the root table, and Joins is the SQL that leads from there to the upper table. With Via, it
	// finds rows of the dependencies with those numbers instead, which are then looked up in their turn. The ancestors in
	// a tree have their own number among them.
	Via   []int  `json:"via,omitempty"`
	Joins string `json:"joins,omitempty"`
	// ViaFilter is a condition that those of the Via rows meet which are in a document.
	ViaFilter string `json:"via_filter,omitempty"`

	// Unlinked is set if no join leads to the root table, so that a change may affect any document.
	Unlinked bool `json:"unlinked,omitempty"`
	// Suppresses is set if the table's rows can keep a document from existing, as under NOT EXISTS.
	Suppresses bool `json:"suppresses,omitempty"`
}

// Uses reports whether a change of the column can change a document.
func (d *Dependency) Uses(column string) bool {
	return HasName(d.Columns, column) || d.AllColumns && !HasName(d.Except, column)
}

// JoinSQL joins the table to its upper table.
func (d *Dependency) JoinSQL() string {
	var terms []string
	for i, upper := range d.UpperKey {
		terms = append(terms, Qualify(d.Alias, d.Key[i])+" = "+Qualify(d.UpperAlias, upper))
	}
	if d.Predicate != "" {
		terms = append(terms, d.Predicate)
	}
	return fmt.Sprintf(" JOIN %s AS %s ON %s", d.Table.SQL(), Quote(d.Alias), strings.Join(terms, " AND "))
}

// A Join makes some columns of a table equal to UpperColumns of the table above it. It may list more Columns than that.
type Join struct {
	Columns      []string
	Upper        *Table
	UpperColumns []string
}

// IsJoinedBy reports whether the joins that lead upwards from a table make one of its foreign keys equal to the parent's
// key. The cascades of such a foreign key need no attention. They reach only rows that are joined to the changed parent,
// whose own change has the same documents built again.
func (t *Table) IsJoinedBy(key ForeignKey, joins []Join) bool {
	columns := slices.Clone(key.Columns) // as the lower table of each join calls them
	for _, join := range joins {
		upper := join.Upper
		if upper == nil {
			return false
		}
		if key.Parent == upper.Name && upper.IsUnique(key.ParentColumns) && t.SharesLabels(key, upper) && join.compares(columns, key.ParentColumns) {
			return true
		}
		for i, column := range columns {
			at := slices.IndexFunc(join.Columns[:len(join.UpperColumns)], func(own string) bool { return strings.EqualFold(own, column) })
			if at < 0 || !areAlike(t, key.Columns[i], upper, join.UpperColumns[at]) {
				return false
			}
			columns[i] = join.UpperColumns[at]
		}
	}
	return false
}

func (j Join) compares(columns, upperColumns []string) bool {
	for i, column := range columns {
		compared := false
		for at, upperColumn := range j.UpperColumns {
			compared = compared || strings.EqualFold(j.Columns[at], column) && strings.EqualFold(upperColumn, upperColumns[i])
		}
		if !compared {
			return false
		}
	}
	return true
}

// areAlike reports whether two columns that are equal to each other are also equal to the same values of any third.
func areAlike(a *Table, aName string, b *Table, bName string) bool {
	i, j := a.Find(aName), b.Find(bName)
	if i < 0 || j < 0 {
		return false
	}
	first, second := &a.Columns[i], &b.Columns[j]
	return first.Kind == second.Kind && first.Collation == second.Collation && slices.Contains([]Kind{Integer, Text, Binary, UUID}, first.Kind)
}

// A Template is a SELECT with gaps. Each gap is for the condition that the columns in Key hold one of a batch's keys.
type Template struct {
	Pieces []string
	Key    []string // as SQL
}

// With fills the gaps.
func (t *Template) With(condition string) string { return strings.Join(t.Pieces, condition) }

// Qualify gives a column behind its table's alias, as SQL.
func Qualify(alias, column string) string { return Quote(alias) + "." + Quote(column) }

// QualifyAll does that for each column.
func QualifyAll(alias string, columns []string) []string {
	names := slices.Clone(columns)
	for i, column := range columns {
		names[i] = Qualify(alias, column)
	}
	return names
}
