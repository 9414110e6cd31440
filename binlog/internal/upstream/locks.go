package upstream

import (
	"context"
	"errors"
	"sync"
	"time"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/cause"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// retestLockEvery spaces the tests of a locked table, however many reads wait for it.
const retestLockEvery = 150 * time.Millisecond

// Read is With for a use that reads rows. If it finds a table locked, it is called again once the table is free.
func Read(ctx context.Context, db Server, use func(Conn) error) error {
	return db.RetryWhileLocked(ctx, func() error { return db.With(ctx, use) })
}

func (m *MySQL) RetryWhileLocked(ctx context.Context, attempt func() error) error {
	var deadline time.Time
	for {
		err := attempt()
		locked, knowsTables := errors.AsType[*wire.LockedError](err)
		if !knowsTables && !wire.IsLockWait(err) { // the latter if the lock came between Reserve and the query
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(schema.LockPatience(ctx))
		} else if time.Now().After(deadline) {
			return err
		}
		for i := 0; knowsTables && i < len(locked.Tables); i++ {
			if err := m.awaitUnlocked(ctx, locked.Tables[i], deadline); err != nil {
				return err
			}
		}
	}
}

// awaitUnlocked tests one table at a time, so that it holds no lock on another meanwhile.
func (m *MySQL) awaitUnlocked(ctx context.Context, table schema.Name, deadline time.Time) error {
	defer cause.Await(ctx, cause.MySQL)()
	only, testing := []schema.Name{table}, pace.WithClient(ctx, nil)
	return pace.Poll(ctx, func() (bool, error) {
		if m.locked.isDue(table) {
			err := m.pool.With(testing, func(conn *wire.Conn) error { return conn.Reserve(ctx, only) })
			_, isLocked := errors.AsType[*wire.LockedError](err)
			m.locked.note(table, isLocked)
			if !isLocked {
				return true, err
			}
		}
		if time.Now().After(deadline) {
			return false, cause.From(cause.MySQL, &wire.LockedError{Tables: only})
		}
		return false, nil
	})
}

// lockedTables has the tables that were locked at their last test, with the time of that test.
type lockedTables struct {
	mu       sync.Mutex
	testedAt map[schema.Name]time.Time
}

// isDue reports whether the caller should test the table. Of those that wait for a locked table, it chooses one.
func (l *lockedTables) isDue(table schema.Name) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	testedAt, isLocked := l.testedAt[table]
	due := time.Since(testedAt) >= retestLockEvery
	if isLocked && due {
		l.testedAt[table] = time.Now()
	}
	return due
}

func (l *lockedTables) note(table schema.Name, isLocked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if isLocked {
		l.testedAt[table] = time.Now()
	} else {
		delete(l.testedAt, table)
	}
}
