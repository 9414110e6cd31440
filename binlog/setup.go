package binlog

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const (
	setupKey = "setup"
	// settingsEvery spaces the reads of the server's variables. The state of replication is read with every sample.
	settingsEvery = time.Second
	// ddlWindow is how long tables are inspected before each sample counts, once a filtered server has begun a DDL.
	// The server counts a statement at its start, and the table changes at its end.
	ddlWindow = 10 * time.Second

	filterReason = "the binlog's filter may have left out a statement that changed a table"
)

// storedSetup is what a restart must not forget about the server's setup.
type storedSetup struct {
	// Compare says why the next start has to compare every index with its tables.
	Compare string `json:"compare,omitempty"`
	// Promoted is the server that was found to be a former replica, though it still has its replication settings.
	Promoted string `json:"promoted,omitempty"`
}

func loadSetup(ctx context.Context, log queue.Queue) (storedSetup, error) {
	entries, err := stored.Load[storedSetup](ctx, log, setupKey)
	return entries[""], err
}

// hiddenReason says why a comparison will be needed, or gives "" if these problems only delay changes.
func hiddenReason(problems []precondition.Problem) string {
	for _, problem := range problems {
		if problem.Hides {
			return "changes may have bypassed the binlog while " + problem.Cause
		}
	}
	return ""
}

// A setupWatch tests the preconditions while the source runs, and remembers that changes were missed when one failed.
type setupWatch struct {
	log    queue.Queue
	logger *zap.Logger

	// The stream sets these two without the lock.
	tables atomic.Pointer[[]schema.Name]
	// ownWriteAt is when the stream last met a change of a followed table, in Unix nanoseconds, if that change was made
	// on this server. It is 0 if the change was replicated.
	ownWriteAt atomic.Int64

	mu     sync.Mutex
	stored storedSetup
	missed string // why a comparison is needed as soon as every precondition holds
	logged string // the last problem that was logged

	server      wire.Server
	described   *wire.Conn
	describedAt time.Time
	receivingAt time.Time // when the server was last seen connected to a primary
	delay       precondition.Delay

	filtered bool
	counts   precondition.DDLCounts
	ddlAt    time.Time // when the counts last rose
}

// openSetup must follow loadPosition.
func (s *Source) openSetup(ctx context.Context) (err error) {
	w := &s.setup
	w.log, w.logger, w.server = s.log, s.logger, s.server
	w.stored, err = loadSetup(ctx, s.log)
	if err != nil {
		return err
	}
	if w.stored.Promoted == s.server.ID {
		w.noteWrite(true)
	}
	if s.writer.position.Server != "" {
		w.missed = w.stored.Compare
		return nil
	}
	// Everything is about to be copied, so only a DDL from now on matters.
	return s.db.pool.With(ctx, func(conn *wire.Conn) (err error) {
		w.counts, err = precondition.ReadDDLCounts(ctx, conn)
		return err
	})
}

// noteWrite is told of each change of a followed table, and whether it was made on this server.
func (w *setupWatch) noteWrite(own bool) {
	if own {
		w.ownWriteAt.Store(time.Now().UnixNano())
	} else {
		w.ownWriteAt.Store(0)
	}
}

// test reads the facts and gives the preconditions that fail. It stores that changes are being missed, if they are.
func (w *setupWatch) test(ctx context.Context, conn *wire.Conn) (*precondition.Facts, []precondition.Problem, error) {
	askedAt := time.Now()
	server, err := w.settings(ctx, conn)
	if err != nil {
		return nil, nil, err
	}
	facts, err := precondition.Read(ctx, conn, server)
	if err != nil {
		return nil, nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if facts.Receiving() {
		w.receivingAt = askedAt
	}
	ownWriteAt := w.ownWriteAt.Load()
	facts.Tables = *w.tables.Load()
	facts.TakesWrites = ownWriteAt != 0 && time.Unix(0, ownWriteAt).After(w.receivingAt) || facts.LastTransactionIsOwn && w.receivingAt.IsZero()

	problems := facts.Problems()
	w.logChange(problems)
	w.missed = cmp.Or(w.missed, hiddenReason(problems))
	next := storedSetup{Compare: w.missed}
	if w.missed == "" && (w.filtered || facts.Head.Filtered()) { // nobody will count its statements while we are stopped
		next.Compare = filterReason
	}
	if facts.Promoted() {
		next.Promoted = server.ID
	}
	if next != w.stored {
		if err := stored.Put(ctx, w.log, setupKey, next); err != nil {
			return nil, nil, err
		}
		w.stored = next
	}
	return facts, problems, nil
}

// settings gives the server's variables, at most settingsEvery old.
func (w *setupWatch) settings(ctx context.Context, conn *wire.Conn) (wire.Server, error) {
	w.mu.Lock()
	server, fresh := w.server, conn == w.described && time.Since(w.describedAt) < settingsEvery
	w.mu.Unlock()
	if fresh {
		return server, nil
	}
	server, err := conn.Describe(ctx)
	if err != nil {
		return server, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if server.ID != w.server.ID {
		w.receivingAt, w.delay = time.Time{}, precondition.Delay{}
		w.noteWrite(false)
	}
	w.server, w.described, w.describedAt = server, conn, time.Now()
	return server, nil
}

func (w *setupWatch) logChange(problems []precondition.Problem) {
	var text string
	if len(problems) > 0 {
		text = refusal(problems[0]).Error()
	}
	switch text {
	case w.logged:
	case "":
		w.logger.Info("MySQL can be followed again")
	default:
		w.logger.Warn("MySQL cannot be followed as it is set up", zap.String("problem", text))
	}
	w.logged = text
}

// interrupt notes a sample that failed. Replication may have stopped, or the server may be restarting.
func (w *setupWatch) interrupt() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.delay.Interrupt(time.Now())
}

// replicaDelay gives how late the server is, from facts that were asked for at the given time.
func (w *setupWatch) replicaDelay(askedAt time.Time, facts *precondition.Facts) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !facts.IsReplica() {
		w.delay = precondition.Delay{}
		return 0
	}
	return w.delay.Observe(askedAt, facts)
}

// healMissed starts the comparisons and inspections that make up for what the binlog lacks. Every precondition holds.
func (s *Source) healMissed(ctx context.Context, conn *wire.Conn, filtered bool) (err error) {
	var counts precondition.DDLCounts
	if filtered {
		counts, err = precondition.ReadDDLCounts(ctx, conn)
	}
	if err != nil {
		return err
	}
	w := &s.setup
	w.mu.Lock()
	defer w.mu.Unlock()
	if filtered || w.filtered {
		// Nothing shows which table was swapped for another, or lost a partition.
		if !counts.Continues(w.counts) || counts.Altering != w.counts.Altering {
			w.missed, w.ddlAt = cmp.Or(w.missed, filterReason), time.Now()
		} else if counts.Emptying != w.counts.Emptying {
			w.ddlAt = time.Now()
		}
		w.filtered, w.counts = filtered, counts
	}
	if time.Since(w.ddlAt) < ddlWindow {
		s.requestInspection(afterDDL)
	}
	if w.missed == "" {
		return nil
	}
	s.requestInspection(allTables)
	if err := s.oweAll(ctx, debt{Reason: w.missed, Stale: true, Compare: true}); err != nil {
		return err
	}
	s.logger.Info("comparing every index with its tables", zap.String("reason", w.missed))
	w.missed = ""
	return nil
}
