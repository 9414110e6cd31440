package binlog

import (
	"context"
	"fmt"
	"strconv"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// CountRows gives the rows of a table, or of all tables of a pattern. It counts up to exactUpTo rows, since the
// server's estimate of a small number can be far off, and otherwise gives that estimate.
func (d *Database) CountRows(ctx context.Context, name schema.Name, exactUpTo int64) (total int64, err error) {
	err = d.mysql.WithSQL(ctx, func(conn upstream.Conn, sql *wire.Conn) error {
		total = 0
		tables, err := conn.Expand(ctx, plan.Fold(conn.Server(), name))
		if err != nil {
			return err
		}
		for _, table := range tables {
			rows, err := conn.EstimateRows(ctx, table)
			if err != nil {
				return err
			}
			if left := exactUpTo - total; rows < left {
				text, err := sql.Value(ctx, fmt.Sprintf("SELECT COUNT(*) FROM (SELECT 1 FROM %s LIMIT %d) AS counted", table.SQL(), left))
				if err != nil {
					return err
				}
				rows, _ = strconv.ParseInt(text, 10, 64) // it is a count
			}
			total += rows
		}
		return nil
	})
	return total, exportError(err)
}
