package upstream

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/wire"
)

func (c connection) Head(ctx context.Context) (wire.Head, error) { return c.raw.Head(ctx) }

func (c connection) GTIDsAt(ctx context.Context, head wire.Head) (string, error) {
	if !c.raw.Server.MariaDB {
		return head.Executed, nil
	}
	return c.raw.Value(ctx, fmt.Sprintf("SELECT BINLOG_GTID_POS(%s, %d)", wire.QuoteText(head.File), head.Offset))
}

func (c connection) Executed(ctx context.Context) (gtids string, enabled bool, err error) {
	if c.raw.Server.MariaDB { // a replica does not log a transaction that it has filtered out
		gtids, err = c.raw.Value(ctx, "SELECT CONCAT(@@global.gtid_binlog_pos, ',', @@global.gtid_slave_pos)")
		return gtids, true, err
	}
	err = c.raw.Query(ctx, "SELECT @@global.gtid_mode, @@global.gtid_executed", func(values [][]byte) error {
		enabled, gtids = string(values[0]) != "OFF", string(values[1])
		return nil
	})
	return gtids, enabled, err
}

func (c connection) HasExecuted(ctx context.Context, gtids string) (bool, error) {
	contained, err := c.raw.Value(ctx, fmt.Sprintf("SELECT GTID_SUBSET(%s, @@global.gtid_executed)", wire.QuoteText(gtids)))
	return contained == "1", err
}

func (c connection) VisibilityTest(ctx context.Context, barrier Barrier, received func() int64) (func() (bool, error), error) {
	switch {
	case c.raw.Server.MariaDB:
		head, err := c.Head(ctx)
		return func() (bool, error) { return c.hasSnapshotAt(ctx, head.Position) }, err
	case c.raw.Server.HasGTIDs():
		return func() (bool, error) { return c.HasExecuted(ctx, barrier.GTIDs) }, nil
	}
	applier := applierWatch{lookedAt: time.Now()}
	return func() (bool, error) {
		committed, err := c.hasCommitted(ctx, barrier.Transactions, received())
		if committed || err != nil {
			return committed, err
		}
		return false, applier.check(ctx, c)
	}, nil
}

func (c connection) hasSnapshotAt(ctx context.Context, head wire.Position) (bool, error) {
	var visible wire.Position
	err := c.raw.Query(ctx, "SHOW STATUS LIKE 'binlog_snapshot_%'", func(values [][]byte) error {
		if strings.EqualFold(string(values[0]), "binlog_snapshot_file") {
			visible.File = string(values[1])
		} else {
			visible.Offset, _ = strconv.ParseUint(string(values[1]), 10, 64)
		}
		return nil
	})
	return !visible.Before(head), err
}

// hasCommitted needs no GTIDs and takes no lock. MySQL counts the transactions that are in the binlog and not yet
// committed. They commit in binlog order, so those are the last ones: all but that many of the received are visible.
func (c connection) hasCommitted(ctx context.Context, transactions, received int64) (bool, error) {
	text, err := c.raw.Value(ctx, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
	if err != nil {
		return false, err
	}
	ongoing, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return false, &ProblemError{"this server has no GTIDs and does not count its ongoing commits", precondition.HowToSet(c.raw.Server, "gtid_mode", "ON")}
	}
	if c.raw.Server.Variables["gtid_mode"] != "OFF" { // on the way to GTIDs, some transactions have one
		owned, err := c.raw.Value(ctx, "SELECT @@global.gtid_owned")
		if err != nil {
			return false, err
		}
		ongoing += int64(strings.Count(owned, "#"))
	}
	return ongoing == 0 || received-ongoing >= transactions && c.raw.Server.Variables["binlog_order_commits"] != "OFF", nil
}

func (c connection) DumpFile(ctx context.Context, file string, offset uint32, follow bool) (Dump, error) {
	return c.raw.DumpFile(ctx, file, offset, follow)
}

func (c connection) DumpAfter(ctx context.Context, seen mysql.GTIDSet) (Dump, error) {
	if c.raw.Server.MariaDB {
		if err := c.excuseSkipping(ctx); err != nil {
			return nil, err
		}
	}
	return c.raw.DumpAfter(ctx, seen)
}

func (c connection) FileSizes(ctx context.Context) (map[string]uint64, error) {
	sizes := map[string]uint64{}
	err := c.raw.Query(ctx, "SHOW BINARY LOGS", func(values [][]byte) error {
		sizes[string(values[0])], _ = strconv.ParseUint(string(values[1]), 10, 64)
		return nil
	})
	return sizes, err
}

func (c connection) Retention(ctx context.Context) time.Duration {
	const unset = 5 * time.Minute // RDS removes files with the next backup, and Azure once nothing reads them
	host := precondition.HostOf(c.raw.Server)
	if host == precondition.Azure {
		return cmp.Or(c.raw.Server.Retention(), unset)
	} else if host != precondition.RDS && host != precondition.Aurora {
		return c.raw.Server.Retention()
	}
	text, err := c.raw.Value(ctx, "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'")
	if err != nil {
		return -1
	}
	if hours, err := strconv.Atoi(text); err == nil && hours > 0 {
		return time.Duration(hours) * time.Hour
	}
	return unset
}

func (c connection) Clock(ctx context.Context) (int64, error) {
	text, err := c.raw.Value(ctx, "SELECT UNIX_TIMESTAMP()")
	seconds, _ := strconv.ParseInt(text, 10, 64)
	return seconds, err
}
