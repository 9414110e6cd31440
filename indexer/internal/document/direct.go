package document

import (
	"slices"
	"strings"

	"tailrace/internal/schema"
)

// This file has the direct join, which reads an embed without its parent's table. The parent's query selects the joined
// column too, and the embed's query looks for those values. So MySQL reads no parent twice, and reads a row that many
// documents share only once for each batch.
//
// Tailrace then matches the values itself. That is certain to agree with MySQL only for integers, so every other join is
// left to MySQL.

// A directJoin is an embed that is read by the values of one of its parent's columns.
type directJoin struct {
	child *node
	// upper reads the parent's column. lower reads the column that equals it, in the link table or the embedded one.
	upper, lower schema.Part
}

// findDirectJoins lists the embeds of a reader's table that can be joined directly.
func (b *Bound) findDirectJoins(parent *node, table *schema.Table) (joins []directJoin) {
	for _, n := range parent.shownChildren() {
		up := n.join.up
		if len(b.readers[n]) == 0 || len(up.upper) != 1 || len(n.join.filters[parentSide]) > 0 {
			continue
		}
		lowerAlias, lowerTable := n.alias, b.readers[n][0].table
		if n.through != nil {
			lowerAlias, lowerTable = n.aliasOf(throughSide), b.links[n]
		}
		if isInteger(table, up.upper[0]) && isInteger(lowerTable, up.lower[0]) {
			joins = append(joins, directJoin{n, columnPart(parent.alias, table, up.upper[0]), columnPart(lowerAlias, lowerTable, up.lower[0])})
		}
	}
	return joins
}

func isInteger(table *schema.Table, column string) bool {
	at := table.Find(column)
	return at >= 0 && table.Columns[at].Kind == schema.Integer
}

func columnPart(alias string, table *schema.Table, column string) schema.Part {
	return keyPart(alias, table.Name, []schema.Column{table.Columns[table.Find(column)]})
}

// directJoinOf gives the position of an embed among a reader's direct joins, or -1.
func (r *reader) directJoinOf(child *node) int {
	return slices.IndexFunc(r.directJoins, func(j directJoin) bool { return j.child == child })
}

// query gives all of the embed's query but the parts for its own rows. Its order starts with the joined column, so that
// the index on that column usually has the rows in order already.
func (j *directJoin) query(r *reader, link *schema.Table) schema.Query {
	n, down := j.child, j.child.join.down
	query := schema.Query{From: r.from + " AS " + schema.Quote(n.alias), Parts: []schema.Part{j.lower}}
	filters, key := n.join.filters[childSide], schema.QualifyAll(n.alias, r.table.Key())
	if n.through != nil {
		query.From = n.through.SQL() + " AS " + schema.Quote(j.lower.Alias) + n.belowLinkSQL(r.from)
		filters = n.join.filters[throughSide]
		if slices.Equal(down.lower, r.table.Key()) && len(key) == 1 && isInteger(link, down.upper[0]) && isInteger(r.table, down.lower[0]) {
			key = schema.QualifyAll(j.lower.Alias, down.upper)
		}
	}
	query.Where = strings.Join(filters, " AND ")
	query.Order = strings.Join(slices.Compact(append(schema.QualifyAll(j.lower.Alias, n.join.up.lower), key...)), ",")
	return query
}

// readDirectly embeds the rows of a parent reader's direct join, and gives them by their joined value.
func (w *batch) readDirectly(n *node, parentReader, r *reader, position int, parents map[string][]*row) (map[string][]*row, error) {
	at := parentReader.directJoinOf(n)
	values := make([]string, 0, len(parents))
	for _, same := range parents {
		if value := same[0].joined[at]; value != nil {
			values = append(values, string(value))
		}
	}
	slices.Sort(values)
	byValue, err := w.readEntry(n, r, w.queryOf(n, parentReader, r), slices.Compact(values))
	for _, same := range parents {
		for _, holder := range same {
			holder.children[position] = byValue[string(holder.joined[at])]
		}
	}
	return byValue, err
}
