package wire

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/internal/schema"
)

// tablesPerJoin is below the servers' limit of 61.
const tablesPerJoin = 60

const lockFix = "end the session that locks the table, which SHOW PROCESSLIST lists"

// A LockedError says that another session has locked at least one of these tables, or waits to change it.
type LockedError struct{ Tables []schema.Name }

func (e *LockedError) Error() string {
	names := make([]string, len(e.Tables))
	for i, name := range e.Tables {
		names[i] = name.String()
	}
	return "Lock wait timeout exceeded: another session has locked " + strings.Join(names, " or ")
}

// Fix says what an operator can do about the error.
func (e *LockedError) Fix() string { return lockFix }

// Is makes the error match schema.ErrLocked.
func (e *LockedError) Is(target error) bool { return target == schema.ErrLocked }

// Is makes the end of a wait for a lock match schema.ErrLocked.
func (r *refusalError) Is(target error) bool {
	return target == schema.ErrLocked && IsLockWait(r.public)
}

// IsLockWait reports whether the server has ended a statement that waited for a lock.
func IsLockWait(err error) bool {
	return ErrorCode(err) == mysql.ER_LOCK_WAIT_TIMEOUT || ErrorCode(err) == mysql.ER_LOCK_DEADLOCK
}

// Reserve opens tables, and fails with a *LockedError instead of waiting for one. In a transaction, it keeps their
// metadata locks until the end, so no later query of these tables has to wait.
//
// A query that waits for one table keeps its connection, and its locks on the others. An ALTER of one of those would wait
// for it, and the application's queries behind that ALTER. MySQL's lock_wait_timeout cannot be under a second, so the wait
// is cut short by a time limit on a statement that does nothing else.
func (c *Conn) Reserve(ctx context.Context, tables []schema.Name) error {
	start := "SELECT /*+ MAX_EXECUTION_TIME(20) */ 1 FROM "
	if c.Server.MariaDB {
		start = "SET STATEMENT lock_wait_timeout=0 FOR SELECT 1 FROM "
	}
	for some := range slices.Chunk(tables, tablesPerJoin) {
		from := make([]string, len(some))
		for i, name := range some {
			from[i] = fmt.Sprintf("%s AS t%d", name.SQL(), i)
		}
		switch err := c.Exec(ctx, start+strings.Join(from, ", ")+" LIMIT 0"); {
		case IsLockWait(err) || ErrorCode(err) == errQueryTimeout:
			return &LockedError{some}
		case ErrorCode(err) == 0 && err != nil:
			return err
		} // any other refusal, such as for a missing table, is left to the query that needs the table
	}
	return nil
}
