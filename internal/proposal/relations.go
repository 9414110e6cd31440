package proposal

import (
	"regexp"
	"slices"

	"tailrace/internal/schema"
)

// A relation is a foreign key, or a guess at one that the table does not declare.
type relation struct {
	schema.ForeignKey
	guessed bool
}

// relations says how the tables of a database refer to each other.
type relations struct {
	from     map[*schema.Table][]relation
	isParent map[schema.Name]bool
}

func findRelations(tables []*schema.Table) relations {
	r, g := relations{from: map[*schema.Table][]relation{}, isParent: map[schema.Name]bool{}}, newGuesser(tables)
	for _, table := range tables {
		if table.View {
			continue
		}
		var declared []string
		for _, key := range table.ForeignKeys {
			r.add(table, relation{ForeignKey: key})
			declared = append(declared, key.Columns...)
		}
		for _, column := range table.Columns {
			if parent := g.parentOf(table, column); parent != nil && !schema.HasName(declared, column.Name) {
				r.add(table, relation{schema.ForeignKey{Columns: []string{column.Name}, Parent: parent.Name, ParentColumns: parent.Key()}, true})
			}
		}
	}
	return r
}

func (r relations) add(child *schema.Table, key relation) {
	r.from[child] = append(r.from[child], key)
	r.isParent[key.Parent] = true
}

// pairColumns gives the columns of a table's relations if it has exactly two, and nil otherwise.
func (r relations) pairColumns(table *schema.Table) []string {
	if keys := r.from[table]; len(keys) == 2 {
		return slices.Concat(keys[0].Columns, keys[1].Columns)
	}
	return nil
}

// isPairing reports whether each row of a table stands for one pair of rows of two tables, whatever else it holds.
func (r relations) isPairing(table *schema.Table) bool {
	pair := r.pairColumns(table)
	return pair != nil && table.IsUnique(pair) && !table.IsUnique(r.from[table][0].Columns) && !table.IsUnique(r.from[table][1].Columns)
}

// bookkeeping matches the loose name of a column that only says when a row was written, or where it comes in a list.
var bookkeeping = regexp.MustCompile(`^((last|date|gmt)?(created?|updated?|modified|added|add|upd)(at|on|date|time|unix)?|position|sort|sortorder)$`)

// isLink reports whether a table holds two relations and nothing else worth searching. A table that others refer to,
// such as the copies of films in stores, holds things of its own.
func (r relations) isLink(table *schema.Table) bool {
	pair := r.pairColumns(table)
	if pair == nil || r.isParent[table.Name] {
		return false
	}
	return !slices.ContainsFunc(table.Columns, func(column schema.Column) bool {
		return !schema.HasName(pair, column.Name) && !isWholeKey(table, column.Name) && !bookkeeping.MatchString(loose(column.Name))
	})
}
