package page

import (
	"context"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/value"
)

// Scan lends each row of a query to visit, with only these columns. It returns the cursor from which the next query goes
// on, which is nil at the table's end.
func Scan(ctx context.Context, conn Querier, q Query, columns []int, visit func(plan.Image)) (last []string, err error) {
	p, count := q.Plan, 0
	row := plan.Image{Cells: make([]value.Cell, len(p.Table.Columns)), Encoder: p.Codecs}
	err = conn.Query(ctx, q.sql(columns), func(values [][]byte) error {
		plan.Fill(row.Cells, columns, values)
		visit(row)
		count++
		for i := 0; count == q.Limit && i < len(p.Order); i++ {
			cursor, err := p.Codecs[p.Order[i]].Cursor(values[len(columns)+i])
			if err != nil {
				return err
			}
			last = append(last, cursor)
		}
		return nil
	})
	return last, err
}
