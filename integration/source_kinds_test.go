package integration

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/binlog"
	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
	"tailrace/internal/config"
	"tailrace/internal/secret"
)

// disguiseSource has the pipeline's MySQL report these variables, and answer each statement that is a key of replies
// with that key's value.
func disguiseSource(t *testing.T, p *harness.Pipeline, variables, replies map[string]string) {
	t.Helper()
	rows, err := p.Database.DB.Query("SHOW GLOBAL VARIABLES")
	harness.Must(t, err)
	defer rows.Close()
	all := map[string]string{}
	for rows.Next() {
		var name, value string
		harness.Must(t, rows.Scan(&name, &value))
		all[name] = value
	}
	harness.Must(t, rows.Err())
	maps.Copy(all, variables)
	addr := proxy.Rewrite(t, p.Database.Server.Addr, func(statement string) string {
		if !strings.HasPrefix(statement, "SHOW GLOBAL VARIABLES") {
			return cmp.Or(replies[statement], statement)
		}
		var selects []string
		for name, value := range all {
			if strings.Contains(statement, "'"+name+"'") {
				selects = append(selects, fmt.Sprintf("SELECT '%s', '%s' AS value", name, value))
			}
		}
		return strings.Join(selects, " UNION ALL ")
	})
	p.Set("source.url", p.Database.URLAt(addr))
}

func TestOldServersAreRefusedByName(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 1)
	for version, want := range map[string]string{
		"5.6.51-log":          "MySQL 5.6.51 is too old: Tailrace needs MySQL 5.7.9 or later",
		"10.2.44-MariaDB-log": "MariaDB 10.2.44 is too old: Tailrace needs MariaDB 10.3 or later",
	} {
		disguiseSource(t, p, map[string]string{"version": version}, nil)
		problem := runCheck(t, p).only(t, "problem")
		assert.Contains(t, problem.Text, want)
		assert.Contains(t, problem.Fix, "upgrade the server")
		p.Refused(want)
	}
}

func TestCheckRefusesAzuresDefaultRetention(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 1)
	letSeeReplicaDelay(t, p.Database)
	azure := map[string]string{"aad_auth_only": "OFF", "expire_logs_days": "0", "binlog_expire_logs_seconds": "0"}
	disguiseSource(t, p, azure, nil)
	harness.Mentions(t, runCheck(t, p).only(t, "problem").String(), "Azure removes a binlog file",
		"az mysql flexible-server parameter set", "--name binlog_expire_logs_seconds --value 259200")

	azure["binlog_expire_logs_seconds"] = "259200"
	disguiseSource(t, p, azure, nil)
	assert.Empty(t, runCheck(t, p))
}

func TestCheckFindsProxySQLThoughItPassesTheBinlog(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 1)
	letSeeReplicaDelay(t, p.Database)
	disguiseSource(t, p, nil, map[string]string{"select @@version_comment limit 1": "SELECT '(ProxySQL)'"})
	harness.Mentions(t, runCheck(t, p).only(t, "problem").String(), "ProxySQL answers", "fast_forward = 1")

	disguiseSource(t, p, nil, nil) // as with fast_forward
	assert.Empty(t, runCheck(t, p))
}

// MariaDB stands in for every server here, because MySQL 8 takes lower_case_table_names only when it is initialized.
func TestABinlogFilterMatchesADatabaseInAnotherCase(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{Source: "mariadb-10.11", Flags: []string{"--lower-case-table-names=1", "--binlog-do-db=shop"}})
	shop, err := server.CreateDatabase("shop")
	harness.Must(t, err)
	defer shop.DB.Close()
	letSeeReplicaDelay(t, shop)
	harness.CreateCounters(t, shop, "t", 3)
	p := harness.New(t, shop)
	p.AddIndex("{table: t}")
	p.Set("source.url", strings.TrimSuffix(shop.URL(), "shop")+"SHOP")
	found := runCheck(t, p)
	assert.Len(t, found, 1)
	assert.Contains(t, found.only(t, "warning").Text, "the binlog has a filter")
	startEqual(p)
	shop.Exec(t, "UPDATE t SET n = 7 WHERE id = 2; DELETE FROM t WHERE id = 3")
	p.RequireEqual()
}

