package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

const overflowsIfBad = "IF(n = 'bad', 9223372036854775807 + LENGTH(n), n)"

// parkedRules park the document of each row of t whose n is not a number.
var parkedRules = map[string]string{
	"the engine rejects a row":            "{table: t, columns: [id, n], mapping: {n: {type: long}}}",
	"the engine rejects a built document": "{table: t, columns: [id], fields: {n: TRIM(n)}, mapping: {n: {type: long}}}",
	"MySQL fails on a field":              "{table: t, columns: [id], fields: {n: \"" + overflowsIfBad + "\"}}",
	"MySQL fails on a SELECT":             "{sql: \"SELECT id, " + overflowsIfBad + " AS n FROM t\", id: [id]}",
}

// newParkedIndex makes rows that are all parked. Each ten have one parent, and each ten parents have one grandparent.
// It also makes a parent 0, without children.
func newParkedIndex(t testing.TB, server *servers.MySQLServer, rule string, rows int) *ruledIndex {
	return newRuledIndex(t, server, fmt.Sprintf(`
		CREATE TABLE g (id INT PRIMARY KEY);
		CREATE TABLE p (id INT PRIMARY KEY, g INT, FOREIGN KEY (g) REFERENCES g (id) ON DELETE CASCADE);
		CREATE TABLE t (id INT PRIMARY KEY, p INT, n VARCHAR(9), FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
		INSERT INTO g SELECT i FROM %s;
		INSERT INTO p SELECT i, CEIL(i / 10) FROM %s;
		INSERT INTO p VALUES (0, NULL);
		INSERT INTO t SELECT i, CEIL(i / 10), 'bad' FROM %s`, harness.Sequence(rows/100), harness.Sequence(rows/10), harness.Sequence(rows)),
		rule, "SELECT id, JSON_OBJECT('id', id, 'n', n) FROM t")
}

// requireBadRowsParked requires the list to hold exactly the bad rows, and the index to hold the others.
func (x *ruledIndex) requireBadRowsParked(after string) {
	x.t.Helper()
	rows, err := x.Database.DB.QueryContext(x.t.Context(), "SELECT id FROM t WHERE n = 'bad' ORDER BY id")
	require.NoError(x.t, err)
	defer rows.Close()
	var bad []string
	for rows.Next() {
		var id string
		require.NoError(x.t, rows.Scan(&id))
		bad = append(bad, id)
	}
	require.NoError(x.t, rows.Err())
	x.requireRight(after, bad...)
}

// countParkedAgain counts the parked documents that have been tried again since an earlier list.
func countParkedAgain(earlier, now []harness.Parked) (count int) {
	seen := map[harness.Parked]bool{}
	for _, each := range earlier {
		seen[each] = true
	}
	for _, each := range now {
		if !seen[each] {
			count++
		}
	}
	return count
}

func TestTheParkedListStaysTrueAndOnlyAffectedDocumentsAreTriedAgain(t *testing.T) {
	t.Parallel()
	for name, rule := range parkedRules {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rows := 200
			if name == "the engine rejects a row" {
				rows = 2500 // a list of this size is compressed in memory
			}
			x := newParkedIndex(t, servers.MySQL(t), rule, rows)
			x.Start()
			x.requireBadRowsParked("the start")
			x.Stop()
			x.Start()
			x.requireBadRowsParked("a restart")
			first := x.Parked()
			for _, statement := range []string{
				"DELETE FROM p WHERE id = 0", "DELETE FROM p WHERE id = 1", "UPDATE t SET n = '1' WHERE id = 11", "DELETE FROM g WHERE id = 2",
			} {
				x.Database.Exec(t, statement)
				x.requireBadRowsParked(statement)
			}
			assert.Zero(t, countParkedAgain(first, x.Parked()))

			x.Do("parked", "retry", x.name, "12")
			x.requireBadRowsParked("a retry")
			assert.Equal(t, 1, countParkedAgain(first, x.Parked()))

			x.Database.Exec(t, "TRUNCATE t; INSERT INTO t VALUES (12, 2, 'bad'), (13, 2, '1')")
			x.requireBadRowsParked("TRUNCATE")
			x.Database.Exec(t, "DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, n VARCHAR(9))")
			x.requireBadRowsParked("DROP")
		})
	}
}

func TestARollbackToAnIndexThatRejectsMostDocumentsIsGivenUp(t *testing.T) {
	t.Parallel()
	const query = "SELECT id, JSON_OBJECT('id', id, 'n', n) FROM t"
	x := newRuledIndex(t, servers.MySQL(t), "CREATE TABLE t (id INT PRIMARY KEY, n VARCHAR(9)); INSERT INTO t SELECT i, i FROM "+harness.Sequence(1100),
		"{table: t, mapping: {n: {type: long}}}", query)
	x.follow()
	previous := x.RealIndex(x.name)
	x.Stop()
	x.setRule("{table: t, mapping: {n: {type: keyword}}}", query)
	x.follow("UPDATE t SET n = 'bad'")
	live := x.RealIndex(x.name)
	require.NotEqual(t, previous, live)

	result := x.Command("reindex", x.name, "--rollback")
	assert.NotZero(t, result.Code)
	harness.Mentions(t, result.Stderr, "given up")
	assert.Equal(t, live, x.RealIndex(x.name))
	x.requireRight("the rollback was given up")

	x.follow("UPDATE t SET n = id")
	x.Do("reindex", x.name, "--rollback")
	assert.Equal(t, previous, x.RealIndex(x.name))
	x.requireRight("the rollback")
}
