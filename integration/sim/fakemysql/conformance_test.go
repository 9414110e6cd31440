package fakemysql_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
	"tailrace/integration/sim/fakemysql"
)

// A subject is the real server or the fake.
type subject struct {
	database      string
	dial          client.Dialer
	commit        func(statements ...string) error
	rotate, purge func()
	lock          func(table string) (unlock func())
}

func fakeSubject(server *fakemysql.Server, database string) subject {
	return subject{
		database: database, rotate: server.RotateBinlog, purge: server.PurgeBinlogs, lock: server.LockTable,
		dial:   func(ctx context.Context, _, _ string) (net.Conn, error) { return server.Dial(ctx) },
		commit: func(statements ...string) error { return server.Commit(0, statements...) },
	}
}

func realSubject(t *testing.T, server *servers.MySQLServer, database string) subject {
	server.Exec(t, "CREATE DATABASE "+database+" CHARACTER SET utf8mb4")
	s := subject{database: database, dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Addr)
	}}
	application := s.connect(t)
	_, err := application.Execute("SET lock_wait_timeout = 10") // so that DDL behind the reader's transaction fails the test
	require.NoError(t, err)
	s.commit = func(statements ...string) error {
		if len(statements) > 1 {
			statements = slices.Concat([]string{"BEGIN"}, statements, []string{"COMMIT"})
		}
		for _, sql := range statements {
			if _, err := application.Execute(sql); err != nil {
				return errors.Join(err, application.Rollback())
			}
		}
		return nil
	}
	s.lock = func(table string) func() {
		require.NoError(t, s.commit("LOCK TABLES "+table+" WRITE"))
		return func() { require.NoError(t, s.commit("UNLOCK TABLES")) }
	}
	s.rotate = func() { server.Exec(t, "FLUSH BINARY LOGS") }
	s.purge = func() {
		s.rotate()
		// MySQL spares the files of a dump that has not noticed yet that its client is gone.
		require.Eventually(t, func() bool {
			server.Exec(t, "PURGE BINARY LOGS TO '"+readHead(t, application).Name+"'")
			return len(ask(application, "SHOW BINARY LOGS")) == 2
		}, time.Minute, 10*time.Millisecond)
	}
	return s
}

