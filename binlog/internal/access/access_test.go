package access_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/access"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/integration/harness"
	"tailrace/integration/servers"
	"tailrace/internal/config"
	"tailrace/internal/secret"
)

const tables = `
CREATE TABLE p (id INT PRIMARY KEY, parent INT, brand INT, price INT, code VARCHAR(20), ids VARCHAR(99), KEY parent (parent), KEY code (code));
CREATE TABLE link (p INT, tag INT, PRIMARY KEY (p, tag));
CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(20), UNIQUE name (name));
CREATE TABLE bands (id INT PRIMARY KEY, low INT, high INT, KEY low (low));
CREATE TABLE meta (id INT PRIMARY KEY, p INT, k VARCHAR(255), v LONGTEXT, KEY k (k(191)), FULLTEXT (v));
CREATE TABLE texts (id INT PRIMARY KEY, p VARCHAR(20) NOT NULL DEFAULT '' COMMENT 'kept', old VARCHAR(20) CHARSET latin1 DEFAULT 'x', KEY p (p), KEY old (old));
CREATE TABLE wide (a VARCHAR(900), b VARCHAR(900), c TINYTEXT, d BLOB, e VARCHAR(900), f VARCHAR(900)) ROW_FORMAT=COMPACT;`

const fewRows = `
INSERT INTO p VALUES (1, 1, 1, 1, 'a', '1'); INSERT INTO link VALUES (1, 1); INSERT INTO tags VALUES (1, 'a'); INSERT INTO bands VALUES (1, 0, 9);
INSERT INTO meta VALUES (1, 1, 'a', 'a'); INSERT INTO texts VALUES (1, '1', 'a'); INSERT INTO wide VALUES ('', '', '', '', '', '');`

type fixture struct {
	*servers.Database
	mysql *upstream.MySQL
}

func newFixture(t *testing.T, setup string) fixture {
	db := servers.MySQL(t).NewDatabase(t)
	db.Exec(t, setup)
	mysql := upstream.Connect(config.Source{Network: "tcp", Address: db.Server.Addr, User: db.User, Password: secret.Fixed("password", db.Password)})
	t.Cleanup(mysql.DropConnections)
	return fixture{db, mysql}
}

// scans gives the reads that are scans. In the query, @ stands for the database, and #1 and #2 for the keys.
func (f fixture) scans(t *testing.T, sql string) (scans []access.Read) {
	t.Helper()
	with := func(first, second string) string {
		return strings.NewReplacer("@", f.Name+".", "#1", first, "#2", second).Replace(sql)
	}
	require.NoError(t, f.mysql.WithSQL(t.Context(), func(conn upstream.Conn, raw *wire.Conn) error {
		reads, err := access.Judge(t.Context(), conn, raw, access.Query{SQL: with("1", "2"), WithRareKeys: with("900001", "900002")})
		for _, read := range reads {
			if read.Cause != "" {
				read.Table = strings.TrimPrefix(read.Table, f.Name+".")
				scans = append(scans, read)
			}
		}
		return err
	}), sql)
	return scans
}

func TestSmallTablesWithAnIndexAreNotScans(t *testing.T) {
	for _, rows := range []string{"", fewRows} {
		f := newFixture(t, tables+rows)
		for _, sql := range []string{
			"SELECT 1 FROM @p WHERE id IN (#1, #2)",
			"SELECT 1 FROM @link WHERE p = #1 AND tag = #1 OR p = #2 AND tag = #2",
			"SELECT 1 FROM @link WHERE (p, tag) IN ((#1, #1), (#2, #2))",
			"SELECT 1 FROM @p WHERE parent IN (#1, #2) ORDER BY id LIMIT 2000",
			"SELECT 1 FROM @p JOIN @link l ON l.p = p.id JOIN (SELECT id FROM @tags WHERE name > '') t ON t.id = l.tag WHERE p.id IN (#1, #2)",
			"SELECT 1 FROM @p JOIN @tags t ON t.name = 'absent' JOIN @link l ON l.p = p.id AND l.tag = t.id WHERE p.id IN (#1, #2)",
			"SELECT 1 FROM @p JOIN @p q ON q.id = p.parent OR q.code = p.code WHERE p.id IN (#1, #2)",
			"SELECT 1 FROM @p JOIN @tags t ON t.id IN (p.brand, p.parent) WHERE p.id IN (#1, #2)",
			"SELECT 1 FROM @p JOIN @bands b ON p.price BETWEEN b.low AND b.high WHERE p.id IN (#1, #2)",
			"SELECT (SELECT MAX(id) FROM @tags), price FROM @p WHERE id IN (#1, #2)",
			"SELECT 1 FROM @p JOIN @bands USING (id) WHERE p.id IN (#1, #2)",
			"SELECT 1 FROM @texts t JOIN @p ON p.id = t.p WHERE t.id IN (#1, #2)",
			"SELECT (SELECT COUNT(*) FROM @link WHERE link.p = p.id) FROM @p WHERE id IN (#1, #2) AND NOT EXISTS (SELECT 1 FROM @p c WHERE c.parent = p.id)",
			"SELECT 1 FROM @p WHERE id IN (#1, #2) AND id IN (SELECT p FROM @link)",
			"SELECT 1 FROM @p LEFT JOIN (SELECT p, COUNT(*) n FROM @link WHERE p IN (#1, #2) GROUP BY p) c ON c.p = p.id WHERE p.id IN (#1, #2)",
			"SELECT COUNT(*) FROM @link WHERE (p, tag) IN (SELECT id, brand FROM @p WHERE id IN (#1, #2)) GROUP BY p",
			"SELECT 1 FROM (SELECT #1 AS k UNION ALL SELECT #2) AS changed JOIN @p ON p.parent = changed.k + 1",
			`WITH RECURSIVE up AS (SELECT id, parent FROM @p WHERE id IN (#1, #2) UNION SELECT q.id, q.parent FROM up JOIN @p q ON q.id = up.parent)
				SELECT 1 FROM up JOIN @link ON link.p = up.id`,
		} {
			if !strings.HasPrefix(sql, "WITH") || !f.Server.IsMySQL57() {
				assert.Empty(t, f.scans(t, sql), sql)
			}
		}
	}
}

