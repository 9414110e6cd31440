// Package randomsql makes random schemas, rules and writes from a seed, and says what each rule's index must hold.
//
// The expected documents come from running the rule's own SQL on the server. No code is shared with the product.
package randomsql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// dice makes every random choice, so that one seed repeats a run.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// A column is part of a key or of a reference.
type column struct {
	name, sqlType string
	isText        bool
}

// Every table has these columns beside its key and its references. The words in s differ by more than their case,
// because the server may return either of two equal words from MIN, DISTINCT or GROUP BY.
var valueColumns = []string{"n", "s", "price", "day"}

const valueDefinitions = "n INT, s VARCHAR(12), price DECIMAL(6,2), day DATE"

type table struct {
	name       string
	own        []column // the columns of the key that belong to no reference
	key        []column // empty for a link table without a key
	references []*reference
	isLink     bool
	size       int // the writes keep about this many rows in it
}

func (t *table) columnNames() []string {
	all := names(t.own)
	for _, ref := range t.references {
		all = append(all, names(ref.columns)...)
	}
	return append(all, valueColumns...)
}

func names(columns []column) []string {
	var all []string
	for _, c := range columns {
		all = append(all, c.name)
	}
	return all
}

// qualified lists columns as alias.name.
func qualified(alias string, columns []string) string {
	return alias + "." + strings.Join(columns, ", "+alias+".")
}

// A style is how a reference holds its parent's key.
type style string

const (
	equal    style = "equal columns"
	collated style = "COLLATE"
	cast     style = "CAST"
	list     style = "FIND_IN_SET"
	jsonList style = "MEMBER OF"
)

// A reference leads from a row of the child table to rows of the parent table.
type reference struct {
	child, parent *table
	columns       []column
	style         style
	nullable      bool
	actions       string // the ON DELETE and ON UPDATE of its foreign key; empty if it has none
	isIndexed     bool
}

// A Schema is a set of tables that refer to each other, and the views that rules have asked for.
type Schema struct {
	dice
	isMariaDB bool
	isMySQL57 bool
	collation string
	tables    []*table
	viewCount int
}

// NewSchema returns a random schema, with only the types and the SQL that the server has.
func NewSchema(random *rand.Rand, isMariaDB, isMySQL57 bool) *Schema {
	s := &Schema{dice: dice{random}, isMariaDB: isMariaDB, isMySQL57: isMySQL57}
	s.collation = pick(s.dice, "utf8mb4_general_ci", "utf8mb4_unicode_ci")
	foreignKeys := pick(s.dice, 0, 60, 60, 90, 100)
	for range 4 + s.IntN(2) {
		s.addEntity(foreignKeys)
	}
	entities := slices.Clone(s.tables)
	for range 1 + s.IntN(2) {
		s.addLink(pick(s.dice, entities...), pick(s.dice, entities...), foreignKeys)
	}
	return s
}

func (s *Schema) addEntity(foreignKeys int) {
	// A few tables are large enough for one document to depend on dozens of their rows.
	t := &table{name: fmt.Sprint("t", len(s.tables)), size: pick(s.dice, 6, 8, 10, 12, 14, 45)}
	id, code := column{"id", "INT", false}, column{"code", "VARCHAR(8) COLLATE " + s.collation, true}
	t.own = pick(s.dice, []column{id}, []column{id}, []column{id}, []column{code}, []column{code}, []column{id, code})
	t.key = t.own
	if len(s.tables) > 0 {
		owner := pick(s.dice, s.tables...)
		if len(owner.key) < 3 && s.chance(25) {
			// The key holds the owner's key, so a cascade can change it, and go on to the next table.
			t.own = []column{id}
			t.key = slices.Concat(s.addReference(t, owner, equal, false, foreignKeys).columns, t.own)
		} else {
			s.addReference(t, owner, equal, s.chance(80), foreignKeys)
		}
		for range pick(s.dice, 0, 1, 1, 2, 2) {
			parent := pick(s.dice, s.tables...)
			s.addReference(t, parent, s.styleFor(parent), true, foreignKeys)
		}
	}
	if s.chance(45) {
		s.addReference(t, t, equal, true, foreignKeys)
	}
	s.tables = append(s.tables, t)
}

