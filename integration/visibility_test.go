package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// TestBinlogAheadOfSelect makes each commit reach the binlog a second before SELECT sees it.
// Each row changes once, so no later event can repair a read that came too early.
func TestBinlogAheadOfSelect(t *testing.T) {
	t.Parallel()
	for name, delayNextCommit := range map[string]func(*testing.T, *servers.MySQLServer){
		"semi-sync": func(t *testing.T, server *servers.MySQLServer) {
			t.Helper()
			server.SetSemiSync(t, time.Second)
		},
		"group commit delay": func(t *testing.T, server *servers.MySQLServer) {
			t.Helper()
			if server.IsMariaDB() {
				server.Exec(t, "SET GLOBAL binlog_commit_wait_count = 100, GLOBAL binlog_commit_wait_usec = 1000000")
			} else {
				server.Exec(t, "SET GLOBAL binlog_group_commit_sync_delay = 1000000")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachPosition(t, servers.MySQLOptions{SemiSync: true}, func(t *testing.T, options servers.MySQLOptions) {
				t.Helper()
				server := servers.PrivateMySQL(t, options)
				readWhileCommitsWait(t, server, func() { delayNextCommit(t, server) })
			})
		})
	}
}

func readWhileCommitsWait(t *testing.T, server *servers.MySQLServer, delayNextCommit func()) {
	t.Helper()
	p, _ := counters(t, server, 100)
	p.Database.Exec(t, `CREATE TABLE child (id INT PRIMARY KEY, owner BIGINT, FOREIGN KEY (owner) REFERENCES t (id) ON DELETE CASCADE);
		INSERT INTO child SELECT id, id FROM t`)
	p.AddIndex("{table: child}")
	harness.Binary(t)

	// The copy starts while the first of these is waiting.
	for id := 1; id <= 3; id++ {
		delayNextCommit()
		committed := make(chan error, 1)
		go func() {
			_, err := p.Database.DB.Exec(fmt.Sprintf("BEGIN; UPDATE t SET n = 1 WHERE id = %d; DELETE FROM child WHERE id = %[1]d; COMMIT", id))
			committed <- err
		}()
		if id == 1 {
			time.Sleep(100 * time.Millisecond)
			p.Start()
		}
		harness.Must(t, <-committed)
	}
	p.RequireEqual()

	// Each of these makes Tailrace read rows again.
	for _, statement := range []string{
		"SET binlog_row_image = MINIMAL; UPDATE t SET n = 1 WHERE id = 10; SET binlog_row_image = FULL",
		"SET binlog_row_image = MINIMAL; INSERT INTO t (id, n) VALUES (200, 1); SET binlog_row_image = FULL",
		"DELETE FROM t WHERE id = 11",
		"SET binlog_format = STATEMENT; UPDATE t SET n = 1 WHERE id = 12; SET binlog_format = ROW",
	} {
		delayNextCommit()
		p.Database.Exec(t, statement)
		p.RequireEqual()
	}
}

// A build's snapshot holds a metadata lock, which DDL and then every other query of the table would wait for.
func TestReadCutOffInSilenceDoesNotHoldUpDDL(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), costlySetup, costlyRule, costlyQuery)
	x.Set("spot_check", false)
	front := x.ProxySource()
	x.follow()
	x.Database.Exec(t, fmt.Sprintf("UPDATE t SET cost = %d WHERE id = 1", endlessCost))
	var session string
	x.Eventually("a build has opened its tables", func() bool {
		session = longQuery(t, x.Database)
		return session != ""
	})
	front.Silence()
	x.Freeze()
	_, err := openSession(t, x.Database).ExecContext(t.Context(), // the transaction outlives its query
		"KILL QUERY "+session+"; UPDATE t SET cost = 0; SET lock_wait_timeout = 60; ALTER TABLE t COMMENT 'altered'")
	harness.Must(t, err)
	front.Up()
	x.Thaw()
	x.requireRight("the silence")
}

// Without GTIDs, MySQL counts a transaction that a replica is applying among those that are logged and not yet committed.
func TestAnApplierThatWaitsHoldsUpNoReadOrIsNamed(t *testing.T) {
	t.Parallel()
	options := servers.MySQLOptions{Source: "mysql-8.4"}
	primary, replica := servers.PrivateMySQL(t, options), servers.PrivateMySQL(t, options)
	replica.ReplicateFrom(t, primary)
	r := newReplicated(t, primary, replica)
	r.Database.Exec(t, "CREATE TABLE other (id INT PRIMARY KEY)")
	replica.AwaitReplica(t, primary)
	startEqual(r.Pipeline)
	index := slices.Collect(maps.Keys(r.Status().Indexes))[0]

	blockApplier := func(column string) (release func()) {
		blocker := replica.Open(r.Database.Name) // its one idle connection holds the lock until it is closed
		t.Cleanup(func() { _ = blocker.Close() })
		_, err := blocker.Exec("LOCK TABLES other READ")
		harness.Must(t, err)
		r.Database.Exec(t, "ALTER TABLE other ADD COLUMN "+column+" INT")
		r.Eventually("the applier waits", func() bool {
			var waiting int
			const query = "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE = 'Waiting for table metadata lock'"
			harness.Must(t, replica.Root.QueryRow(query).Scan(&waiting))
			return waiting > 0
		})
		return func() { harness.Must(t, blocker.Close()) }
	}

	// The first copy has seen all that the stream has received, so the next one has nothing to wait for.
	release := blockApplier("a")
	r.Do("resync", index)
	release()

	r.Do("pause", "read")
	r.Database.Exec(t, "TRUNCATE t")
	replica.AwaitReplica(t, primary)
	file, offset := primary.BinlogHead(t)
	release = blockApplier("b")
	r.Do("resume", "read")
	r.Eventually("the status names the transaction", func() bool { return strings.Contains(r.Status().Text, file+":"+offset) })
	release()
	r.requireEqualOnceApplied()
}
