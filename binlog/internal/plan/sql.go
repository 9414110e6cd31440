package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// qualify returns the columns as SQL, each behind the alias.
func qualify(alias string, table *schema.Table, columns []int) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = schema.Quote(alias) + "." + schema.Quote(table.Columns[column].Name)
	}
	return names
}

// Alias is what queries call the plan's table.
func (p *Plan) Alias() string { return cmp.Or(p.Spec.Alias, "t") }

// ColumnsSQL returns the names of these columns as a query spells them.
func (p *Plan) ColumnsSQL(columns []int) []string { return qualify(p.Alias(), p.Table, columns) }

// Locate gives the condition that finds these keys' rows, or "" if none of them can be in this table.
// The key's columns are compared with names, which a join may have made equal to them.
func (p *Plan) Locate(names []string, keys []string) string {
	return p.Codecs.anyOf(names, p.Key, p.Tuples(keys), false)
}

// LocateWithoutConstants is Locate, written so that the server does not take the table for a constant when there is one
// key. In that plan MariaDB gives MAX and MIN of an outer-joined view's expression a value where they should be NULL.
// MySQL 5.7 fails in it if a join compares a date with text that Latin-1 cannot hold.
func (p *Plan) LocateWithoutConstants(names []string, keys []string) string {
	return p.Codecs.anyOf(names, p.Key, p.Tuples(keys), true)
}

// Tuples takes apart those of the keys that can be in this table.
func (p *Plan) Tuples(keys []string) (tuples [][]string) {
	for _, key := range keys {
		if rest, ok := strings.CutPrefix(key, string(p.keyPrefix)); !ok {
			continue
		} else if p.keyPrefix == nil {
			if parts := change.Split(key, len(p.Key)); parts != nil {
				tuples = append(tuples, parts)
			}
		} else if parts := change.Split(":"+rest, 1+len(p.Key)); parts != nil {
			tuples = append(tuples, parts[1:])
		}
	}
	return tuples
}

// ChildrenOf returns the condition for the rows that refer to any of these parents through a foreign key, or "".
func (p *Plan) ChildrenOf(key *ForeignKey, parents []string) string {
	var tuples [][]string
	for _, ref := range parents {
		if parts := change.Split(ref, 1+len(key.Columns)); parts != nil && parts[0] == key.Prefix {
			tuples = append(tuples, parts[1:])
		}
	}
	return p.Codecs.anyOf(p.ColumnsSQL(key.Columns), key.Columns, tuples, false)
}

// anyOf compares names with each tuple of key texts, leaving out those that cannot be values of the columns. withNull
// also lists NULL for the last column, which matches no row.
func (c Codecs) anyOf(names []string, columns []int, tuples [][]string, withNull bool) string {
	choices := make([]string, 0, len(tuples))
	var terms []string
	for _, tuple := range tuples {
		terms = terms[:0]
		for i, text := range tuple {
			if literal, err := c[columns[i]].Literal(text); err == nil && len(columns) == 1 {
				terms = append(terms, literal)
			} else if err == nil && withNull && i == len(columns)-1 {
				terms = append(terms, names[i]+" IN ("+literal+",NULL)")
			} else if err == nil {
				terms = append(terms, names[i]+"="+literal)
			}
		}
		if len(terms) == len(columns) {
			choices = append(choices, strings.Join(terms, " AND "))
		}
	}
	if len(choices) == 0 {
		return ""
	} else if withNull && len(columns) == 1 {
		choices = append(choices, "NULL")
	}
	switch {
	case len(columns) == 1 && c[columns[0]].IsInteger():
		return anyInteger(names[0], choices)
	case len(columns) == 1:
		return names[0] + " IN (" + strings.Join(choices, ",") + ")"
	}
	return "(" + strings.Join(choices, " OR ") + ")"
}

// DescribeOrder describes the key by which pages are read. A copy stores this text with its cursor, and starts over
// if the text has changed.
func (p *Plan) DescribeOrder() string {
	var order strings.Builder
	for _, position := range p.Order {
		column := &p.Table.Columns[position]
		fmt.Fprintf(&order, "%s %s %s,", column.Name, column.Type, column.Collation)
		if p.Descends(position) {
			order.WriteString("DESC,")
		}
	}
	return order.String()
}

// Descends reports whether pages are read from the high to the low values of a column of Order. That is needed only for a
// key that mixes directions, since MySQL can read a whole index backwards.
func (p *Plan) Descends(position int) bool {
	index := p.Table.KeyIndex()
	return len(index.Descending) < len(index.Columns) && slices.Contains(index.Descending, p.Table.Columns[position].Name)
}
