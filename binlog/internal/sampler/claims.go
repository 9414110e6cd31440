package sampler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
)

const (
	// The server frees the locks of a connection that died in silence after claimIdleSeconds, so claimTimeout is longer.
	// They are free by the time that Kafka elects a standby in place of a frozen source.
	claimIdleSeconds = 7
	claimTimeout     = 15 * time.Second
)

var errClaimed = errors.New("another Tailrace is already keeping")

// Claims are named locks on the server, which keep two processes from writing the same index. They lock no table.
// The sampler's connection holds them.
type Claims struct {
	db    upstream.Server
	names []string

	mu           sync.Mutex
	holder       upstream.Conn
	refusedSince time.Time
}

// Claim takes the locks, and describes the server that granted them. It waits for a former holder's to expire.
func Claim(ctx context.Context, db upstream.Server, names []string) (*Claims, wire.Server, error) {
	c := &Claims{db: db, names: names}
	var server wire.Server
	var backoff pace.Backoff
	for {
		err := db.With(ctx, func(conn upstream.Conn) error {
			server = conn.Server()
			return c.take(ctx, conn)
		})
		if err == nil || c.refusedForGood() || backoff.Wait(ctx) != nil {
			return c, server, err
		}
	}
}

// RequireUnclaimed fails if one of the locks is held.
func RequireUnclaimed(ctx context.Context, db *upstream.MySQL, names []string) error {
	for _, name := range names {
		locked, err := db.IsLocked(ctx, name)
		if locked {
			return claimedError(name)
		} else if err != nil && wire.ErrorCode(err) == 0 { // some clusters have no named locks
			return err
		}
	}
	return nil
}

func claimedError(claim string) error {
	return fmt.Errorf("%w %s from this MySQL. To fix it: stop one of the two, or give each its own indexes", errClaimed, claim)
}

// Release frees the locks by closing their connection.
func (c *Claims) Release() { c.db.DropConnections() }

func (c *Claims) refusedForGood() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.refusedSince.IsZero() && time.Since(c.refusedSince) > claimTimeout
}

// take takes the locks on a connection that does not hold them yet.
func (c *Claims) take(ctx context.Context, conn upstream.Conn) error {
	if conn == c.holder {
		return nil
	}
	err := conn.SetIdleTimeout(ctx, claimIdleSeconds)
	for _, claim := range c.names {
		var refused bool
		if err == nil {
			refused, err = conn.Lock(ctx, claim)
		}
		if wire.ErrorCode(err) != 0 { // some clusters have no named locks
			err = nil
		} else if refused {
			err = claimedError(claim)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.holder, c.refusedSince = conn, time.Time{}
	case !errors.Is(err, errClaimed):
		c.refusedSince = time.Time{}
	case c.refusedSince.IsZero():
		c.refusedSince = time.Now()
	}
	return err
}
