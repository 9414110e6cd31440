// Package setup tests whether the server is set up so that its binlog has every change: before the source starts, and
// with each sample. It remembers when that was not so, and then has the indexes compared with their tables.
package setup

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog/internal/inspector"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const (
	// settingsEvery spaces the reads of the server's variables. The state of replication is read with every sample.
	settingsEvery = time.Second
	// ddlWindow is how long tables are inspected before each sample counts, once a filtered server has begun a DDL.
	// The server counts a statement at its start, and the table changes at its end.
	ddlWindow = 10 * time.Second
	// promotionWrites is how many transactions of its own show that a stopped replica has become the primary. An
	// operator who repairs a row by hand makes one, or two to delete it and insert it again.
	promotionWrites = 3
)

// Options are what a Monitor works with.
type Options struct {
	DB  upstream.Server
	Log queue.Queue
	// Server describes the server as it was at the start.
	Server wire.Server
	// Resumes is set if there is a stored position. Otherwise every table is about to be copied.
	Resumes bool
	// Tables returns the tables and patterns that the stream follows.
	Tables func() []schema.Name
	// Inspect asks for an inspection of the tables.
	Inspect func(inspector.Scope)
	Sinks   *sinks.Registry
	Logger  *zap.Logger
}

// A Monitor tests the preconditions while the source runs, and remembers that changes were missed when one failed.
type Monitor struct {
	log     queue.Queue
	logger  *zap.Logger
	tables  func() []schema.Name
	inspect func(inspector.Scope)
	sinks   *sinks.Registry

	// ownWrites counts the transactions on followed tables that were made on this server. writesAsReplica is that count
	// as it was when the server last acted as a replica. The stream sets both without a lock.
	ownWrites, writesAsReplica atomic.Int64

	// recording guards what is known of missed changes. It is held until that knowledge is stored, or a job is.
	recording pace.Lock
	stored    storedSetup
	missed    string // why a comparison is needed as soon as every precondition holds
	logged    string // the last problem that was logged
	filtered  bool
	counts    precondition.DDLCounts
	ddlAt     time.Time // when the counts last rose
	// lastRunBoot is the start of the server that the last run saw. The first test clears it.
	lastRunBoot boot

	mu          sync.Mutex
	server      wire.Server
	boot        boot
	described   upstream.Conn
	describedAt time.Time
	hasReceived bool // the server has been seen connected to a primary
	delay       precondition.Delay
}

// Open loads what the last run has stored.
func Open(ctx context.Context, options Options) (*Monitor, error) {
	last, err := loadSetup(ctx, options.Log)
	if err != nil {
		return nil, err
	}
	m := &Monitor{
		log: options.Log, logger: options.Logger, tables: options.Tables, inspect: options.Inspect, sinks: options.Sinks,
		server: options.Server, stored: last,
	}
	if last.Promoted == options.Server.ID {
		m.ownWrites.Store(promotionWrites)
	}
	if options.Resumes {
		m.missed, m.lastRunBoot = last.Compare, last.Boot
		return m, nil
	}
	// Everything is about to be copied, so only a DDL from now on matters.
	err = options.DB.With(ctx, func(conn upstream.Conn) (err error) {
		m.counts, err = conn.DDLCounts(ctx)
		return err
	})
	return m, err
}

// NoteWrite is told of each transaction that changes a followed table, and whether it was made on this server.
func (m *Monitor) NoteWrite(own bool) {
	if own {
		m.ownWrites.Add(1)
	} else {
		m.writesAsReplica.Store(m.ownWrites.Load())
	}
}

// Test reads the facts and gives the preconditions that fail. It stores that changes are being missed, if they are.
func (m *Monitor) Test(ctx context.Context, conn upstream.Conn) (*precondition.Facts, []precondition.Problem, error) {
	earlierWrites := m.ownWrites.Load()
	server, err := m.settings(ctx, conn)
	if err != nil {
		return nil, nil, err
	}
	facts, err := conn.Facts(ctx, server)
	if err != nil {
		return nil, nil, err
	}
	if err := m.recording.Lock(ctx); err != nil {
		return nil, nil, err
	}
	defer m.recording.Unlock()
	if facts.HasFilters() {
		facts.Tables = m.tables()
	}
	facts.TakesWrites = m.takesWrites(facts, earlierWrites)

	problems := facts.Problems()
	m.logChange(problems)
	m.missed = cmp.Or(m.missed, HiddenReason(problems))
	started := m.currentBoot()
	if started.isRestartOf(m.lastRunBoot) {
		m.missed = cmp.Or(m.missed, restartReason)
	}
	m.lastRunBoot = boot{}
	next := storedSetup{Compare: m.missed, Boot: started}
	if m.missed == "" && (m.filtered || facts.Head.Filtered()) { // nobody will count its statements while we are stopped
		next.Compare = inspector.FilterReason
	}
	if facts.Promoted() {
		next.Promoted = server.ID
	}
	if next != m.stored {
		if err := stored.Put(ctx, m.log, setupKey, next); err != nil {
			return nil, nil, err
		}
		m.stored = next
	}
	return facts, problems, nil
}

