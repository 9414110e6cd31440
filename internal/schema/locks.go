package schema

import (
	"context"
	"errors"
	"time"
)

// ErrLocked is a read that gave up on a table which another session has locked, or waits to change.
var ErrLocked = errors.New("a table is locked")

// BriefLockPatience is for work that has others to serve. It is long enough not to take a busy server for a lock.
const BriefLockPatience = 200 * time.Millisecond

// defaultLockPatience is short, so that the status soon names the table.
const defaultLockPatience = 5 * time.Second

type lockPatienceKey struct{}

// WithLockPatience sets how long each read under the context waits for a locked table before it fails with ErrLocked.
func WithLockPatience(ctx context.Context, patience time.Duration) context.Context {
	return context.WithValue(ctx, lockPatienceKey{}, patience)
}

// LockPatience gives how long a read waits for a locked table.
func LockPatience(ctx context.Context) time.Duration {
	if patience, isSet := ctx.Value(lockPatienceKey{}).(time.Duration); isSet {
		return patience
	}
	return defaultLockPatience
}
