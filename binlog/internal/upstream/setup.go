package upstream

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/wire"
)

func (c connection) Describe(ctx context.Context) (wire.Server, error) { return c.raw.Describe(ctx) }

func (c connection) Facts(ctx context.Context, server wire.Server) (*precondition.Facts, error) {
	return precondition.Read(ctx, c.raw, server)
}

func (c connection) DDLCounts(ctx context.Context) (precondition.DDLCounts, error) {
	return precondition.ReadDDLCounts(ctx, c.raw)
}

func (c connection) StartedAt(ctx context.Context) (int64, error) {
	now, err := c.Clock(ctx)
	if err != nil {
		return 0, err
	}
	status, err := c.raw.GlobalStatus(ctx, "Uptime")
	uptime, _ := strconv.ParseInt(status["uptime"], 10, 64)
	return now - uptime, err
}

func (c connection) MissingGrant(ctx context.Context, grant string) *ProblemError {
	account, _ := c.raw.Account(ctx) // the message is of use without it
	return Refusal(precondition.MissingGrant(account, grant))
}

func (c connection) SetIdleTimeout(ctx context.Context, seconds int) error {
	return c.raw.Exec(ctx, fmt.Sprint("SET wait_timeout=", seconds))
}

func (c connection) Lock(ctx context.Context, name string) (refused bool, err error) {
	taken, err := c.raw.Value(ctx, "SELECT GET_LOCK("+lockLiteral(name)+", 0)")
	return taken == "0", err
}

// IsLocked reports whether any connection holds a lock that Conn.Lock would take.
func (m *MySQL) IsLocked(ctx context.Context, name string) (locked bool, err error) {
	err = m.pool.With(ctx, func(raw *wire.Conn) error {
		free, err := raw.Value(ctx, "SELECT IS_FREE_LOCK("+lockLiteral(name)+")")
		locked = free == "0"
		return err
	})
	return locked, err
}

func lockLiteral(name string) string {
	return fmt.Sprintf("'tailrace-%.20x'", sha256.Sum256([]byte(name)))
}