func TestCheckNamesTheSQLThatMySQL57Lacks(t *testing.T) {
	t.Parallel()
	server := servers.MySQL(t)
	if !server.IsMySQL57() {
		t.Skip("only MySQL 5.7 lacks this SQL")
	}
	x := newRuledIndex(t, server, "CREATE TABLE t (id INT PRIMARY KEY, n INT, j JSON, KEY (n)); INSERT INTO t VALUES (1, 2, '[1]'), (2, 2, '[]')", "{table: t}", "")
	for want, query := range map[string]string{
		"a window function (OVER)":      "SELECT id, SUM(n) OVER (PARTITION BY t.id) AS s FROM t",
		"WITH RECURSIVE":                "WITH RECURSIVE r AS (SELECT 1 AS i UNION SELECT i + 1 FROM r WHERE i < 3) SELECT id FROM t JOIN r ON i = n",
		"a WITH that lists its columns": "WITH c (i) AS (SELECT 1) SELECT id FROM t JOIN c ON i = n",
		"LATERAL":                       "SELECT id, m FROM t, LATERAL (SELECT t.n AS m) l",
		"JSON_TABLE":                    "SELECT id, (SELECT MAX(v) FROM JSON_TABLE(t.j, '$[*]' COLUMNS (v INT PATH '$')) e) AS m FROM t",
		"MEMBER OF":                     "SELECT id FROM t WHERE n MEMBER OF (j)",
		"CAST to DOUBLE":                "SELECT id, CAST(n AS DOUBLE) AS d FROM t",
	} {
		x.setRule(bySQL(query, "id")[0], "")
		assert.Contains(t, runCheck(t, x.Pipeline).only(t, "problem").Text, want+" needs MySQL 8.0 or later")
	}
	x.setRule(`{table: t, fields: {u: "BIN_TO_UUID(n)"}}`, "")
	x.Refused("BIN_TO_UUID needs MySQL 8.0 or later")

	t.Log("a plain WITH works, since it becomes a derived table")
	x.setRule(bySQL("WITH c AS (SELECT n, COUNT(*) AS peers FROM t GROUP BY n) SELECT id, peers FROM t JOIN c ON c.n = t.n", "id")[0],
		"SELECT id, JSON_OBJECT('id', id, 'peers', (SELECT COUNT(*) FROM t AS peer WHERE peer.n = t.n)) FROM t")
	x.follow("INSERT INTO t (id, n) VALUES (3, 2)", "UPDATE t SET n = 1 WHERE id = 1")

	t.Log("a view over a view with a derived table needs a default database")
	x.Stop()
	harness.GrantShowView(t, x.Database)
	x.Database.Exec(t, "CREATE VIEW below AS SELECT id, n FROM (SELECT id, n FROM t) AS d; CREATE VIEW above AS SELECT id, n FROM below")
	x.setRule("{table: above, id: [id]}", "")
	assert.Empty(t, runCheck(t, x.Pipeline))

	t.Log("the query cache is on by default, and off in Tailrace's sessions")
	db := binlog.Connect(config.Source{Network: "tcp", Address: server.Addr, User: "root", Password: secret.Fixed("password", "")})
	defer db.Close()
	setting, err := db.Value(t.Context(), "SELECT @@session.query_cache_type")
	harness.Must(t, err)
	assert.Equal(t, "OFF", setting)
}

func TestMySQL57JoinsADateToAnyText(t *testing.T) {
	t.Parallel()
	server := servers.MySQL(t)
	if !server.IsMySQL57() {
		t.Skip("only MySQL 5.7 converts that text to Latin-1")
	}
	x := newRuledIndex(t, server, `CREATE TABLE t (id INT PRIMARY KEY, day VARCHAR(40));
		CREATE TABLE days (id INT PRIMARY KEY, day DATETIME, KEY (day));
		INSERT INTO t VALUES (1, '2024-01-02'); INSERT INTO days VALUES (5, '2024-01-02')`,
		"{table: t, columns: [id], embed: {days: {table: days, join: days.day = t.day, many: true, value: id}}}",
		"SELECT id, JSON_OBJECT('id', id, 'days', IF(id = 1, JSON_ARRAY(5), JSON_ARRAY())) FROM t")
	x.follow("INSERT INTO t VALUES (2, '😀')")
}
