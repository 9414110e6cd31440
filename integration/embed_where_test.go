package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// whereNumbers lie at the edges of the types, and between their steps.
var whereNumbers = strings.Fields(`0 -0 0.0 1 -1 2 007 0.5 -0.5 1.50 1.505 1.51 127 128 -128 255 9007199254740992 9007199254740993
	9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809 18446744073709551615 18446744073709551616
	99999999999999999999.999999999 TRUE FALSE`)

// whereLists are the numbers that may share an IN list. Only MySQL can judge a list that mixes a decimal with an integer
// whose top bit is set.
var whereLists = [][]string{
	strings.Fields("0 -0 1 -1 007 127 128 -128 255 9007199254740993 9223372036854775807 9223372036854775808 -9223372036854775808 18446744073709551615 TRUE"),
	strings.Fields(`0 0.0 1 2 0.5 -0.5 1.50 1.505 1.51 255 9007199254740992 9007199254740993 9223372036854775807 -9223372036854775809
		18446744073709551616 99999999999999999999.999999999 FALSE`),
}

var whereColumns = strings.Fields("tiny big unsigned_big price wide t.filled")

func pickFrom(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// randomWhere combines the predicates that leaf gives.
func randomWhere(random *rand.Rand, depth int, leaf func(*rand.Rand) string) string {
	if depth == 0 || random.IntN(4) == 0 {
		return leaf(random)
	}
	return fmt.Sprintf(pickFrom(random, "%s %s %s", "(%s %s %s)", "NOT (%s %s %s)", "NOT %s %s %s"),
		randomWhere(random, depth-1, leaf), pickFrom(random, "AND", "or"), randomWhere(random, depth-1, leaf))
}

func numberPredicate(random *rand.Rand) string {
	pick := func(choices ...string) string { return pickFrom(random, choices...) }
	column, not := pick(whereColumns...), pick("", "NOT ")
	comparison := pick("=", "<>", "!=", "<", "<=", ">", ">=")
	list := whereLists[random.IntN(len(whereLists))]
	return pick(
		column+comparison+pick(whereNumbers...), pick(whereNumbers...)+" "+comparison+" "+column, not+column,
		fmt.Sprintf("%s %sIN (%s, %s, %s)", column, not, pick(list...), pick(list...), pick(list...)),
		fmt.Sprintf("%s %sBETWEEN %s AND %s", column, not, pick(whereNumbers...), pick(whereNumbers...)),
		column+" IS "+not+pick("NULL", "TRUE", "FALSE"), pick("at", "doc", "`note`")+" IS "+not+"NULL",
	)
}

// TestWhereInTheStreamAgreesWithMySQL changes rows that Tailrace may no longer SELECT, so only the stream can judge them.
func TestWhereInTheStreamAgreesWithMySQL(t *testing.T) {
	t.Parallel()
	random, database := harness.Random(t), servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE t (id INT PRIMARY KEY, tiny TINYINT, big BIGINT, unsigned_big BIGINT UNSIGNED, price DECIMAL(5,2),
		wide DECIMAL(29,9), filled INT(5) ZEROFILL, at DATETIME, doc JSON, note TEXT)`)
	p := harness.New(t, database)
	for range harness.Size(12, 300) {
		where := randomWhere(random, random.IntN(4), numberPredicate)
		t.Log(p.AddIndex(fmt.Sprintf("{table: t, columns: [id], where: %q}", where)), where)
	}
	write := func(rows int) {
		var tuples []string
		for range rows {
			tuple := fmt.Sprint(random.IntN(300))
			for range whereColumns {
				tuple += ", " + pickFrom(random, "NULL", pickFrom(random, whereNumbers...), pickFrom(random, whereNumbers...), pickFrom(random, whereNumbers...))
			}
			tuples = append(tuples, fmt.Sprintf("(%s, %s, %s, %s)", tuple, pickFrom(random, "NULL", "'0000-00-00'", "'2024-01-01'"),
				pickFrom(random, "NULL", "'null'", "'{}'"), pickFrom(random, "NULL", "''")))
		}
		database.Exec(t, "SET sql_mode = ''; REPLACE INTO t VALUES "+strings.Join(tuples, ", ")+"; SET sql_mode = DEFAULT")
	}
	write(100)
	startEqual(p)
	database.Exec(t, fmt.Sprintf("REVOKE SELECT ON %s.* FROM %s", database.Name, database.User))
	killSessions(t, database)
	write(600)
	database.Exec(t, "UPDATE t SET id = id + 1000 WHERE id % 7 = 0; DELETE FROM t WHERE id % 11 = 0")
	p.RequireEqual()
}

// whereTexts are equal in some collations and not in others.
var whereTexts = []string{"NULL", "''", "' '", "'a'", "'A'", "'a '", "'ä'", "'Ä'", "'ae'", "'ß'", "'ss'", "'z'", "'1'", "'1.0'"}

func textPredicate(random *rand.Rand) string {
	column, text := pickFrom(random, "general", "unicode", "exact", "german", "bytes"), func() string { return pickFrom(random, whereTexts...) }
	return column + pickFrom(random, " = "+text(), " <> "+text(), " <=> "+text(), " < "+text(), " LIKE "+text(),
		" IN ("+text()+", "+text()+")", " NOT IN ("+text()+", "+text()+")", " IS NULL", " = 1")
}

func TestWhereFollowsCollations(t *testing.T) {
	t.Parallel()
	random, database := harness.Random(t), servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE t (id INT PRIMARY KEY, general VARCHAR(9) COLLATE utf8mb4_general_ci, unicode CHAR(9) COLLATE utf8mb4_unicode_ci,
		exact TEXT COLLATE utf8mb4_bin, german VARCHAR(9) COLLATE latin1_german2_ci, bytes VARBINARY(9))`)
	p := harness.New(t, database)
	for range harness.Size(6, 100) {
		where := randomWhere(random, random.IntN(3), textPredicate)
		t.Log(p.AddIndex(fmt.Sprintf("{table: t, columns: [id], where: %q}", where)), where)
	}
	write := func() {
		tuples := make([]string, 200)
		for id := range tuples {
			tuples[id] = fmt.Sprint("(", id)
			for range 5 {
				tuples[id] += ", " + pickFrom(random, whereTexts...)
			}
		}
		database.Exec(t, "REPLACE INTO t VALUES "+strings.Join(tuples, "), ")+")")
	}
	write()
	startEqual(p)
	write()
	p.RequireEqual()
	database.Exec(t, "ALTER TABLE t MODIFY general VARCHAR(9) COLLATE utf8mb4_bin, MODIFY exact TEXT COLLATE utf8mb4_general_ci")
	p.RequireEqual()
}

