package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// costlySetup has a table t, whose field costlyField takes about a fifth of a second for each unit of a row's cost.
var costlySetup = "CREATE TABLE t (id INT PRIMARY KEY, n INT, cost INT); CREATE TABLE w (id INT PRIMARY KEY);" +
	"INSERT INTO t SELECT i, 0, 0 FROM " + harness.Sequence(64) + "; INSERT INTO w SELECT i FROM " + harness.Sequence(2000)

const (
	costlyField = "(SELECT COUNT(*) FROM w a STRAIGHT_JOIN w b STRAIGHT_JOIN w c WHERE a.id <= t.cost AND b.id <> a.id AND c.id <> b.id)"
	costlyRule  = `{table: t, columns: [id, n], fields: {work: "` + costlyField + `"}}`
	costlyQuery = "SELECT id, JSON_OBJECT('id', id, 'n', n, 'work', cost * 1999 * 1999) FROM t"
	// endlessCost makes a build run until it is killed.
	endlessCost = 2000
)

// longQuery gives the id of a session of Tailrace's whose build has run for a second, or "".
func longQuery(t *testing.T, database *servers.Database) (id string) {
	t.Helper()
	harness.Must(t, database.DB.QueryRow("SELECT COALESCE(MIN(id), '') FROM information_schema.processlist WHERE user = ? AND command = 'Query' AND time > 1",
		database.User).Scan(&id))
	return id
}

func awaitCount(x *ruledIndex, n, documents int) {
	x.t.Helper()
	x.Eventually(fmt.Sprintf("%d documents have n = %d", documents, n), func() bool { return x.Count(x.name, fmt.Sprintf(`{"term": {"n": %d}}`, n)) == documents })
}

func TestACostlyDocumentDelaysNoOther(t *testing.T) {
	t.Parallel()
	all := newRuledIndexes(t, costlySetup, costlyRule, costlyQuery,
		"{table: t, columns: [id], fields: {n: n + 0}}", "SELECT id, JSON_OBJECT('id', id, 'n', n) FROM t")
	x := all[0]
	x.Set("spot_check", false)
	all.follow()
	x.Stop() // on a busy machine, the first copy makes ordinary documents look costly
	x.Start()
	all.follow("UPDATE t SET cost = 2 WHERE id = 1")

	x.Database.Exec(t, fmt.Sprintf("UPDATE t SET cost = %d WHERE id = 1", endlessCost))
	var session string
	x.Eventually("the costly document is being built", func() bool {
		session = longQuery(t, x.Database)
		return session != ""
	})
	x.Database.Exec(t, "UPDATE t SET n = 1")
	awaitCount(x, 1, 63)
	awaitCount(all[1], 1, 64)
	assert.Equal(t, session, longQuery(t, x.Database), "that build is still running")
	x.WaitFails()

	x.Database.Exec(t, "UPDATE t SET cost = 0; KILL QUERY "+session)
	all.follow()
}

func TestWorkThatExceedsTheTimeLimitShrinksUntilOneDocumentIsParked(t *testing.T) {
	t.Parallel()
	limit := "--max-execution-time=400"
	if servers.MySQL(t).IsMariaDB() {
		limit = "--max-statement-time=0.4"
	}
	// Each row takes some milliseconds, so only a part of the table fits into the limit.
	slow := "LENGTH(SHA2(REPEAT('x', 4000000 + n), 512))"
	server := servers.PrivateMySQL(t, servers.MySQLOptions{Flags: []string{limit}})
	x := newRuledIndex(t, server, costlySetup+fmt.Sprintf("; UPDATE t SET cost = %d WHERE id = 7", endlessCost),
		fmt.Sprintf(`{table: t, columns: [id, n], where: %q, fields: {work: %q}}`, slow+" > 0", costlyField), costlyQuery)
	x.Start()
	x.requireRight("the start", "7")
	harness.Mentions(t, x.Parked()[0].Reason, "too much for the server", "To fix it")
	x.follow("UPDATE t SET cost = 0, n = 1")
}

func TestAGiantParentIsParkedAndTheOthersFollow(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), "CREATE TABLE p (id INT PRIMARY KEY, n INT); CREATE TABLE c (id INT PRIMARY KEY, p_id INT, KEY (p_id));"+
		"INSERT INTO p SELECT i, 0 FROM "+harness.Sequence(20)+"; INSERT INTO c SELECT i, IF(i <= 20, i, 1) FROM "+harness.Sequence(100_500),
		"{table: p, embed: {cs: {table: c, join: c.p_id = p.id, many: true, value: id}}}",
		"SELECT id, JSON_OBJECT('id', id, 'n', n, 'cs', JSON_ARRAY(id)) FROM p")
	x.Start()
	x.requireRight("the start", "1")
	for range 20 {
		x.Database.Exec(t, "UPDATE p SET n = n + 1")
	}
	x.requireRight("the changes", "1")
	x.follow("DELETE FROM c WHERE id > 20")
}

