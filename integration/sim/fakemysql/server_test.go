package fakemysql_test

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/sim/fakemysql"
)

// inBubble runs a test on a fake clock, with a server that has an empty table t. It fails if a goroutine outlives Close.
func inBubble(t *testing.T, options fakemysql.Options, test func(*testing.T, *fakemysql.Server, subject)) {
	synctest.Test(t, func(t *testing.T) {
		options.Database = "shop"
		server := fakemysql.New(options)
		defer server.Close()
		require.NoError(t, server.Commit(0, "CREATE TABLE t (id INT PRIMARY KEY, n INT)"))
		test(t, server, fakeSubject(server, "shop"))
	})
}

func TestCommitsAreLoggedAtOnceAndBecomeVisibleInOrder(t *testing.T) {
	for _, gtids := range []bool{false, true} {
		inBubble(t, fakemysql.Options{GTIDs: gtids}, func(t *testing.T, server *fakemysql.Server, s subject) {
			conn, began := s.connect(t), time.Now()
			start := readHead(t, conn)
			require.NoError(t, server.Commit(time.Second, "INSERT INTO t VALUES (1, 1)"))
			require.NoError(t, server.Commit(3*time.Second, "UPDATE t SET n = n + 1"))
			require.NoError(t, server.Commit(0, "UPDATE t SET n = n + 1"))
			assert.Equal(t, began.Add(3*time.Second), server.AllVisibleAt())
			_, latest, err := server.Latest("SELECT n FROM t")
			require.NoError(t, err)
			assert.Equal(t, [][]any{{int64(3)}}, latest)
			assert.Equal(t, 3, strings.Count(strings.Join(s.dump(t, start, readHead(t, conn), gtids), ""), "XIDEvent"))

			for second, want := range []struct{ n, ongoing, executed string }{{"[<nil>]", "3", ":1"}, {"[1]", "2", ":1-2"}, {"[1]", "2", ":1-2"}, {"[3]", "0", ":1-4"}} {
				time.Sleep(time.Until(began.Add(time.Duration(second) * time.Second)))
				assert.Equal(t, want.n, ask(conn, "SELECT MAX(n) FROM t")[1])
				if gtids {
					assert.Regexp(t, want.executed+"$", readHead(t, conn).gtids)
				} else {
					assert.Contains(t, ask(conn, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")[1], want.ongoing)
				}
			}
		})
	}
}

func TestDDLAndRotationMakeEarlierCommitsVisible(t *testing.T) {
	inBubble(t, fakemysql.Options{}, func(t *testing.T, server *fakemysql.Server, _ subject) {
		requireVisible := func(want int) {
			_, rows, err := server.Query("SELECT id FROM t")
			require.NoError(t, err)
			require.Len(t, rows, want)
		}
		require.NoError(t, server.Commit(time.Hour, "INSERT INTO t VALUES (1, 1)"))
		requireVisible(0)
		require.NoError(t, server.Commit(time.Hour, "CREATE TABLE u LIKE t"))
		requireVisible(1)
		require.NoError(t, server.Commit(time.Hour, "INSERT INTO t VALUES (2, 1)"))
		server.RotateBinlog()
		requireVisible(2)
		assert.Equal(t, time.Now(), server.AllVisibleAt())
	})
}

func TestALockEndsWithItsConnection(t *testing.T) {
	inBubble(t, fakemysql.Options{}, func(t *testing.T, server *fakemysql.Server, s subject) {
		const lock = "SELECT GET_LOCK('a', 0)"
		holder := s.connect(t)
		ask(holder, "SET wait_timeout=20")
		assert.Equal(t, "[1]", ask(holder, lock)[1])
		time.Sleep(19 * time.Second)
		assert.Equal(t, "[0]", ask(s.connect(t), lock)[1])
		time.Sleep(2 * time.Second)
		holder = s.connect(t)
		assert.Equal(t, "[1]", ask(holder, lock)[1])

		server.CutConnections()
		require.Error(t, holder.Ping())
		holder = s.connect(t)
		assert.Equal(t, "[1]", ask(holder, lock)[1])

		server.SetDown(true)
		require.Error(t, holder.Ping())
		_, err := server.Dial(t.Context())
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		server.SetDown(false)
		assert.Equal(t, "[1]", ask(s.connect(t), lock)[1])
	})
}

func TestDelaysSurroundAStatementAndPrecedeADumpedTransaction(t *testing.T) {
	const query, insert = "SELECT id FROM t", "INSERT INTO t VALUES (1, 1)"
	delays := map[string]time.Duration{query: 2 * time.Second, "reply: " + query: 2 * time.Second, "dump: " + insert: time.Minute}
	inBubble(t, fakemysql.Options{Delay: func(what string) time.Duration { return delays[what] }}, func(t *testing.T, server *fakemysql.Server, s subject) {
		conn, began := s.connect(t), time.Now()
		events, stop := s.follow(t, readHead(t, conn), false)
		defer stop()
		require.NoError(t, server.Commit(time.Second, insert))
		require.NoError(t, server.Commit(3*time.Second, "INSERT INTO t VALUES (2, 1)"))
		assert.Equal(t, []string{"[1]"}, ask(conn, query)[1:])
		assert.Equal(t, 4*time.Second, time.Since(began))
		for kind := replication.UNKNOWN_EVENT; kind != replication.XID_EVENT; {
			event, err := events.GetEvent(t.Context())
			require.NoError(t, err)
			kind = event.Header.EventType
		}
		assert.Equal(t, time.Minute, time.Since(began))
	})
}

func TestAReadEndsAtItsDeadline(t *testing.T) {
	inBubble(t, fakemysql.Options{}, func(t *testing.T, _ *fakemysql.Server, s subject) {
		conn, began := s.connect(t), time.Now()
		require.NoError(t, conn.SetReadDeadline(began.Add(time.Second)))
		_, err := conn.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestSQLThatIsNotModelledFailsAndIsListed(t *testing.T) {
	inBubble(t, fakemysql.Options{}, func(t *testing.T, server *fakemysql.Server, s subject) {
		conn := s.connect(t)
		reads := []string{
			"SELECT n FROM t GROUP BY n", "SELECT id FROM t WHERE n = '1'", "SELECT id FROM t WHERE n > 1.5", "SELECT 'é'", "SELECT SLEEP(1)",
			"SELECT * FROM information_schema.VIEWS", "SHOW PROCESSLIST", "SET foreign_key_checks = 0", "DELETE FROM t", "NO SQL AT ALL",
		}
		for _, sql := range reads {
			assert.Equal(t, []string{"error 1235"}, ask(conn, sql), sql)
		}
		writes := []string{"CREATE TABLE u (id INT)", "ALTER TABLE t ADD d DATE", "REPLACE INTO t VALUES (1, 1)"}
		for _, sql := range writes {
			require.Error(t, server.Commit(0, sql))
		}
		assert.Equal(t, []string{"error 1146"}, ask(conn, "SELECT * FROM nothing"))
		listed := server.Unsupported()
		require.Len(t, listed, len(reads)+len(writes))
		for i, sql := range append(reads, writes...) {
			assert.Contains(t, listed[i], sql)
		}
	})
}
