package integration

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

const (
	fiveShards      = "settings: {number_of_shards: 5, number_of_replicas: 0}"
	requiresRouting = "mapping: {_routing: {required: true}}"
)

// besides adds another index to the pipeline of x.
func (x *ruledIndex) besides(rule, query string) *ruledIndex {
	x.t.Helper()
	other := &ruledIndex{Pipeline: x.Pipeline, t: x.t, name: x.Search.NewIndexName(x.t)}
	other.setRule(rule, query)
	return other
}

// copiesOf counts the documents with an id, on all shards.
func copiesOf(t *testing.T, p *harness.Pipeline, index string, id int) int {
	t.Helper()
	p.Search.Do(t, http.MethodPost, "/"+index+"/_refresh", "")
	return p.Count(index, fmt.Sprintf(`{"ids": {"values": ["%d"]}}`, id))
}

// plantEverywhere gives each of five shards a document with an id, unless it has one.
func plantEverywhere(t *testing.T, p *harness.Pipeline, index string, id int, source string) {
	t.Helper()
	for routing := 0; copiesOf(t, p, index, id) < 5; routing++ {
		status, reply, err := p.Search.Request(http.MethodPut, fmt.Sprintf("/%s/_create/%d?routing=%d", index, id, routing), source)
		require.NoError(t, err)
		require.Contains(t, []int{http.StatusCreated, http.StatusConflict}, status, string(reply))
	}
}

func withMinimalImages(statements string) string {
	return "SET binlog_row_image = MINIMAL; " + statements + "; SET binlog_row_image = FULL"
}

func TestRoutedDocumentsFollowTheirRows(t *testing.T) {
	t.Parallel()
	embedded := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE shops (id INT PRIMARY KEY, region VARCHAR(9), note INT);
		INSERT INTO shops SELECT i, CONCAT('r', i), 0 FROM `+harness.Sequence(9)+`;
		CREATE TABLE t (id INT PRIMARY KEY, shop INT, tenant VARCHAR(9), n INT, FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE CASCADE ON UPDATE CASCADE);
		INSERT INTO t SELECT i, 1 + i % 9, CONCAT('"é', i % 7), 0 FROM `+harness.Sequence(90),
		"{table: t, columns: [n], embed: {region: {table: shops, value: region}}, routing: region, "+fiveShards+"}",
		"SELECT t.id, JSON_OBJECT('n', n, 'region', region) FROM t JOIN shops ON shops.id = shop")
	queried := embedded.besides("{sql: 'SELECT t.id, n + note > 0 AS sold FROM t JOIN shops ON shops.id = shop', id: [id], rename: {sold: gone}, routing: gone, "+fiveShards+"}",
		"SELECT t.id, JSON_OBJECT('id', t.id, 'gone', IF(n + note > 0, 1, 0)) FROM t JOIN shops ON shops.id = shop")
	p := embedded.Pipeline
	flat := p.AddIndex("{table: t, routing: tenant, " + requiresRouting + ", " + fiveShards + "}")
	p.AddIndex("{table: t, routing: shop, " + requiresRouting + "}") // one shard
	withoutSpotChecks(p)
	follow := func(statement string) {
		t.Helper()
		p.Database.Exec(t, statement)
		p.RequireEqual()
		embedded.requireRight(statement)
		queried.requireRight(statement)
	}
	p.Start()
	follow("DO 0")
	harness.Mentions(t, string(p.Search.Do(t, http.MethodGet, "/"+flat+"/_mapping", "")), `"_routing":{"required":true}`)
	follow("UPDATE t SET tenant = CONCAT('t', id % 11), shop = 1 + id % 8, n = id % 2; DELETE FROM t WHERE id > 85; UPDATE t SET id = 99 WHERE id = 85")
	follow(withMinimalImages("UPDATE t SET tenant = CONCAT('u', id % 6) WHERE id < 40; UPDATE t SET n = 0 WHERE id > 70; DELETE FROM t WHERE id BETWEEN 50 AND 59"))
	follow("UPDATE shops SET region = CONCAT(region, 'x'), note = id % 2; DELETE FROM shops WHERE id = 8; UPDATE shops SET id = 20 WHERE id = 7")

	// A document without a routing value is parked, and its last good copy stays until the row is mended or deleted.
	p.Database.Exec(t, "UPDATE t SET tenant = NULL WHERE id IN (1, 2); UPDATE t SET tenant = '' WHERE id = 3; INSERT INTO t VALUES (100, 2, NULL, 0)")
	p.RequireEqual("1", "2", "3", "100")
	harness.Mentions(t, fmt.Sprint(p.Parked()), `the routing field "tenant" is NULL`, "is an empty string")
	harness.Mentions(t, p.Command("preview", flat, "1").Stderr, "would be parked", "is NULL")
	assert.Equal(t, []int{1, 0}, []int{copiesOf(t, p, flat, 1), copiesOf(t, p, flat, 100)})
	follow("UPDATE t SET tenant = 'mended' WHERE id = 3; DELETE FROM t WHERE id = 2; DELETE FROM shops WHERE id = 2")

	// Document 4 has the right fields and the wrong routing value, and document 28 is right but has further copies.
	for index, routing := range map[string]string{flat: "u4", embedded.name: "r5x"} {
		source := string(p.Search.Do(t, http.MethodGet, "/"+index+"/_source/4?routing="+routing, ""))
		p.Search.Do(t, http.MethodDelete, "/"+index+"/_doc/4?routing="+routing, "")
		p.Search.Do(t, http.MethodPut, "/"+index+"/_doc/4?routing=wrong", source)
		plantEverywhere(t, p, index, 28, source)
		p.Search.Do(t, http.MethodPut, "/"+index+"/_doc/777?routing=any", source)
		_, found := runVerify(t, p, 1, index)
		assert.Equal(t, "extra 28, extra 777, stale 4", found)
		harness.Mentions(t, p.Command("trace", "--json", index, "4").Stdout, `"stale"`)
		report, _ := runVerify(t, p, 0, index, "--repair")
		assert.Equal(t, 3, report.Repaired)
	}
	follow("DO 0")

	// The sweep of a copy has only ids.
	follow("TRUNCATE t; INSERT INTO t VALUES (4, 3, 'again', 0), (200, 3, 'new', 1)")

	p.Database.Exec(t, "ALTER TABLE t CHANGE tenant customer VARCHAR(9)")
	p.Eventually("the lost field is named", func() bool { return strings.Contains(p.Status().Text, `no top-level field \"tenant\"`) })
	follow("ALTER TABLE t CHANGE customer tenant VARCHAR(9); UPDATE t SET tenant = 'last'")
}

