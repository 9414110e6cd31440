package precondition

import (
	"context"
	"strconv"
	"time"

	"tailrace/binlog/internal/wire"
)

// DDLCounts are the server's counts of statements that a binlog filter may leave out. They cover every database, and
// rise when a statement starts, whether or not it is logged.
type DDLCounts struct {
	Server  string
	Started time.Time // by our clock
	// Emptying counts the statements that leave a table empty or missing: TRUNCATE, DROP and CREATE.
	Emptying uint64
	// Altering counts ALTER and RENAME, which can also replace some of a table's rows, or all of them with others.
	Altering uint64
}

// ReadDDLCounts needs no grant.
func ReadDDLCounts(ctx context.Context, conn *wire.Conn) (DDLCounts, error) {
	status, err := conn.GlobalStatus(ctx, "Uptime", "Com_truncate", "Com_drop_table", "Com_drop_db", "Com_create_table", "Com_alter_table", "Com_rename_table")
	sum := func(names ...string) (total uint64) {
		for _, name := range names {
			count, _ := strconv.ParseUint(status[name], 10, 64)
			total += count
		}
		return total
	}
	return DDLCounts{
		Server:   conn.Server.ID,
		Started:  time.Now().Add(-time.Duration(sum("uptime")) * time.Second),
		Emptying: sum("com_truncate", "com_drop_table", "com_drop_db", "com_create_table"),
		Altering: sum("com_alter_table", "com_rename_table"),
	}, err
}

// Continues reports whether both counts come from one run of one server, so that they can be compared.
func (c DDLCounts) Continues(earlier DDLCounts) bool {
	const tolerance = 2 * time.Second // Uptime is in whole seconds
	return c.Server == earlier.Server && c.Started.Sub(earlier.Started) < tolerance &&
		c.Emptying >= earlier.Emptying && c.Altering >= earlier.Altering
}
