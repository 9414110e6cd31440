package integration

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

const healedRows = 2000

// healedItems gives the statements that make a table of items under a name. Its first partition holds 1% of the rows.
func healedItems(name, rows string) string {
	return fmt.Sprintf(`CREATE TABLE %s (id INT PRIMARY KEY, kind_id INT, n INT, KEY (kind_id))
		PARTITION BY RANGE (id) (PARTITION oldest VALUES LESS THAN (21), PARTITION rest VALUES LESS THAN MAXVALUE);
		INSERT INTO %[1]s %s`, name, rows)
}

// countWrites returns a function that counts the writes and deletes which an index has taken since it was last called.
func countWrites(engine *proxy.Search) func(index string) int {
	seen := map[string]int{}
	return func(index string) int {
		before := seen[index]
		seen[index] = len(engine.Writes(index))
		return seen[index] - before
	}
}

func TestHealingWritesOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{})
	const joined = "SELECT i.id, JSON_OBJECT('id', i.id, 'n', n, 'kind', name, 'currency', code) FROM items i LEFT JOIN kinds k ON k.id = kind_id LEFT JOIN currency c ON c.id = 1"
	flat := newRuledIndex(t, server, healedItems("items", "SELECT i, i % 100, 0 FROM "+harness.Sequence(healedRows))+`;
		CREATE TABLE kinds (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO kinds SELECT i - 1, 'old' FROM `+harness.Sequence(100)+`;
		CREATE TABLE currency (id INT PRIMARY KEY, code CHAR(3)); INSERT INTO currency VALUES (1, 'EUR')`,
		"{table: items, columns: [id, n]}", "SELECT id, JSON_OBJECT('id', id, 'n', n) FROM items")
	all := ruledIndexes{flat}
	for rule, query := range map[string]string{
		"{table: items, columns: [id, n], embed: {kind: {table: kinds, join: kinds.id = items.kind_id, value: name}}}":                                                strings.Replace(joined, ", 'currency', code", "", 1),
		"{id: [id], sql: 'SELECT i.id, i.n, k.name AS kind, c.code AS currency FROM items i LEFT JOIN kinds k ON k.id = i.kind_id LEFT JOIN currency c ON c.id = 1'}": joined,
	} {
		x := &ruledIndex{Pipeline: flat.Pipeline, t: t, name: flat.Search.NewIndexName(t)}
		x.setRule(rule, query)
		all = append(all, x)
	}
	p := flat.Pipeline
	p.Set("spot_check", false)
	engine := p.ProxyTarget()
	var compared atomic.Int64 // documents
	engine.Inject(countCompared(&compared))
	all.follow()
	assert.Zero(t, compared.Load(), "a first copy compares nothing")
	written := countWrites(engine)
	for _, x := range all {
		require.Equal(t, healedRows, written(x.name))
	}

	// drift changes, deletes and inserts 20 rows in all.
	drift := func(table string, round int) string {
		return fmt.Sprintf(`UPDATE %s SET n = n + 1 WHERE id %% 200 = 50; DELETE FROM %[1]s WHERE id BETWEEN %[2]d01 AND %[2]d05;
			INSERT INTO %[1]s SELECT %[2]d0000 + i, 99, 0 FROM %[3]s`, table, round, harness.Sequence(5))
	}
	exec := func(statements ...string) func() {
		return func() { p.Database.Exec(t, strings.Join(statements, "; ")) }
	}
	unseen := func(statements string, lose func()) func() {
		return func() {
			p.Stop()
			p.Database.Exec(t, statements)
			lose()
			p.Start()
		}
	}
	purge := func() { server.PurgeBinlogs(t) }
	for _, c := range []struct {
		cause       string
		happen      func()
		flat, built int
	}{
		{"a purged binlog", unseen(drift("items", 1), purge), 20, 20},
		{"a lost data directory", unseen(drift("items", 2), func() { require.NoError(t, os.RemoveAll(p.DataDir())) }), 20, 20},
		{"a swapped table", exec(healedItems("shadow", "SELECT * FROM items"), drift("shadow", 3), "RENAME TABLE items TO old, shadow TO items"), 20, 20},
		{"a restored dump", exec("CREATE TABLE dump LIKE items; INSERT INTO dump SELECT * FROM items", drift("dump", 4),
			"SET foreign_key_checks = 0; DROP TABLE items", healedItems("items", "SELECT * FROM dump"), "SET foreign_key_checks = 1"), 20, 20},
		{"a dropped partition", exec("ALTER TABLE items DROP PARTITION oldest"), 20, 20},
		{"a reloaded lookup table", exec("TRUNCATE kinds; INSERT INTO kinds SELECT i - 1, IF(i = 51, 'new', 'old') FROM " + harness.Sequence(100)), 0, 20},
		{"a table of one row that is reloaded with the same", exec("TRUNCATE currency; INSERT INTO currency VALUES (1, 'EUR')"), 0, 0},
	} {
		c.happen()
		for _, x := range all {
			x.requireRight(c.cause)
			want := c.built
			if x == flat {
				want = c.flat
			}
			assert.Equal(t, want, written(x.name), "after %s, in the index for %s", c.cause, x.query)
		}
	}

	compared.Store(0)
	unseen("UPDATE items SET n = n + 1", purge)()
	for _, x := range all {
		x.requireRight("a change of every row")
		assert.Equal(t, healedRows-20, written(x.name))
	}
	assert.Positive(t, compared.Load())
	assert.Less(t, compared.Load(), int64(len(all)*healedRows/4), "when most documents differ, few are compared")
}

