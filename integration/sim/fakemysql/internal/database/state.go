// Package database holds the tables of the in-memory MySQL, and runs SQL on them. It knows nothing of connections,
// time or the binlog's format.
//
// A State is never changed. A write makes a new one that shares all it can with the old, so to keep a State is to
// hold a snapshot.
package database

import (
	"slices"
	"strings"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// A State is the whole database at one moment.
type State struct {
	Name   string
	tables []*Table // in order of name
	lastID uint64
}

// A Table is a definition with its rows, which are in order of the primary key.
type Table struct {
	*Definition
	Rows []Row
}

// A Definition is what DDL says of a table.
type Definition struct {
	// ID names the table in the binlog. Each DDL on the table gives it a new one.
	ID      uint64
	Name    string
	Columns []*Column
	// storage is the ID at the last DDL other than RENAME.
	storage     uint64
	indexes     []index // the primary key comes first
	foreignKeys []foreignKey
	// catalog keeps the table's rows in each view of information_schema, from when they are first read.
	catalog sync.Map
}

// A Column keeps its address through ALTER and RENAME, which is how keys refer to it.
type Column struct {
	Name string
	Type
	NotNull      bool
	defaultValue any
}

type index struct {
	name    string
	columns []*Column
	unique  bool
	// implicit is set for an index that was made only because a foreign key needs one.
	implicit bool
}

const primaryName = "PRIMARY"

type foreignKey struct {
	name               string
	columns            []*Column
	parent             string
	parentColumns      []*Column
	onDelete, onUpdate action
}

// An action is what a foreign key does to the children of a changed row, as SQL spells it. The default is empty.
type action string

const (
	cascade action = "CASCADE"
	setNull action = "SET NULL"
)

// Table returns a table, or MySQL's error for one that does not exist.
func (s State) Table(name string) (*Table, error) {
	table := s.find(name)
	if table == nil {
		return nil, mysql.NewDefaultError(mysql.ER_NO_SUCH_TABLE, s.Name, name)
	}
	return table, nil
}

func (s State) find(name string) *Table {
	for _, table := range s.tables {
		if table.Name == name {
			return table
		}
	}
	return nil
}

// with adds a table, or replaces the one of that name.
func (s State) with(table *Table) State {
	s = s.without(table.Name)
	at, _ := slices.BinarySearchFunc(s.tables, table.Name, func(t *Table, name string) int { return strings.Compare(t.Name, name) })
	s.tables = slices.Insert(s.tables, at, table)
	return s
}

func (s State) without(name string) State {
	s.tables = slices.DeleteFunc(slices.Clone(s.tables), func(t *Table) bool { return t.Name == name })
	return s
}

// AsOf returns the rows that a table had in a snapshot. As in InnoDB, that fails if the table has since been created,
// altered or truncated.
func (t *Table) AsOf(snapshot State) (*Table, error) {
	for _, old := range snapshot.tables {
		if old.storage == t.storage {
			return &Table{t.Definition, old.Rows}, nil
		}
	}
	return nil, mysql.NewDefaultError(mysql.ER_TABLE_DEF_CHANGED)
}

// reshaped fits the rows to another definition. A new column takes its default, or zero if it needs a value.
func (t *Table) reshaped(to *Definition) *Table {
	if slices.Equal(t.Columns, to.Columns) {
		return &Table{to, t.Rows}
	}
	rows := make([]Row, len(t.Rows))
	for i, old := range t.Rows {
		rows[i] = make(Row, len(to.Columns))
		for at, column := range to.Columns {
			switch from := slices.Index(t.Columns, column); {
			case from >= 0:
				rows[i][at] = old[from]
			case column.defaultValue == nil && column.NotNull:
				rows[i][at] = column.zero()
			default:
				rows[i][at] = column.defaultValue
			}
		}
	}
	return &Table{to, rows}
}

// PrimaryKey returns the positions of the primary key's columns.
func (d *Definition) PrimaryKey() []int { return d.positions(d.indexes[0].columns) }

func (d *Definition) positions(columns []*Column) []int {
	positions := make([]int, len(columns))
	for i, column := range columns {
		positions[i] = slices.Index(d.Columns, column)
	}
	return positions
}

// position returns -1 for a column that the table lacks.
func (d *Definition) position(name string) int {
	return slices.IndexFunc(d.Columns, func(c *Column) bool { return strings.EqualFold(c.Name, name) })
}

// A reference is a foreign key with the name of the table that has it.
type reference struct {
	child string
	foreignKey
}

// referencesTo lists the foreign keys whose parent is this table, in order of name, as InnoDB follows them.
func (s State) referencesTo(parent string) (references []reference) {
	for _, table := range s.tables {
		for _, key := range table.foreignKeys {
			if key.parent == parent {
				references = append(references, reference{table.Name, key})
			}
		}
	}
	slices.SortFunc(references, func(a, b reference) int { return strings.Compare(a.name, b.name) })
	return references
}