// takesWrites reports whether clients have been writing to this server since it was last seen receiving from a primary.
// earlierWrites is ownWrites from before the facts were read. Any later write may have followed a promotion.
func (m *Monitor) takesWrites(facts *precondition.Facts, earlierWrites int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if facts.Receiving() {
		m.hasReceived = true
		m.writesAsReplica.Store(earlierWrites)
	}
	return m.ownWrites.Load()-m.writesAsReplica.Load() >= promotionWrites || facts.LastTransactionIsOwn && !m.hasReceived
}

func (m *Monitor) currentBoot() boot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.boot
}

// settings gives the server's variables, at most settingsEvery old.
func (m *Monitor) settings(ctx context.Context, conn upstream.Conn) (wire.Server, error) {
	m.mu.Lock()
	server, started, known := m.server, m.boot, conn == m.described
	fresh := known && time.Since(m.describedAt) < settingsEvery
	m.mu.Unlock()
	if fresh {
		return server, nil
	}
	server, err := conn.Describe(ctx)
	if err == nil && !known { // no connection outlasts a restart
		started, err = readBoot(ctx, conn)
	}
	if err != nil {
		return server, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if server.ID != m.server.ID {
		m.hasReceived, m.delay = false, precondition.Delay{}
		m.NoteWrite(false)
	}
	m.server, m.boot, m.described, m.describedAt = server, started, conn, time.Now()
	return server, nil
}

func (m *Monitor) logChange(problems []precondition.Problem) {
	var text string
	if len(problems) > 0 {
		text = upstream.Refusal(problems[0]).Error()
	}
	switch text {
	case m.logged:
	case "":
		m.logger.Info("MySQL can be followed again")
	default:
		m.logger.Warn("MySQL cannot be followed as it is set up", zap.String("problem", text))
	}
	m.logged = text
}

// Interrupt notes a sample that failed. Replication may have stopped, or the server may be restarting.
func (m *Monitor) Interrupt() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.delay.Interrupt(time.Now())
}

// ReplicaDelay gives how late the server is, from facts that were asked for at the given time, and whether that is known.
func (m *Monitor) ReplicaDelay(askedAt time.Time, facts *precondition.Facts) (delay time.Duration, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !facts.IsReplica() {
		m.delay = precondition.Delay{}
		return 0, true
	}
	delay = m.delay.Observe(askedAt, facts)
	return delay, m.delay.Known()
}

// RepairMissed starts the comparisons and inspections that make up for what the binlog lacks. Call it only when every
// precondition holds, or more changes could be missed after the comparison.
func (m *Monitor) RepairMissed(ctx context.Context, conn upstream.Conn, filtered bool) (err error) {
	var counts precondition.DDLCounts
	if filtered {
		counts, err = conn.DDLCounts(ctx)
	}
	if err != nil {
		return err
	}
	if err := m.recording.Lock(ctx); err != nil {
		return err
	}
	defer m.recording.Unlock()
	if filtered || m.filtered {
		// Nothing shows which table was swapped for another, or lost a partition.
		if !counts.Continues(m.counts) || counts.Altering != m.counts.Altering {
			m.missed, m.ddlAt = cmp.Or(m.missed, inspector.FilterReason), time.Now()
		} else if counts.Emptying != m.counts.Emptying {
			m.ddlAt = time.Now()
		}
		m.filtered, m.counts = filtered, counts
	}
	if time.Since(m.ddlAt) < ddlWindow {
		m.inspect(inspector.AfterDDL)
	}
	if m.missed == "" {
		return nil
	}
	m.inspect(inspector.AllTables)
	if err := m.sinks.ScheduleAll(ctx, jobs.Job{Reason: m.missed, Stale: true, Compare: true}); err != nil {
		return err
	}
	m.logger.Info("comparing every index with its tables", zap.String("reason", m.missed))
	m.missed = ""
	return nil
}