// countCompared counts the documents that are read by id.
func countCompared(count *atomic.Int64) proxy.Rule {
	return func(r *proxy.Request) proxy.Fault {
		if strings.HasSuffix(r.URL.Path, "/_mget") {
			count.Add(int64(1 + strings.Count(string(r.Sent), ",")))
		}
		return proxy.Fault{}
	}
}

// swap gives the statements that replace a table with a copy of it, to which the change is made first.
func swap(table, change string) string {
	return fmt.Sprintf("CREATE TABLE shadow LIKE %s; INSERT INTO shadow SELECT * FROM %[1]s; %s; RENAME TABLE %[1]s TO old, shadow TO %[1]s; DROP TABLE old", table, change)
}

func TestHealingSkipsNoDocumentThatOnlySeemsRight(t *testing.T) {
	t.Parallel()
	database := servers.PrivateMySQL(t, servers.MySQLOptions{}).NewDatabase(t)
	database.Exec(t, `CREATE TABLE t (id INT PRIMARY KEY, n VARCHAR(9), attrs JSON);
		INSERT INTO t SELECT i, '1', '{"a": 1, "b": 2}' FROM `+harness.Sequence(50))
	p := harness.New(t, database)
	p.Set("spot_check", false)
	engine := p.ProxyTarget()
	pipeline := p.Search.NewIndexName(t)
	p.Search.Do(t, http.MethodPut, "/_ingest/pipeline/"+pipeline, `{"processors": []}`)
	ingested, parking := p.Search.NewIndexName(t), p.Search.NewIndexName(t)
	p.Set("indexes."+ingested, map[string]any{"table": "t", "settings": map[string]any{"default_pipeline": pipeline}})
	p.Set("indexes."+parking, map[string]any{"table": "t", "mapping": map[string]any{"n": map[string]any{"type": "integer"}}})
	p.Start()
	p.Wait()
	database.Exec(t, "UPDATE t SET n = 'text' WHERE id = 1")
	p.Wait()
	require.Len(t, p.Parked(), 1)
	written := countWrites(engine)
	written(ingested)

	database.Exec(t, swap("t", `UPDATE shadow SET n = '1'; UPDATE shadow SET attrs = '{"a": 1}' WHERE id = 2`))
	p.Wait()
	assert.Empty(t, p.Parked(), "the parked row equals its old document again")
	assert.Equal(t, 2, written(ingested), "a field that the row has lost is not taken for one that the pipeline adds")

	// A restore brings a new column. The update reaches the index before the mapping has that column, since XA is not withheld.
	database.Exec(t, "CREATE TABLE dump AS SELECT * FROM t; DROP TABLE t")
	p.Eventually("the grace has begun", func() bool { return strings.Contains(p.Status().Text, "grace time") })
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, n VARCHAR(9), attrs JSON, m INT); INSERT INTO t SELECT *, 0 FROM dump")
	p.Eventually("the table is back", func() bool { return strings.Contains(p.Status().Text, "is back") })
	database.Exec(t, "XA START 'm'; UPDATE t SET m = 7 WHERE id = 3; XA END 'm'; XA PREPARE 'm'; XA COMMIT 'm'")
	p.Wait()
	assert.Equal(t, 1, p.Count(parking, `{"term": {"m": 7}}`))
}

func TestHealingKeepsSealedReferencesAndResumesAfterAKill(t *testing.T) {
	t.Parallel()
	const rows = 600
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (0), (1);
		CREATE TABLE t (id INT PRIMARY KEY, parent_id INT, n INT, FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE);
		INSERT INTO t SELECT i, i % 2, 0 FROM `+harness.Sequence(rows))
	p := harness.New(t, database)
	index := p.AddIndex("{table: t}")
	p.Set("spot_check", false)
	p.Set("seal_secret", "too short")
	p.Refused("seal_secret", "at least 24")
	p.Set("seal_secret", strings.Repeat("0123456789", 3))
	engine := p.ProxyTarget()
	startEqual(p)
	written := countWrites(engine)
	written(index)

	p.Stop()
	require.NoError(t, os.RemoveAll(p.DataDir()))
	database.Exec(t, "UPDATE t SET n = 1 WHERE id IN (1, 599); DELETE FROM t WHERE id IN (2, 600)")
	var comparisons atomic.Int64
	engine.Inject(func(r *proxy.Request) proxy.Fault {
		return proxy.Fault{Drop: strings.HasSuffix(r.URL.Path, "/_mget") && comparisons.Add(1) > 1}
	})
	p.Start()
	p.Eventually("the first page is healed", func() bool { return len(engine.Writes(index)) > rows })
	p.WaitFails()
	assert.NotEqual(t, "ok", p.Status().State)
	p.Kill()
	engine.Inject(nil)
	startEqual(p)
	assert.InDelta(t, 4, written(index), 1) // the write before the kill may be repeated

	database.Exec(t, "DELETE FROM parent WHERE id = 1")
	p.RequireEqual()
}