func (s subject) connect(t testing.TB) *client.Conn {
	conn, err := client.ConnectWithDialer(t.Context(), "tcp", "", "root", "", s.database, s.dial)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestFakeAnswersAsMySQLDoes(t *testing.T) {
	mysqld := servers.PrivateMySQL(t, servers.MySQLOptions{Source: "mysql-8.4"})
	for _, options := range []fakemysql.Options{
		{Database: "defaults"},
		{Database: "others", GTIDs: true, FullMetadata: true, MinimalImage: true},
	} {
		t.Run(options.Database, func(t *testing.T) {
			if options.GTIDs {
				mysqld.Exec(t, `SET GLOBAL binlog_row_metadata = FULL, GLOBAL binlog_row_image = MINIMAL, GLOBAL enforce_gtid_consistency = ON;
					SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = ON`)
			}
			fake := fakemysql.New(options)
			defer fake.Close()
			want := observe(t, realSubject(t, mysqld, options.Database), options.GTIDs)
			assert.Equal(t, want, observe(t, fakeSubject(fake, options.Database), options.GTIDs))
			assert.Empty(t, fake.Unsupported())
		})
	}
}

// observe runs the script, and returns all that a client sees, one line for each thing.
func observe(t *testing.T, s subject, byGTID bool) string {
	var seen []string
	note := func(what string, lines ...string) {
		seen = append(append(seen, "> "+what), lines...)
	}
	reader := s.connect(t)
	var start head
	for i, transaction := range script {
		switch i {
		case 1:
			start = readHead(t, reader)
		case len(script) / 2:
			s.rotate()
		}
		err := s.commit(strings.Split(transaction, " ; ")...)
		note(transaction, outcome(err))
		if err != nil { // anything that it left behind shows after the next one
			continue
		}
		// Writes are followed by the rows of every table, and DDL also by the definitions.
		isDDL := !slices.Contains([]string{"INSERT", "UPDATE", "DELETE"}, transaction[:6])
		for _, table := range ask(reader, "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = '"+s.database+"'")[1:] {
			table = strings.Trim(table, `[]"`)
			note(table, ask(reader, "SELECT * FROM "+table)...)
			if isDDL {
				note(table, ask(reader, "SHOW CREATE TABLE "+table)...)
			}
		}
	}
	for _, query := range queries {
		answer := ask(reader, strings.ReplaceAll(query, "DB", s.database))
		assert.Equal(t, outcome(nil), answer[0], query)
		note(query, answer...)
	}
	for _, query := range badQueries {
		note(query, ask(reader, query)...)
	}
	for writes := range slices.Chunk(slices.Concat(chain, chainWrites()), 10) {
		for _, sql := range writes {
			note(sql, outcome(s.commit(sql)))
		}
		for i := range chain {
			note(fmt.Sprint("c", i), ask(reader, fmt.Sprint("SELECT * FROM c", i))...)
		}
	}
	note("a snapshot", observeSnapshot(t, s, reader)...)
	note("a locked table", observeLock(s, reader)...)
	note("the binlog", s.dump(t, start, readHead(t, reader), byGTID)...)
	s.purge()
	note("the purged binlog", s.dump(t, start, readHead(t, reader), byGTID)...)
	return strings.Join(seen, "\n")
}

func observeSnapshot(t *testing.T, s subject, reader *client.Conn) (seen []string) {
	// The application runs the steps that start with an exclamation mark.
	for _, step := range []string{
		"!CREATE TABLE old LIKE orders", "!INSERT INTO old SELECT * FROM orders", "!CREATE TABLE indexed LIKE orders", "!INSERT INTO indexed SELECT * FROM orders",
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY",
		"!UPDATE products SET n = 100", "SELECT n FROM products", "!UPDATE products SET n = 200", "SELECT n FROM products",
		"!ALTER TABLE firms ADD COLUMN late INT DEFAULT 1", "!UPDATE firms SET late = 2", "SELECT * FROM firms",
		"!TRUNCATE orders", "SELECT * FROM orders",
		"!DELETE FROM old", "!RENAME TABLE old TO renamed", "SELECT * FROM renamed",
		"!DELETE FROM indexed", "!ALTER TABLE indexed ADD INDEX (product_id, id)", "SELECT * FROM indexed", "ROLLBACK",
		"START TRANSACTION WITH CONSISTENT SNAPSHOT", "!UPDATE products SET n = 300", "SELECT n FROM products", "COMMIT", "SELECT n FROM products",
	} {
		if write, isWrite := strings.CutPrefix(step, "!"); isWrite {
			require.NoError(t, s.commit(write))
		} else {
			seen = append(append(seen, step), ask(reader, step)...)
		}
	}
	return seen
}

func observeLock(s subject, reader *client.Conn) (seen []string) {
	unlock := s.lock("products")
	for _, sql := range []string{
		"SET lock_wait_timeout = 1", "SELECT COUNT(*) FROM firms", "SELECT COUNT(*) FROM products",
		"SELECT /*+ MAX_EXECUTION_TIME(20) */ 1 FROM firms, products LIMIT 0",
	} {
		seen = append(append(seen, sql), ask(reader, sql)...)
	}
	unlock()
	return append(seen, ask(reader, "SELECT COUNT(*) FROM products")...)
}

func outcome(err error) string {
	if failure, ok := errors.AsType[*mysql.MyError](err); ok {
		return fmt.Sprint("error ", failure.Code)
	}
	return fmt.Sprint(err)
}

// ask returns a statement's outcome, and then its rows. Numbers show without quotes.
func ask(conn *client.Conn, sql string) []string {
	result, err := conn.Execute(sql)
	lines := []string{outcome(err)}
	if err != nil || result.Resultset == nil {
		return lines
	}
	for _, row := range result.Values {
		var values []string
		for _, field := range row {
			if text, isText := field.Value().([]byte); isText {
				values = append(values, fmt.Sprintf("%q", text))
			} else {
				values = append(values, fmt.Sprint(field.Value()))
			}
		}
		lines = append(lines, fmt.Sprint(values))
	}
	if !strings.Contains(sql, "ORDER BY") {
		slices.Sort(lines[1:])
	}
	return lines
}

type head struct {
	mysql.Position
	gtids string
}

func readHead(t testing.TB, conn *client.Conn) head {
	result, err := conn.Execute("SHOW BINARY LOG STATUS")
	require.NoError(t, err)
	row := result.Values[0]
	return head{mysql.Position{Name: string(row[0].AsString()), Pos: uint32(row[1].AsUint64())}, string(row[4].AsString())}
}

// follow starts a dump with go-mysql's own client, which verifies the checksums.
func (s subject) follow(t *testing.T, from head, byGTID bool) (events *replication.BinlogStreamer, stop func()) {
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: 99, Host: "127.0.0.1", Localhost: "reader", User: "root", Dialer: s.dial, Logger: slog.New(slog.DiscardHandler),
		HeartbeatPeriod: 50 * time.Millisecond, VerifyChecksum: true, DisableRetrySync: true, EventCacheCount: 16,
	})
	seen, err := mysql.ParseMysqlGTIDSet(from.gtids)
	require.NoError(t, err)
	if byGTID {
		events, err = syncer.StartSyncGTID(seen)
	} else {
		events, err = syncer.StartSync(from.Position)
	}
	require.NoError(t, err)
	return events, syncer.Close
}

// dump describes the events from one head up to the heartbeat at another.
func (s subject) dump(t *testing.T, from, to head, byGTID bool) (seen []string) {
	events, stop := s.follow(t, from, byGTID)
	defer stop()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		event, err := events.GetEvent(ctx)
		if err != nil {
			return append(seen, outcome(err))
		}
		seen = append(seen, fmt.Sprintf("%s, has a position: %t, %s", event.Header.EventType, event.Header.LogPos != 0, describe(event)))
		if event.Header.EventType == replication.HEARTBEAT_EVENT && event.Header.LogPos == to.Pos && strings.Contains(string(event.RawData), to.Name) {
			return seen
		}
	}
}

// describe leaves out what differs between any two servers: times, IDs and positions.
func describe(event *replication.BinlogEvent) string {
	const headerAndTableID, checksumBytes = replication.EventHeaderSize + 6, 4
	switch decoded := event.Event.(type) {
	case *replication.FormatDescriptionEvent:
		return fmt.Sprintf("%d %x %v", decoded.Version, decoded.EventTypeHeaderLengths, decoded.ChecksumAlgorithm)
	case *replication.GTIDEvent:
		return fmt.Sprint(decoded.CommitFlag, decoded.GNO != 0, time.Since(decoded.ImmediateCommitTime()).Abs() < time.Hour)
	case *replication.QueryEvent:
		return fmt.Sprintf("%s: %s", decoded.Schema, decoded.Query)
	case *replication.TableMapEvent:
		return fmt.Sprintf("%s %x", decoded.Table, event.RawData[headerAndTableID:len(event.RawData)-checksumBytes])
	case *replication.RowsEvent:
		return fmt.Sprintf("%s, flags %d, %#v, without %v", decoded.Table.Table, decoded.Flags, decoded.Rows, decoded.SkippedColumns)
	}
	return ""
}