func TestALockedTableDelaysNeitherOtherIndexesNorTheApplication(t *testing.T) {
	t.Parallel()
	const flat = "SELECT id, JSON_OBJECT('id', id, 'n', n) FROM other"
	all := newRuledIndexes(t, `CREATE TABLE brands (id INT PRIMARY KEY, name TEXT); INSERT INTO brands VALUES (1, 'a');
		CREATE TABLE products (id INT PRIMARY KEY, n INT, brand_id INT); CREATE TABLE other (id INT PRIMARY KEY, n INT); INSERT INTO other VALUES (1, 0);
		INSERT INTO products SELECT i, 0, 1 FROM `+harness.Sequence(64), append([]string{
		"{table: other}", flat, "{table: other, columns: [id], fields: {n: n + 0}}", flat,
		"{table: products, columns: [id, n], embed: {name: {table: brands, join: brands.id = products.brand_id, value: name}}}",
		"SELECT id, JSON_OBJECT('id', id, 'n', n, 'name', 'a') FROM products",
	}, bySQL("SELECT p.id, p.n, b.name FROM products p JOIN brands b ON b.id = p.brand_id", "id", "n", "name")...)...)
	x := all[0]
	all.follow()

	locker, application := openSession(t, x.Database), openSession(t, x.Database)
	_, err := locker.ExecContext(t.Context(), "LOCK TABLES brands WRITE")
	require.NoError(t, err)
	for n := 1; n <= 8; n++ {
		// The ALTER fails if Tailrace keeps its lock on products while it waits for brands.
		_, err = application.ExecContext(t.Context(), fmt.Sprintf(`SET lock_wait_timeout = 1; UPDATE products SET n = %d; UPDATE other SET n = %[1]d;
			DO SLEEP(0.05); ALTER TABLE products COMMENT '%[1]d'; SET lock_wait_timeout = DEFAULT`, n))
		require.NoError(t, err)
		awaitCount(all[0], n, 1)
		awaitCount(all[1], n, 1)
	}
	awaitHeadline(t, x.Pipeline, "has locked "+x.Database.Name+".brands")
	_, err = locker.ExecContext(t.Context(), "UNLOCK TABLES")
	require.NoError(t, err)
	all.follow()
}

func TestAnIndexWhoseBulkRequestsHangDelaysNoOther(t *testing.T) {
	t.Parallel()
	const query = "SELECT id, JSON_OBJECT('id', id, 'n', n) FROM t"
	all := newRuledIndexes(t, costlySetup, "{table: t, columns: [id, n]}", query, "{table: t, exclude: [cost]}", query)
	front := all[0].ProxyTarget()
	all.follow()
	release := holdRequests(front, all[0].name)
	for id := 1; id <= 32; id++ { // one at a time, so that each of the index's workers starts a request
		all[0].Database.Exec(t, fmt.Sprint("DO SLEEP(0.01); UPDATE t SET n = 1 WHERE id = ", id))
	}
	awaitCount(all[1], 1, 32)
	release()
	all.follow()
}

func TestCascadeSearchesAndComparisonsShrinkToWhatTheEngineTakes(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE p (id INT PRIMARY KEY);
		CREATE TABLE c (id INT PRIMARY KEY, p_id INT, FOREIGN KEY (p_id) REFERENCES p (id) ON DELETE CASCADE);
		INSERT INTO p SELECT i FROM `+harness.Sequence(400)+"; INSERT INTO c SELECT id, id FROM p",
		"{table: c, columns: [id]}", "SELECT id, JSON_OBJECT('id', id) FROM c")
	front := x.ProxyTarget()
	x.follow()
	x.Search.Do(t, "PUT", "/"+x.name+"/_settings", `{"index.max_terms_count": 50}`)
	x.follow("DELETE FROM p WHERE id > 200")

	tooLarge := proxy.LimitSize(300)
	front.Inject(func(request *proxy.Request) proxy.Fault {
		if strings.HasSuffix(request.URL.Path, "/_mget") {
			return tooLarge(request)
		}
		return proxy.Fault{}
	})
	x.Do("verify", x.name)
	assert.Positive(t, front.Faults())
}

func TestAnIndexThatCannotBeWrittenDoesNotStopTheOthersAtTheDiskCap(t *testing.T) {
	t.Parallel()
	all := newRuledIndexes(t, "CREATE TABLE t (id INT PRIMARY KEY, n INT, body LONGTEXT); CREATE TABLE other (id INT PRIMARY KEY, n INT);"+
		"INSERT INTO other VALUES (1, 0); INSERT INTO t SELECT i, 0, '' FROM "+harness.Sequence(8),
		"{table: t}", "SELECT id, JSON_OBJECT('id', id, 'n', n, 'body', body) FROM t", "{table: other}", "SELECT id, JSON_OBJECT('id', id, 'n', n) FROM other")
	x := all[0]
	x.Set("queue.max_disk", "32MiB")
	all.follow()
	x.Search.Do(t, "PUT", "/"+x.name+"/_settings", `{"index.blocks.write": true}`)
	x.Database.Exec(t, "UPDATE t SET n = 2; DELETE FROM t WHERE id = 8; UPDATE t SET body = REPEAT('x', 500000)"+strings.Repeat("; UPDATE t SET n = n + 1", 10))
	x.Database.Exec(t, "UPDATE t SET body = ''; UPDATE other SET n = 1")
	awaitCount(all[1], 1, 1)
	x.WaitFails()
	x.Search.Do(t, "PUT", "/"+x.name+"/_settings", `{"index.blocks.write": false}`)
	all.follow()
}
