package integration

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// A meter counts what one index costs MySQL and the engine.
type meter struct {
	*ruledIndex
	front *proxy.Search
	// maps is how many child maps the rule needs.
	maps int
}

// startMetered needs a server with the performance schema.
func startMetered(t *testing.T, server *servers.MySQLServer, maps int, setup, rule, query string) *meter {
	t.Helper()
	x := newRuledIndex(t, server, setup, rule, query)
	m := &meter{ruledIndex: x, front: x.ProxyTarget(), maps: maps}
	x.Set("spot_check", false)
	x.follow()
	m.restart(func() {}) // the first copy may have had the maps loaded twice
	return m
}

// restart kills Tailrace, and returns once it has caught up and has its child maps again.
func (m *meter) restart(meanwhile func()) {
	m.t.Helper()
	loaded := func() int { return strings.Count(m.WholeLog(), "loaded a child map") }
	m.Kill()
	before := loaded()
	meanwhile()
	m.follow()
	m.Eventually("the child maps are loaded", func() bool { return loaded() >= before+m.maps })
}

func (m *meter) rowsRead() (rows int) {
	harness.Must(m.t, m.Database.DB.QueryRow("SELECT SUM(COUNT_FETCH) FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_SCHEMA = ?",
		m.Database.Name).Scan(&rows))
	return rows
}

// costs runs statements that change that many documents, and checks that the cost is in proportion.
func (m *meter) costs(documents int, statements string) {
	m.t.Helper()
	rows, writes := m.rowsRead(), len(m.front.Writes(m.name))
	m.Database.Exec(m.t, statements)
	m.Wait()
	assert.LessOrEqual(m.t, m.rowsRead()-rows, 10+8*documents, "rows read after %s", statements)
	assert.LessOrEqual(m.t, len(m.front.Writes(m.name))-writes, 2*documents, "documents written after %s", statements)
	m.requireRight(statements)
}