// killSessions ends the user's query connections, which would keep a revoked grant.
func killSessions(t *testing.T, database *servers.Database) {
	t.Helper()
	var ids string
	harness.Must(t, database.DB.QueryRow("SELECT COALESCE(GROUP_CONCAT(id), '') FROM information_schema.processlist WHERE user = ? AND command = 'Sleep'",
		database.User).Scan(&ids))
	for id := range strings.SplitSeq(ids, ",") {
		_, _ = database.DB.Exec("KILL " + id) // it may have ended
	}
}

func TestWhereFollowsMySQLWhereAListConfusesSigns(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, tiny TINYINT, big BIGINT UNSIGNED)")
	p := harness.New(t, database)
	for _, where := range []string{"big IN (1.5, -9223372036854775808)", "tiny NOT IN (18446744073709551615, 0.5)"} {
		p.AddIndex(fmt.Sprintf("{table: t, columns: [id], where: %q}", where))
	}
	startEqual(p)
	database.Exec(t, "INSERT INTO t VALUES (1, -1, 9223372036854775808), (2, 2, 2)")
	p.RequireEqual()
}

func TestWhereStaysRightWhereTheStreamCannotJudge(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE owners (id INT PRIMARY KEY); INSERT INTO owners VALUES (1), (2);
		CREATE TABLE t (id INT PRIMARY KEY, n INT, name VARCHAR(9), at DATE, owner INT, FOREIGN KEY (owner) REFERENCES owners (id) ON DELETE SET NULL ON UPDATE CASCADE);
		INSERT INTO t VALUES (1, 1, 'a', '2024-01-01', 1), (2, 2, 'B', '2024-01-01', 2), (3, NULL, NULL, '2024-01-01', NULL)`)
	p := harness.New(t, database)
	for _, where := range []string{"n = 1", "name = 'b'", "at IS NULL", "owner IS NULL OR owner > 5"} {
		p.AddIndex(fmt.Sprintf("{table: t, columns: [id], where: %q}", where))
	}
	startEqual(p)
	for _, statement := range []string{
		"SET binlog_row_image = MINIMAL; UPDATE t SET n = 3 - n; UPDATE t SET id = 4 WHERE id = 2; SET binlog_row_image = FULL",
		"UPDATE owners SET id = 9 WHERE id = 2; DELETE FROM owners WHERE id = 1",
		"ALTER TABLE t MODIFY n VARCHAR(9), MODIFY at DATE NOT NULL; UPDATE t SET n = IF(id = 4, 'one', '1.0 x'), name = 'b' WHERE id > 1",
		"SET sql_mode = ''; UPDATE t SET at = '0000-00-00' WHERE id = 1; SET sql_mode = DEFAULT",
		"SET sql_mode = ''; UPDATE t SET n = IF(id = 1, 'x', 'y'); ALTER TABLE t MODIFY n ENUM('x', 'y'); SET sql_mode = DEFAULT",
		"SET sql_mode = ''; ALTER TABLE t MODIFY n ENUM('y', 'x'), MODIFY at DATE; SET sql_mode = DEFAULT",
	} {
		t.Log(statement)
		database.Exec(t, statement)
		p.RequireEqual()
	}
}

// No stored value changes, but the text that SQL makes of it does.
func TestComputedFieldFollowsAWiderZerofill(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, number INT(3) ZEROFILL); INSERT INTO t VALUES (1, 7)")
	p := harness.New(t, database)
	index := p.AddIndex("{table: t, fields: {label: CONCAT(number)}}")
	p.Start()
	p.Wait()
	database.Exec(t, "ALTER TABLE t MODIFY number INT(6) ZEROFILL")
	p.Wait()
	harness.Mentions(t, string(p.Search.Do(t, "GET", "/"+index+"/_source/1", "")), `"label":"000007"`)
}
