package integration

import (
	"fmt"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

// counters returns a pipeline, not yet started, with one index of a new table t that suits harness.Churn.
func counters(t *testing.T, server *servers.MySQLServer, rows int) (p *harness.Pipeline, index string) {
	t.Helper()
	database := server.NewDatabase(t)
	harness.CreateCounters(t, database, "t", rows)
	p = harness.New(t, database)
	return p, p.AddIndex("{table: t}")
}

// startEqual starts the pipeline, and returns once its first copy is right.
func startEqual(p *harness.Pipeline) {
	p.Start()
	p.RequireEqual()
}

// changeCounters updates, deletes and inserts rows of t. Each round, from 1, touches rows of its own too.
func changeCounters(t *testing.T, database *servers.Database, round int) {
	t.Helper()
	database.Exec(t, fmt.Sprintf("UPDATE t SET n = n + 1; DELETE FROM t WHERE id = %d; INSERT INTO t VALUES (%d, 0, 'added')", round, -round))
}

// eachPosition runs a test by file position, which is MySQL's default, and by GTID.
func eachPosition(t *testing.T, options servers.MySQLOptions, test func(*testing.T, servers.MySQLOptions)) {
	t.Helper()
	for name, gtid := range map[string]bool{"file": false, "gtid": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			chosen := options
			chosen.GTID = gtid
			test(t, chosen)
		})
	}
}