func TestACascadeCostsWhatItReaches(t *testing.T) {
	t.Parallel()
	// Without the second flag, MySQL 9.6 logs the rows of a cascade, and refuses the updates of "a chain of keys".
	server := servers.PrivateMySQL(t, servers.MySQLOptions{Flags: []string{"--performance-schema=ON", "--loose-innodb-native-foreign-keys=ON"}})
	const both = "ON DELETE CASCADE ON UPDATE CASCADE"

	// Agents 1 to 100 have 2 tickets each, and 800 tickets are open. Each team has 2 agents.
	desk := `CREATE TABLE teams (id INT PRIMARY KEY); INSERT INTO teams SELECT i FROM ` + harness.Sequence(60) + `;
		CREATE TABLE agents (id INT PRIMARY KEY, badge INT UNIQUE, team INT, FOREIGN KEY (team) REFERENCES teams (id) ` + both + `);
		INSERT INTO agents SELECT i, i, (i + 1) DIV 2 FROM ` + harness.Sequence(120) + `;
		CREATE TABLE tickets (id INT PRIMARY KEY, closed_by INT, FOREIGN KEY (closed_by) REFERENCES agents (badge) ON DELETE SET NULL ON UPDATE CASCADE);
		INSERT INTO tickets SELECT i, IF(i <= 200, (i + 1) DIV 2, NULL) FROM ` + harness.Sequence(1000)
	for name, rule := range map[string]string{
		"flat":     "{table: tickets, columns: [id], where: closed_by IS NULL}",
		"built":    "{table: tickets, columns: [id], where: 'COALESCE(closed_by, 0) = 0'}",
		"compiled": "{id: [id], sql: SELECT id FROM tickets WHERE closed_by IS NULL}",
	} {
		t.Run("NULL adds "+name+" documents", func(t *testing.T) {
			m := startMetered(t, server, 2, desk, rule, "SELECT id, JSON_OBJECT('id', id) FROM tickets WHERE closed_by IS NULL")
			m.costs(0, "DELETE FROM agents WHERE id = 120")
			m.costs(2, "DELETE FROM agents WHERE id = 1")
			m.costs(2, "UPDATE agents SET badge = 500 WHERE id = 2")
			m.costs(2, "UPDATE agents SET badge = NULL WHERE id = 2")
			m.costs(4, "DELETE FROM teams WHERE id = 2")
			m.restart(func() { m.Database.Exec(t, "DELETE FROM teams WHERE id = 3; DELETE FROM agents WHERE id = 7") })
		})
	}

	// Users 1 to 100 have 2 posts each, and each post has 5 comments. Each site has 2 users.
	forum := `CREATE TABLE sites (id INT PRIMARY KEY); INSERT INTO sites SELECT i FROM ` + harness.Sequence(60) + `;
		CREATE TABLE users (id INT PRIMARY KEY, site INT, FOREIGN KEY (site) REFERENCES sites (id) ` + both + `);
		INSERT INTO users SELECT i, (i + 1) DIV 2 FROM ` + harness.Sequence(120) + `;
		CREATE TABLE posts (id INT PRIMARY KEY, author INT, FOREIGN KEY (author) REFERENCES users (id) ` + both + `);
		INSERT INTO posts SELECT i, (i + 1) DIV 2 FROM ` + harness.Sequence(200) + `;
		CREATE TABLE comments (id INT PRIMARY KEY, post INT, FOREIGN KEY (post) REFERENCES posts (id) ` + both + `);
		INSERT INTO comments SELECT i, (i + 4) DIV 5 FROM ` + harness.Sequence(1000)
	t.Run("a chain", func(t *testing.T) {
		m := startMetered(t, server, 2, forum, "{table: comments}", "SELECT id, JSON_OBJECT('id', id, 'post', post) FROM comments")
		m.costs(0, "DELETE FROM users WHERE id = 120")
		m.costs(10, "DELETE FROM users WHERE id = 1")
		m.costs(0, "UPDATE posts SET author = 119 WHERE author = 2; DELETE FROM users WHERE id = 2")
		m.costs(10, "UPDATE users SET id = 500 WHERE id = 119; DELETE FROM users WHERE id = 500")
		m.costs(20, "DELETE FROM sites WHERE id = 2")
		m.costs(10, "DELETE FROM users WHERE id = 5; INSERT INTO posts VALUES (9, 6), (10, 6)")
		m.costs(1, "INSERT INTO posts VALUES (300, 117); INSERT INTO comments VALUES (2000, 300)")
		m.costs(1, "DELETE FROM users WHERE id = 117")
		m.restart(func() {
			m.Database.Exec(t, "DELETE FROM users WHERE id = 7; UPDATE posts SET author = 118 WHERE id = 15")
		})
		m.costs(5, "DELETE FROM users WHERE id = 118")
	})

	t.Run("a chain of keys", func(t *testing.T) {
		m := startMetered(t, server, 1, `CREATE TABLE shops (id INT PRIMARY KEY); INSERT INTO shops SELECT i FROM `+harness.Sequence(120)+`;
			CREATE TABLE orders (n INT, shop INT, PRIMARY KEY (shop, n), FOREIGN KEY (shop) REFERENCES shops (id) `+both+`);
			INSERT INTO orders SELECT i % 2, (i + 1) DIV 2 FROM `+harness.Sequence(200)+`;
			CREATE TABLE items (shop INT, n INT, line INT, PRIMARY KEY (shop, n, line), FOREIGN KEY (shop, n) REFERENCES orders (shop, n) `+both+`);
			INSERT INTO items SELECT shop, n, i FROM orders, `+harness.Sequence(5),
			"{table: items, columns: [shop]}", "SELECT CONCAT_WS(':', shop, n, line), JSON_OBJECT('shop', shop) FROM items")
		m.costs(0, "UPDATE shops SET id = 500 WHERE id = 120")
		m.costs(10, "UPDATE shops SET id = 501 WHERE id = 1")
		m.costs(20, "UPDATE shops SET id = 502 WHERE id = 501; UPDATE shops SET id = 503 WHERE id = 502")
		m.costs(10, "DELETE FROM shops WHERE id = 503")
		m.restart(func() { m.Database.Exec(t, "UPDATE shops SET id = 504 WHERE id = 2") })
	})

	t.Run("a tree", func(t *testing.T) {
		m := startMetered(t, server, 1, `CREATE TABLE t (id INT PRIMARY KEY, above INT, FOREIGN KEY (above) REFERENCES t (id) ON DELETE CASCADE);
			INSERT INTO t SELECT i, NULLIF(i DIV 2, 0) FROM `+harness.Sequence(1023)+" ORDER BY i", "{table: t}", "SELECT id, JSON_OBJECT('id', id, 'above', above) FROM t")
		m.costs(1, "DELETE FROM t WHERE id = 1023")
		m.costs(15, "DELETE FROM t WHERE id = 64")
		m.costs(9, "UPDATE t SET above = 1000 WHERE id = 130; DELETE FROM t WHERE id = 1000")
	})
}

