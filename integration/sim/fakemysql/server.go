// Package fakemysql is a MySQL 8.4 in memory, for the simulator. It speaks the real protocol and writes a real binlog,
// so Tailrace runs against it unchanged, and it shares no code with Tailrace.
//
// It has one database, whose tables have a primary key and columns of INT, BIGINT and VARCHAR with ASCII text. The
// application writes through Commit, and connections only read. SQL that is not modelled fails, and Unsupported lists it.
//
// It may run in a testing/synctest bubble: it uses no network, and never waits while it holds a lock. Its replies depend
// only on the calls that it gets and on the clock.
package fakemysql

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"tailrace/integration/sim/fakemysql/internal/database"
	"tailrace/integration/sim/fakemysql/internal/logfile"
	"tailrace/integration/sim/fakemysql/internal/pipe"
)

// Options are the server's settings.
type Options struct {
	Database string
	// These choose gtid_mode=ON, binlog_row_metadata=FULL and binlog_row_image=MINIMAL.
	GTIDs, FullMetadata, MinimalImage bool
	// Delay, if set, is asked how long to sleep before a statement runs, before its reply is sent, and before a dump
	// sends a transaction. what is the SQL, after "reply: " or "dump: " in the last two cases. Each connection calls it
	// from its own goroutine, with no lock held.
	Delay func(what string) time.Duration
}

// maxUnsupported bounds the list of statements that were not understood.
const maxUnsupported = 100

// A Server is safe for concurrent use.
type Server struct {
	options   Options
	started   time.Time
	variables *database.Result
	serving   sync.WaitGroup

	mu           sync.Mutex
	history      history
	log          *logfile.Log
	logGrew      chan struct{} // closed and replaced when it does
	ddlCounts    map[string]int64
	sessions     []*session
	lastSession  uint32
	locks        map[string]*session // of GET_LOCK
	down, closed bool
	unsupported  []string
	obstacles
}

// New returns a server with an empty database. The caller closes it.
func New(options Options) *Server {
	now := time.Now()
	settings := logfile.Settings{Database: options.Database, GTIDs: options.GTIDs, FullMetadata: options.FullMetadata, MinimalImage: options.MinimalImage}
	return &Server{
		options: options, started: now, variables: globalVariables(options),
		history: history{visible: version{state: database.State{Name: options.Database}}},
		log:     logfile.New(settings, now), logGrew: make(chan struct{}),
		ddlCounts: map[string]int64{}, locks: map[string]*session{},
	}
}

// Dial returns a connection in memory. Any user and password can sign in on it.
func (s *Server) Dial(ctx context.Context) (net.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	client, server := pipe.New()
	accepted := s.accept(server)
	if accepted == nil {
		return nil, &net.OpError{Op: "dial", Net: "memory", Err: syscall.ECONNREFUSED}
	}
	go accepted.serve()
	return client, nil
}

// Serve speaks to a client until either side ends the connection, and then closes it.
func (s *Server) Serve(conn net.Conn) {
	accepted := s.accept(conn)
	if accepted == nil {
		_ = conn.Close()
		return
	}
	accepted.serve()
}

// accept returns nil while the server is down.
func (s *Server) accept(conn net.Conn) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down || s.closed {
		return nil
	}
	s.lastSession++
	accepted := newSession(s, s.lastSession, conn)
	s.sessions = append(s.sessions, accepted)
	s.serving.Add(1)
	return accepted
}

// Commit runs one transaction of the application, or one DDL statement. An error rolls all of it back.
//
// The transaction is in the binlog at once, and later calls of Commit see its rows. SELECT, gtid_executed and
// Ongoing_anonymous_transaction_count treat it as committed only after visibleAfter, and never before an earlier one.
// DDL is visible at once, and so is all that precedes it. A transaction that changes no row is not logged.
func (s *Server) Commit(visibleAfter time.Duration, statements ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	transaction := &database.Transaction{State: s.history.latest().state}
	for _, sql := range statements {
		s.countDDL(sql)
		err := transaction.Run(sql)
		if transaction.DDL != "" && len(statements) > 1 {
			err = database.Unsupported("DDL beside other statements")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", sql, s.noteUnsupported(sql, err))
		}
	}
	if transaction.DDL == "" && len(transaction.Writes) == 0 {
		return nil
	}
	now := time.Now()
	s.log.Append(now, transaction, strings.Join(statements, "; "))
	s.history.add(version{transaction.State, s.log.Transactions, now.Add(visibleAfter)})
	if transaction.DDL != "" {
		s.history.revealAll()
	}
	s.wakeDumps()
	return nil
}

// Query returns what a SELECT sees now. Each value is an int64, a string or nil.
func (s *Server) Query(sql string) (columns []string, rows [][]any, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.query(s.history.current().state, sql)
}

// Latest is Query, but also sees the transactions that are not visible yet.
func (s *Server) Latest(sql string) (columns []string, rows [][]any, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.query(s.history.latest().state, sql)
}

func (s *Server) query(state database.State, sql string) (columns []string, rows [][]any, err error) {
	statement, err := database.Parse(sql)
	if err != nil {
		return nil, nil, s.noteUnsupported(sql, err)
	}
	selection, ok := statement.(*ast.SelectStmt)
	if !ok {
		return nil, nil, s.noteUnsupported(sql, database.Unsupported("anything but SELECT in Query and Latest"))
	}
	result, err := database.Select(state, database.Tables{State: state}, selection)
	if err != nil {
		return nil, nil, s.noteUnsupported(sql, err)
	}
	for _, column := range result.Columns {
		columns = append(columns, column.Name)
	}
	return columns, result.Rows, nil
}

// AllVisibleAt returns the time from which SELECT sees every transaction so far. It may be in the past.
func (s *Server) AllVisibleAt() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history.latest().visibleAt
}

// CutConnections closes every connection, and frees their locks.
func (s *Server) CutConnections() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cutAll()
}

func (s *Server) cutAll() {
	for len(s.sessions) > 0 {
		s.sessions[0].end()
	}
}

// SetDown cuts every connection and refuses new ones, or accepts them again. Commit works either way.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
	if down {
		s.cutAll()
	}
}

// RotateBinlog starts a new file. As in MySQL, every transaction of the old one is visible by then.
func (s *Server) RotateBinlog() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rotate()
}

// PurgeBinlogs rotates, and drops all earlier files. A dump that asks for them fails with error 1236. One that is
// already running reads on, since MySQL spares the files that it needs.
func (s *Server) PurgeBinlogs() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rotate()
	s.log.Purge()
}

func (s *Server) rotate() {
	s.history.revealAll()
	s.log.Rotate(time.Now())
	s.wakeDumps()
}

func (s *Server) wakeDumps() {
	close(s.logGrew)
	s.logGrew = make(chan struct{})
}

// Unsupported lists the statements that the server did not understand, each with the reason.
func (s *Server) Unsupported() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.unsupported)
}

// noteUnsupported returns the error that it is given. The caller holds the lock.
func (s *Server) noteUnsupported(sql string, err error) error {
	if errors.Is(err, database.ErrUnsupported) && len(s.unsupported) < maxUnsupported {
		entry := sql + ": " + err.Error()
		if !slices.Contains(s.unsupported, entry) {
			s.unsupported = append(s.unsupported, entry)
		}
	}
	return err
}

// Close ends every connection, and waits for their goroutines.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	s.cutAll()
	s.mu.Unlock()
	s.serving.Wait()
}
