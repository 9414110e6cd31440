package fakemysql

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/integration/sim/fakemysql/internal/database"
)

// obstacles are what can make a SELECT wait or take long.
type obstacles struct {
	lockedTable string
	unlocked    chan struct{} // closed when lockedTable is freed
	slowTable   string
	perRow      time.Duration
	// timeLimit is max_execution_time, and 0 if there is none.
	timeLimit time.Duration
}

// errLocked ends an attempt at a statement, which is run again when the table is free.
var errLocked = errors.New("the table is locked")

var errTimeLimit error = mysql.NewError(3024, "Query execution was interrupted, maximum statement execution time exceeded")

// LockTable is LOCK TABLES ... WRITE by the application, for one table at a time. A connection that reads the table waits
// until unlock, or fails after its lock_wait_timeout.
func (s *Server) LockTable(name string) (unlock func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lockedTable, s.unlocked = name, make(chan struct{})
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lockedTable = ""
		close(s.unlocked)
	}
}

// SlowDown makes a SELECT that reads the table take that long for each row of its result. One that would take longer
// than a limit other than 0 fails then, as it does under max_execution_time.
func (s *Server) SlowDown(table string, perRow, limit time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slowTable, s.perRow, s.timeLimit = table, perRow, limit
}

// MetadataLockAge says for how long an open transaction has had the table open, at most. DDL would wait for that one.
func (s *Server) MetadataLockAge(table string) (age time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, each := range s.sessions {
		if each.transaction != nil && !each.transaction.openedAt[table].IsZero() {
			age = max(age, time.Since(each.transaction.openedAt[table]))
		}
	}
	return age
}

func (s *Server) currentObstacles() obstacles {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.obstacles
}

var timeLimitHint = regexp.MustCompile(`^SELECT /\*\+ MAX_EXECUTION_TIME\((\d+)\)`)

// runPastObstacles is run, with the waits that a locked or slow table causes.
func (s *session) runPastObstacles(sql string) (*database.Result, error) {
	s.tablesRead = s.tablesRead[:0]
	result, err := s.run(sql)
	now := s.server.currentObstacles()
	if hint := timeLimitHint.FindStringSubmatch(sql); hint != nil {
		now.timeLimit, _ = time.ParseDuration(hint[1] + "ms") // digits always parse
	}
	if errors.Is(err, errLocked) {
		if err := s.awaitUnlock(now); err != nil {
			return nil, err
		}
		return s.runPastObstacles(sql)
	}
	if err != nil || result == nil || !slices.Contains(s.tablesRead, now.slowTable) {
		return result, err
	}
	takes := now.perRow * time.Duration(len(result.Rows))
	if now.timeLimit == 0 || takes <= now.timeLimit {
		return result, s.sleep(takes)
	}
	return nil, cmp.Or(s.sleep(now.timeLimit), errTimeLimit)
}

// awaitUnlock fails at lock_wait_timeout or at the statement's time limit, whichever comes first.
func (s *session) awaitUnlock(now obstacles) error {
	limit, failure := s.settings.lockWaitTimeout, error(mysql.NewDefaultError(mysql.ER_LOCK_WAIT_TIMEOUT))
	if now.timeLimit > 0 && (limit == 0 || now.timeLimit < limit) {
		limit, failure = now.timeLimit, errTimeLimit
	}
	timedOut, err := s.await(now.unlocked, limit)
	if timedOut {
		return failure
	}
	return err
}