func (s *Schema) addLink(left, right *table, foreignKeys int) {
	t := &table{name: fmt.Sprint("link", len(s.tables)), isLink: true, size: pick(s.dice, 12, 18, 40)}
	hasKey := s.chance(50)
	for _, parent := range []*table{left, right} {
		ref := s.addReference(t, parent, equal, !hasKey && s.chance(50), foreignKeys)
		if hasKey {
			t.key = append(t.key, ref.columns...)
		}
	}
	s.tables = append(s.tables, t)
}

func (s *Schema) styleFor(parent *table) style {
	switch {
	case len(parent.key) > 1:
		return equal
	case parent.key[0].isText:
		return pick(s.dice, equal, collated)
	case s.isMariaDB || s.isMySQL57:
		return pick(s.dice, equal, cast, list)
	}
	return pick(s.dice, equal, cast, cast, list, jsonList)
}

func (s *Schema) addReference(child, parent *table, how style, nullable bool, foreignKeys int) *reference {
	ref := &reference{child: child, parent: parent, style: how, nullable: nullable, isIndexed: how != jsonList && s.chance(75)}
	for _, c := range parent.key {
		c.name = fmt.Sprintf("r%d_%s", len(child.references), c.name)
		switch how {
		case collated:
			c.sqlType = "VARCHAR(8) COLLATE " + pick(s.dice, "utf8mb4_bin", "utf8mb4_unicode_520_ci")
		case cast, list:
			c.sqlType = "VARCHAR(40)"
		case jsonList:
			c.sqlType = "JSON"
		}
		ref.columns = append(ref.columns, c)
	}
	if how == equal && s.chance(foreignKeys) {
		actions := []string{"CASCADE", "CASCADE", "CASCADE", "RESTRICT"}
		if nullable {
			actions = append(actions, "SET NULL", "SET NULL", "SET NULL")
		}
		ref.actions = "ON DELETE " + pick(s.dice, actions...) + " ON UPDATE " + pick(s.dice, actions...)
	}
	child.references = append(child.references, ref)
	return ref
}

// Definitions returns the statements that create the tables.
func (s *Schema) Definitions() []string {
	var statements []string
	for _, t := range s.tables {
		var columns, keys []string
		for _, c := range t.own {
			columns = append(columns, c.name+" "+c.sqlType+" NOT NULL")
		}
		if len(t.key) > 0 {
			keys = append(keys, "PRIMARY KEY ("+strings.Join(names(t.key), ", ")+")")
		}
		for _, ref := range t.references {
			columns, keys = append(columns, ref.columnDefinitions()...), append(keys, ref.keyDefinitions()...)
		}
		parts := slices.Concat(columns, []string{valueDefinitions}, keys)
		statements = append(statements, "CREATE TABLE "+t.name+" ("+strings.Join(parts, ", ")+")")
	}
	return statements
}

func (r *reference) columnDefinitions() []string {
	var definitions []string
	for _, c := range r.columns {
		definition := c.name + " " + c.sqlType
		if !r.nullable {
			definition += " NOT NULL"
		}
		definitions = append(definitions, definition)
	}
	return definitions
}

func (r *reference) keyDefinitions() []string {
	columns := strings.Join(names(r.columns), ", ")
	switch {
	case r.actions != "":
		return []string{fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (%s) %s", columns, r.parent.name, strings.Join(names(r.parent.key), ", "), r.actions)}
	case r.isIndexed:
		return []string{"KEY (" + columns + ")"}
	}
	return nil
}

// An edge is a reference, followed from the child up to the parent, or from the parent down to the child.
type edge struct {
	*reference
	isUp bool
}

func (e edge) target() *table {
	if e.isUp {
		return e.parent
	}
	return e.child
}

func (e edge) isToOne() bool { return e.isUp && e.style != list && e.style != jsonList }

// edges lists the edges that start at a table and pass a test.
func (s *Schema) edges(from *table, accepts func(edge) bool) []edge {
	var all []edge
	for _, t := range s.tables {
		for _, ref := range t.references {
			if ref.child == from {
				all = append(all, edge{ref, true})
			}
			if ref.parent == from {
				all = append(all, edge{ref, false})
			}
		}
	}
	return slices.DeleteFunc(all, func(e edge) bool { return !accepts(e) })
}

func anyEdge(edge) bool { return true }

// isDownByEquality accepts the edges whose rows can be grouped or partitioned by the join's columns.
func isDownByEquality(e edge) bool { return !e.isUp && e.style == equal }
