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

// IsJoinedBy reports whether a join of a table to an upper one, which makes columns equal to upperColumns, includes one of
// the table's foreign keys. The cascades of such a key need no attention. They reach only rows that are joined to the
// changed parent, whose own change has the same documents built again.
func (t *Table) IsJoinedBy(key ForeignKey, columns []string, upper *Table, upperColumns []string) bool {
	if upper == nil || key.Parent != upper.Name || !upper.IsUnique(key.ParentColumns) || !t.SharesLabels(key, upper) {
		return false
	}
	for i, column := range key.Columns {
		compared := false
		for at, upperColumn := range upperColumns {
			compared = compared || strings.EqualFold(columns[at], column) && strings.EqualFold(upperColumn, key.ParentColumns[i])
		}
		if !compared {
			return false
		}
	}
	return true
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