// Each of these moves a post to a user in a way that a child map cannot follow, or only seems to move it away.
func TestAChainCascadesAfterChangesThatItsChildMapMisses(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.PrivateMySQL(t, servers.MySQLOptions{}), `CREATE TABLE users (id INT PRIMARY KEY); INSERT INTO users SELECT i FROM `+harness.Sequence(20)+`;
		CREATE TABLE posts (id INT PRIMARY KEY, author INT, FOREIGN KEY (author) REFERENCES users (id) ON DELETE CASCADE ON UPDATE CASCADE);
		INSERT INTO posts SELECT i, i FROM `+harness.Sequence(10)+`;
		CREATE TABLE comments (id INT PRIMARY KEY, post INT, FOREIGN KEY (post) REFERENCES posts (id) ON DELETE CASCADE);
		INSERT INTO comments SELECT i, i FROM `+harness.Sequence(10), "{table: comments}", "SELECT id, JSON_OBJECT('id', id, 'post', post) FROM comments")
	m := &meter{ruledIndex: x, maps: 1}
	x.follow()
	xid := fmt.Sprintf("'%s'", x.name)
	inXA := func(statement, end string) string {
		return fmt.Sprintf("XA START %[1]s; %s; XA END %[1]s; XA PREPARE %[1]s; XA %[3]s %[1]s", xid, statement, end)
	}
	for _, step := range [][2]string{
		{inXA("UPDATE posts SET author = 11 WHERE id = 1", "ROLLBACK"), "1"},
		{inXA("UPDATE users SET id = 102 WHERE id = 2", "COMMIT"), "102"},
		{"SET binlog_format = STATEMENT; UPDATE posts SET author = 13 WHERE id = 3; SET binlog_format = ROW", "13"},
		{"SET binlog_row_image = MINIMAL; UPDATE posts SET author = 14 WHERE id = 4; SET binlog_row_image = FULL", "14"},
		{"ALTER TABLE posts ADD n INT FIRST; UPDATE posts SET author = 15 WHERE id = 5", "15"},
	} {
		m.restart(func() {})
		x.follow(step[0], "DELETE FROM users WHERE id = "+step[1])
	}
}

func TestCascadesShareRefreshes(t *testing.T) {
	t.Parallel()
	const parents = 60
	x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE parents (id INT PRIMARY KEY); INSERT INTO parents SELECT i FROM `+harness.Sequence(parents)+`;
		CREATE TABLE t (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE);
		INSERT INTO t SELECT i, (i + 1) DIV 2 FROM `+harness.Sequence(2*parents),
		"{table: t}", "SELECT id, JSON_OBJECT('id', id, 'parent', parent) FROM t")
	front := x.ProxyTarget()
	x.Set("spot_check", false)
	x.follow()
	var refreshes, searches atomic.Int64
	front.Inject(func(r *proxy.Request) proxy.Fault {
		if strings.HasSuffix(r.URL.Path, "/_refresh") {
			refreshes.Add(1)
		} else if strings.HasSuffix(r.URL.Path, "/_search") {
			searches.Add(1)
		}
		return proxy.Fault{}
	})

	started := time.Now()
	for id := 1; id < parents; id++ {
		x.Database.Exec(t, fmt.Sprint("DELETE FROM parents WHERE id = ", id))
		time.Sleep(50 * time.Millisecond)
	}
	x.Wait()
	seconds := time.Since(started).Seconds()
	assert.LessOrEqual(t, float64(refreshes.Load()), 4+2*seconds, "refreshes")
	assert.LessOrEqual(t, float64(searches.Load()), 4+seconds, "searches")
	x.requireRight("the deletes")
}
