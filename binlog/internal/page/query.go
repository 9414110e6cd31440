package page

import (
	"cmp"
	"fmt"
	"strings"

	"tailrace/binlog/internal/plan"
	"tailrace/internal/schema"
)

// A Query is one short SELECT, in the order of the table's key.
type Query struct {
	Plan   *plan.Plan
	Joins  string
	Filter string
	// Joined lists the other tables that Joins and Filter may name.
	Joined   []schema.Name
	After    []string // literals of the last row that was read
	Limit    int
	KeysOnly bool
	everyRow bool // also those that the rule's where leaves out
	// Backwards reads from the table's end. It cannot be combined with After.
	Backwards bool
}

func (q *Query) filtered() bool { return q.Plan.Filter.SQL != "" && !q.everyRow }

func (q *Query) sql(columns []int) string {
	p := q.Plan
	selected, order := p.ColumnsSQL(columns), p.ColumnsSQL(p.Order)
	for i, column := range columns {
		selected[i] = p.Codecs[column].Select(selected[i])
	}
	var beyond, conditions []string
	for i, column := range p.Order {
		selected = append(selected, p.Codecs[column].SelectCursor(order[i]))
		if q.After != nil { // spelled out, since a comparison of rows is not always read as a range
			var terms []string
			for equal := range i {
				terms = append(terms, order[equal]+"="+q.After[equal])
			}
			next := p.Codecs[column].Beyond(order[i], q.After[i], p.Descends(column))
			beyond = append(beyond, strings.Join(append(terms, next), " AND "))
		}
	}
	if q.filtered() {
		selected = append(selected, p.Filter.SQL)
	}
	for _, condition := range []string{q.Filter, strings.Join(beyond, " OR ")} {
		if condition != "" {
			conditions = append(conditions, "("+condition+")")
		}
	}
	for i, column := range p.Order {
		if q.Backwards != p.Descends(column) {
			order[i] += " DESC"
		}
	}
	return fmt.Sprintf("SELECT %s FROM %s AS %s%s WHERE %s ORDER BY %s LIMIT %d", strings.Join(selected, ","), p.Table.Name.SQL(),
		schema.Quote(p.Alias()), q.Joins, cmp.Or(strings.Join(conditions, " AND "), "TRUE"), strings.Join(order, ","), q.Limit)
}
