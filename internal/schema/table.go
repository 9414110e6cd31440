// Package schema describes MySQL tables, for the reader that decodes their rows and the indexer that maps them.
package schema

import (
	"slices"
	"strings"
)

// A Name is a table's full name.
type Name struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

func (n Name) String() string {
	if n.Database == "" {
		return n.Table
	}
	database, _ := OneDatabase(n.Database)
	return database + "." + n.Table
}

// SQL is the name quoted for a statement.
func (n Name) SQL() string { return Quote(n.Database) + "." + Quote(n.Table) }

// Quote makes any text one SQL identifier.
func Quote(identifier string) string {
	return "`" + strings.ReplaceAll(identifier, "`", "``") + "`"
}

// A Table is a definition as it stood at one moment. It is stored in the queue's state, and never changed once read.
type Table struct {
	Name        Name         `json:"name"`
	Engine      string       `json:"engine,omitempty"`
	View        bool         `json:"view,omitempty"`
	Versioned   bool         `json:"versioned,omitempty"` // MariaDB's WITH SYSTEM VERSIONING
	Columns     []Column     `json:"columns"`             // in table order, invisible and generated ones too
	Indexes     []Index      `json:"indexes,omitempty"`   // the primary key first, then by name
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	// Definition is a view's CREATE VIEW. It is empty if the user lacks the grant SHOW VIEW.
	Definition string `json:"definition,omitempty"`
}

// An Index is a key over plain columns.
type Index struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	Primary bool     `json:"primary,omitempty"`
	Unique  bool     `json:"unique,omitempty"`
	// Descending lists those of its columns that it sorts from high to low.
	Descending []string `json:"descending,omitempty"`
}

// An Action is what a foreign key does to child rows. The binlog has no events for it.
type Action string

// The actions that change child rows. The others (RESTRICT, NO ACTION) are the empty Action.
const (
	Cascade Action = "cascade"
	SetNull Action = "set null"
)

// A ForeignKey ties Columns of its table to ParentColumns of Parent.
type ForeignKey struct {
	Name          string   `json:"name"`
	Columns       []string `json:"columns"`
	Parent        Name     `json:"parent"`
	ParentColumns []string `json:"parent_columns"`
	OnDelete      Action   `json:"on_delete,omitempty"`
	OnUpdate      Action   `json:"on_update,omitempty"`
}

// Find gives the position of a column, or -1. Column names ignore case, as in MySQL.
func (t *Table) Find(column string) int {
	for i := range t.Columns {
		if strings.EqualFold(t.Columns[i].Name, column) {
			return i
		}
	}
	return -1
}

// ColumnNames lists the columns in table order.
func (t *Table) ColumnNames() []string {
	names := make([]string, len(t.Columns))
	for i := range t.Columns {
		names[i] = t.Columns[i].Name
	}
	return names
}

// Key gives the primary key, else the first unique key without nulls, else nothing.
func (t *Table) Key() []string { return t.KeyIndex().Columns }

// KeyIndex gives the index of Key, or the zero value.
func (t *Table) KeyIndex() Index {
	for _, index := range t.Indexes {
		usable := index.Unique
		for _, column := range index.Columns {
			at := t.Find(column)
			usable = usable && at >= 0 && !t.Columns[at].Nullable
		}
		if usable {
			return index
		}
	}
	return Index{}
}

// IsUnique reports whether a unique key keeps two rows from having the same values in all of these columns.
func (t *Table) IsUnique(columns []string) bool {
	return slices.ContainsFunc(t.Indexes, func(index Index) bool {
		return index.Unique && !slices.ContainsFunc(index.Columns, func(column string) bool { return !HasName(columns, column) })
	})
}

// GeneratedFrom gives the generated columns whose values may follow from any of these columns, also through each other.
// It goes by the text of their expressions, so it may give too many.
func (t *Table) GeneratedFrom(columns []string) (generated []string) {
	// An expression can only name the generated columns before its own, so one pass finds them all.
	for _, column := range t.Columns {
		mentioned := func(name string) bool {
			return strings.Contains(strings.ToLower(column.Generated), strings.ToLower(strings.ReplaceAll(name, "`", "``")))
		}
		if column.Generated != "" && slices.ContainsFunc(slices.Concat(columns, generated), mentioned) {
			generated = append(generated, column.Name)
		}
	}
	return generated
}

// SharesLabels reports whether the ENUM and SET columns of a foreign key have the labels of the parent's, as far as both
// have members. It is true for a parent that is not known.
func (t *Table) SharesLabels(key ForeignKey, parent *Table) bool {
	if parent == nil {
		return true
	}
	for i, name := range key.Columns {
		own, other := t.Find(name), parent.Find(key.ParentColumns[i])
		if own < 0 || other < 0 {
			continue
		}
		a, b := t.Columns[own].Labels, parent.Columns[other].Labels
		if common := min(len(a), len(b)); !slices.Equal(a[:common], b[:common]) {
			return false
		}
	}
	return true
}