var statement = regexp.MustCompile(`ALTER TABLE [^;]*;`)

func TestTheAdvisedStatementCuresTheScan(t *testing.T) {
	for _, rows := range []string{"", fewRows} {
		f := newFixture(t, tables+rows)
		for _, c := range []struct{ sql, table, fix string }{
			{"SELECT 1 FROM @p WHERE brand IN (#1, #2) ORDER BY id LIMIT 2000", "p", "ADD INDEX (`brand`);"},
			{"SELECT 1 FROM @p JOIN @link l ON l.p = p.id WHERE l.tag IN (#1, #2)", "link", "ADD INDEX (`tag`);"},
			{"SELECT 1 FROM @p JOIN @meta m ON m.p = p.id AND m.k = 'a' WHERE m.v IN ('#1', '#2')", "meta", "ADD INDEX (`k`(191), `v`(191));"},
			{"SELECT (SELECT MAX(v) FROM @meta WHERE p = x.id) FROM @p x WHERE id IN (#1, #2)", "meta", "ADD INDEX (`p`);"},
			{"SELECT 1 FROM @p JOIN @bands b ON b.id = p.id OR b.high = p.price WHERE p.id IN (#1, #2)", "bands", "ADD INDEX (`high`);"},
			{"SELECT 1 FROM @wide WHERE a = '' AND b = '' AND c = '' AND d = '' AND e = '' AND f IN ('#1', '#2')", "wide", "`c`(63), `d`(120)"},
			{"SELECT 1 FROM @p JOIN @texts t ON t.p = p.id WHERE p.id IN (#1, #2)", "texts", "NOT NULL COMMENT 'kept';"},
			{"SELECT 1 FROM @p JOIN @texts t ON t.old = p.code WHERE p.id IN (#1, #2)", "texts", "MODIFY `old` varchar(20) CHARACTER SET utf8mb4"},
		} {
			scans := f.scans(t, c.sql)
			require.Len(t, scans, 1, c.sql)
			assert.Equal(t, c.table, scans[0].Table, c.sql)
			assert.Contains(t, scans[0].Fix, c.fix, c.sql)
			f.Exec(t, statement.FindString(scans[0].Fix))
			assert.Empty(t, f.scans(t, c.sql), "after %s", scans[0].Fix)
		}
	}
}

func TestTheAdvisedComparisonCuresTheScan(t *testing.T) {
	f := newFixture(t, tables+fewRows+"INSERT INTO texts VALUES (2, '007', 'b')")
	for _, sql := range []string{
		"SELECT 1 FROM @p JOIN @texts ON texts.p = p.id %s WHERE p.id IN (#1, #2)",
		"SELECT 1 FROM @p JOIN @meta ON meta.v = p.id AND meta.k = 'a' %s WHERE p.id IN (#1, #2)",
		"SELECT 1 FROM @texts JOIN @p ON CAST(p.id AS CHAR) COLLATE utf8mb4_bin = texts.p %s WHERE texts.id IN (#1, #2)",
	} {
		scans := f.scans(t, fmt.Sprintf(sql, ""))
		require.Len(t, scans, 1, sql)
		assert.NotContains(t, scans[0].Fix, "MODIFY", "that would change the data")
		if alter := statement.FindString(scans[0].Fix); alter != "" {
			f.Exec(t, alter)
		}
		_, addition, _ := strings.Cut(scans[0].Fix, "add to the join: ")
		assert.Empty(t, f.scans(t, fmt.Sprintf(sql, addition)), "after %s", scans[0].Fix)
	}
}

func TestNoIndexIsAdvisedWhereNoneCanHelp(t *testing.T) {
	f := newFixture(t, tables+fewRows)
	for sql, alternative := range map[string]string{
		"SELECT 1 FROM @p JOIN @tags t ON FIND_IN_SET(t.id, p.ids) WHERE p.id IN (#1, #2)":                            "link table",
		"SELECT 1 FROM @p JOIN @tags t ON LOWER(t.name) = p.code WHERE p.id IN (#1, #2)":                              "generated column",
		"SELECT 1 FROM @p JOIN (SELECT tag, MAX(p) p FROM @link GROUP BY tag) c ON c.p = p.id WHERE p.id IN (#1, #2)": "group by",
	} {
		scans := f.scans(t, sql)
		require.Len(t, scans, 1, sql)
		assert.Contains(t, scans[0].Fix, alternative)
		assert.NotContains(t, scans[0].Fix, "ALTER")
	}
}

func TestALargeTableIsJudgedByThePlan(t *testing.T) {
	f := newFixture(t, tables+`INSERT INTO p (id, parent, brand) SELECT i - 1, 900001, (i - 1) DIV 60 FROM `+harness.Sequence(3600)+`; ANALYZE TABLE p`)
	for sql, cause := range map[string]string{
		"SELECT code FROM @p WHERE parent IN (#1, #2)":                              "does not use its index parent",
		"SELECT 1 FROM @p NATURAL JOIN (SELECT 1 AS one) o WHERE brand IN (#1, #2)": "plan uses no index",
	} {
		scans := f.scans(t, sql)
		require.Len(t, scans, 1, sql)
		assert.Contains(t, scans[0].Cause, cause)
	}
}