func TestRoutingSurvivesKills(t *testing.T) {
	t.Parallel()
	random, database := harness.Random(t), servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t", harness.Size(300, 5000))
	p := harness.New(t, database)
	flat := p.AddIndex("{table: t, routing: n, " + fiveShards + "}")
	built := &ruledIndex{Pipeline: p, t: t, name: p.Search.NewIndexName(t)}
	built.setRule("{table: t, columns: [n], fields: {lane: n % 7}, routing: lane, "+fiveShards+"}", "SELECT id, JSON_OBJECT('n', n, 'lane', n % 7) FROM t")
	front := p.ProxyTarget()
	requireRight := func(after string) {
		t.Helper()
		p.RequireEqual()
		built.requireRight(after)
	}
	startEqual(p)

	// The process dies between a write and the delete of the old copy.
	front.Inject(func(r *proxy.Request) proxy.Fault {
		return proxy.Fault{Drop: slices.ContainsFunc(r.Writes, func(w proxy.Write) bool { return w.Delete })}
	})
	database.Exec(t, "UPDATE t SET n = id WHERE id <= 20")
	for _, index := range []string{flat, built.name} {
		p.Eventually("a document is on two shards", func() bool {
			p.Search.Do(t, http.MethodPost, "/"+index+"/_refresh", "")
			return p.Count(index, `{"range": {"n": {"gt": 0}}}`) > 0 && p.Count(index, harness.MatchAll) > harness.Size(300, 5000)
		})
	}
	p.Kill()
	front.Inject(nil)
	p.Start()
	requireRight("a kill before the deletes")

	// The writes of a killed process arrive after the next one has moved or deleted their documents.
	late := make(chan struct{})
	release := sync.OnceFunc(func() { close(late) })
	t.Cleanup(release)
	held := front.Faults()
	front.Inject(proxy.EveryBulk(proxy.Fault{Hold: late}))
	database.Exec(t, "UPDATE t SET n = id WHERE id BETWEEN 21 AND 40")
	p.Eventually("writes are on their way", func() bool { return front.Faults() >= held+2 })
	p.Kill()
	front.Inject(nil)
	database.Exec(t, "UPDATE t SET n = n + 1 WHERE id BETWEEN 21 AND 30; DELETE FROM t WHERE id BETWEEN 31 AND 40")
	p.Start()
	p.Wait()
	release()
	p.Eventually("the late writes have been answered", func() bool { return front.BulksInFlight() == 0 })
	p.Search.Do(t, http.MethodPost, "/"+flat+","+built.name+"/_refresh", "")
	requireRight("late writes")

	stopChurn := harness.Churn(t, database, "t", random)
	for range harness.Size(3, 30) {
		written := len(front.Writes(flat))
		database.Exec(t, withMinimalImages(fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id = %d; DELETE FROM t WHERE id = %d", random.IntN(300), random.IntN(300))))
		p.Eventually("more is written", func() bool { return len(front.Writes(flat)) > written })
		time.Sleep(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
		p.Kill()
		p.Start()
	}
	stopChurn()
	requireRight("the kills")
}

func TestRoutingIsAdoptedChangedAndRemoved(t *testing.T) {
	t.Parallel()
	const rows = 40
	x := newRuledIndex(t, servers.MySQL(t), "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t SELECT i, i % 7, i % 9 FROM "+harness.Sequence(rows),
		"{table: t, adopt: true, rename: {a: shop}, routing: a}", "SELECT id, JSON_OBJECT('id', id, 'shop', a, 'b', b) FROM t")
	harness.Mentions(t, runCheck(t, x.Pipeline).only(t, "problem").Text, `no top-level field "a"`)
	x.Refused(`no top-level field "a"`)
	restartWith := func(keys string) {
		t.Helper()
		if x.Running() {
			x.Stop()
		}
		x.setRule("{table: t, adopt: true, rename: {a: shop}, "+keys+"}", x.query)
		x.follow("UPDATE t SET a = a + 1, b = b + 2; DELETE FROM t ORDER BY id LIMIT 1")
	}

	// The other program has routed one document by an outdated value, and has missed a delete.
	fillForeign(t, x, x.name+"_v1", `{"settings": {"number_of_shards": 5, "number_of_replicas": 0}, "aliases": {"`+x.name+`": {}}}`, rows+1, func(i int) (string, string) {
		return fmt.Sprintf(`"_id": "%d", "routing": "%d"`, i, max(i%7, 5/i)), fmt.Sprintf(`{"id": %d, "shop": %d, "b": %d}`, i, i%7, i%9)
	})
	x.setRule("{table: t, adopt: true, rename: {a: shop}, routing: shop}", x.query)
	harness.Mentions(t, fmt.Sprint(runCheck(t, x.Pipeline)), "routing: 1 of 41 sampled documents are not routed by shop")
	restartWith("routing: shop")
	require.Equal(t, x.name+"_v1", x.RealIndex(x.name))

	restartWith("routing: b")
	second := x.RealIndex(x.name)
	require.NotEqual(t, x.name+"_v1", second)

	// Spot checks and healing copies notice further copies of a document that is right.
	x.Drifts = true
	x.Stop() // or a spot check could find new copies after its repair, and rightly blame another writer
	plantEverywhere(t, x.Pipeline, x.name, rows, `{"id": 0}`)
	x.Start()
	x.Eventually("a spot check has the copies removed", func() bool { return copiesOf(t, x.Pipeline, x.name, rows) == 1 })
	x.requireRight("the spot check")
	x.Stop()
	plantEverywhere(t, x.Pipeline, x.name, rows-1, `{"id": 0}`)
	require.NoError(t, os.RemoveAll(x.DataDir()))
	withoutSpotChecks(x.Pipeline)
	x.follow()
	require.Equal(t, second, x.RealIndex(x.name))

	restartWith("")
	require.NotEqual(t, second, x.RealIndex(x.name))
	const routed = `{"exists": {"field": "_routing"}}`
	require.Zero(t, x.Count(x.name, routed))

	// The previous index has routed documents, and is written by id from now on.
	x.Do("reindex", x.name, "--rollback")
	require.Equal(t, second, x.RealIndex(x.name))
	x.follow("DELETE FROM t WHERE id > 30")
	require.Zero(t, x.Count(x.name, routed))

	// Each successor of an adopted index inherits its mapping, which must not go on requiring a routing value.
	restartWith("routing: b, " + requiresRouting)
	restartWith("")
}
