package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func TestACopyReadsEachRowAboutOnceWhateverTheKey(t *testing.T) {
	t.Parallel()
	const rows = 3000
	keys := []string{"e, b", "a, e, b", "b, e", "a, b DESC", "a DESC, b", "a DESC, b DESC", "e DESC, a, b DESC"}
	database := servers.PrivateMySQL(t, servers.MySQLOptions{Flags: []string{"--performance-schema=ON"}}).NewDatabase(t)
	p := harness.New(t, database)
	for i, key := range keys {
		database.Exec(t, fmt.Sprintf(`CREATE TABLE t%d (e ENUM('z', 'unused', 'y', 'x'), a INT, b INT, note TEXT, PRIMARY KEY (%s));
			INSERT INTO t%[1]d SELECT ELT(1 + i %% 3, 'z', 'y', 'x'), i %% 2, i, REPEAT(' ', 20) FROM %[3]s; ANALYZE TABLE t%[1]d`, i, key, harness.Sequence(rows)))
		p.AddIndex(fmt.Sprintf("{table: t%d}", i))
	}
	p.Set("spot_check", false)
	p.Set("source.copy_rate", 3000) // for pages of 300 rows
	p.Start()
	p.Wait()
	spare := rows / 2.0
	if !database.Server.IsMySQL8() { // MariaDB and MySQL 5.7 read the rows of an ENUM's last label again
		spare = rows * 2 / 3
	}
	for i, key := range keys {
		var fetched int
		harness.Must(t, database.DB.QueryRow("SELECT COUNT_FETCH FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_SCHEMA = ? AND OBJECT_NAME = ?",
			database.Name, fmt.Sprint("t", i)).Scan(&fetched))
		assert.InDelta(t, rows, fetched, spare, key)
	}
	p.RequireEqual()
}

func TestALargeFanOutObeysThePauseAndTheRateOfCopies(t *testing.T) {
	t.Parallel()
	const products = 2500
	x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE brands (id INT PRIMARY KEY, n INT); INSERT INTO brands VALUES (1, 0), (2, 0);
		CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, KEY (brand_id)); INSERT INTO products SELECT i, IF(i = 1, 2, 1) FROM `+harness.Sequence(products),
		"{table: products, columns: [id], embed: {n: {table: brands, join: brands.id = products.brand_id, value: n}}}",
		"SELECT p.id, JSON_OBJECT('id', p.id, 'n', b.n) FROM products p JOIN brands b ON b.id = p.brand_id")
	x.follow()

	x.Do("pause", "copy")
	x.Database.Exec(t, "UPDATE brands SET n = 1 WHERE id = 1")
	awaitHeadline(t, x.Pipeline, "tailrace resume copy")
	x.Database.Exec(t, "UPDATE brands SET n = 2 WHERE id = 2")
	awaitCount(x, 2, 1)
	x.WaitFails()
	require.Zero(t, x.Count(x.name, `{"term": {"n": 1}}`))

	x.Stop()
	const rate = 10
	x.Set("source.copy_rate", rate)
	started := time.Now()
	x.Start()
	x.Eventually("the fan-out is under way", func() bool { return x.Count(x.name, `{"term": {"n": 1}}`) > 0 })
	written := x.Count(x.name, `{"term": {"n": 1}}`)
	assert.LessOrEqual(t, float64(written), 1+rate*time.Since(started).Seconds())

	x.Stop()
	x.Set("source.copy_rate", 1_000_000)
	x.Start()
	x.follow("DO 0")
}
