package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// recur runs a statement several times a second, until stop is called.
func recur(t *testing.T, database *servers.Database, statement func(round int) string) (stop func()) {
	t.Helper()
	stopping := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for round := 0; ; round++ {
			_, err := database.DB.ExecContext(t.Context(), statement(round))
			if t.Context().Err() != nil || !assert.NoError(t, err) {
				return
			}
			select {
			case <-stopping:
				return
			case <-time.After(300 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() { close(stopping); running.Wait() })
	t.Cleanup(stop)
	return stop
}

// partitionedByID has 300 rows. Those below 100 and those below 200 have a partition each.
var partitionedByID = `CREATE TABLE t (id INT PRIMARY KEY, n INT, kind_id INT) PARTITION BY RANGE (id) (PARTITION p100 VALUES LESS THAN (100),
	PARTITION p200 VALUES LESS THAN (200), PARTITION p300 VALUES LESS THAN (301));
	INSERT INTO t SELECT i, 0, 1 FROM ` + harness.Sequence(300)

func addAndDropAPartition(int) string {
	return `ALTER TABLE t ADD PARTITION (PARTITION brief VALUES LESS THAN (400)); INSERT INTO t VALUES (350, 0, 1);
		ALTER TABLE t DROP PARTITION brief`
}

func TestCopiesEndThoughDDLKeepsComing(t *testing.T) {
	t.Parallel()
	const flatQuery = "SELECT id, JSON_OBJECT('id', id, 'n', n) FROM t"
	embedQuery := "SELECT id, JSON_OBJECT('id', id, 'kind', (SELECT name FROM kinds WHERE kinds.id = t.kind_id)) FROM t"
	const embedRule = "{table: t, columns: [id], embed: {kind: {table: kinds, join: kinds.id = t.kind_id, value: name}}}"
	for name, c := range map[string]struct {
		rule, query string
		ddl         func(round int) string
	}{
		"a partition is dropped": {"{table: t, columns: [id, n]}", flatQuery, addAndDropAPartition},
		"a column is replaced": {"{table: t, columns: [id, n]}", flatQuery, func(round int) string {
			return fmt.Sprintf("ALTER TABLE t DROP COLUMN n, ADD COLUMN n INT DEFAULT %d", round)
		}},
		"an embedded table is reloaded": {embedRule, embedQuery, func(round int) string {
			return fmt.Sprintf("TRUNCATE kinds; INSERT INTO kinds VALUES (2, 'unused'), (%d, 'a')", 1+2*(round%2))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x := newRuledIndex(t, servers.MySQL(t), partitionedByID+"; CREATE TABLE kinds (id INT PRIMARY KEY, name CHAR(9))", c.rule, c.query)
			x.Set("source.copy_rate", 200)
			x.Start()
			stop := recur(t, x.Database, c.ddl)
			x.Wait()
			require.Equal(t, 300, x.Count(x.name, `{"range": {"id": {"lte": 300}}}`), "the first copy")

			// The running copy is probably past these rows, so the wait has to cover the next one too.
			x.Database.Exec(t, "ALTER TABLE t DROP PARTITION p100")
			x.Kill()
			x.Start()
			x.Wait()
			require.Equal(t, 201, x.Count(x.name, `{"range": {"id": {"lte": 300}}}`))
			stop()
			x.requireRight("the last DDL")
		})
	}
}

func TestAReindexEndsThoughDDLKeepsComingAndBringsNothingBack(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), partitionedByID, "{table: t, columns: [id]}", "SELECT id, JSON_OBJECT('id', id) FROM t")
	x.Set("source.copy_rate", 200)
	x.follow()
	first := x.RealIndex(x.name)
	const dropped = `{"range": {"id": {"lt": 100}}}`
	command := harness.Launch(t, x.Dir, nil, harness.Binary(t), "reindex", x.name, "--patience", harness.Patience.String())
	x.Eventually("the new index has rows of the first partition", func() bool {
		all := indexesBehind(t, x.Pipeline, x.name)
		if len(all) < 2 {
			return false
		}
		body, _ := x.Search.Call("GET", "/"+all[1]+"/_doc/1", "") // it fails until the document is there
		return strings.Contains(string(body), `"found":true`)
	})
	x.Database.Exec(t, "ALTER TABLE t DROP PARTITION p100")
	stop := recur(t, x.Database, addAndDropAPartition)
	for least, deadline := 99, time.Now().Add(harness.Patience); command.Running(); time.Sleep(10 * time.Millisecond) {
		found := x.Count(x.name, dropped)
		require.LessOrEqual(t, found, least, "removed documents have come back")
		require.True(t, time.Now().Before(deadline), "the reindex does not end")
		least = found
	}
	result := command.Exit()
	require.Zero(t, result.Code, result.Output())
	assert.NotEqual(t, first, x.RealIndex(x.name))
	assert.Zero(t, x.Count(x.name, dropped))
	x.Do("resync", x.name)
	x.Do("verify", x.name)
	stop()
	x.requireRight("the last DDL")
}
