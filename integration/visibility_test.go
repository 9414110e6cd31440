package integration

import (
	"fmt"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// TestBinlogAheadOfSelect makes each commit reach the binlog a second before SELECT sees it.
// Each row changes once, so no later event can mend a read that came too early.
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
