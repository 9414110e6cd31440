package binlog

import (
	"context"

	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// StoredTables gives the definitions that the last run followed. Call it before Open, which replaces them.
func StoredTables(ctx context.Context, log queue.Queue) (tables []*schema.Table, err error) {
	entries, err := stored.Load[storedTable](ctx, log, tablePrefix)
	for _, entry := range entries {
		if entry.Definition != nil {
			tables = append(tables, entry.Definition)
		}
	}
	return tables, err
}
