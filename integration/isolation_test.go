package integration

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog"
	"tailrace/integration/harness"
	"tailrace/integration/servers"
	"tailrace/internal/config"
	"tailrace/internal/schema"
	"tailrace/internal/secret"
)

// failsOnOneRow gives an expression that the server cannot evaluate if n is 0, with an error that is no data exception.
func failsOnOneRow(server *servers.MySQLServer) string {
	if !server.IsMySQL8() {
		return "(SELECT 1 UNION ALL SELECT 2 FROM DUAL WHERE n = 0)"
	}
	return "LENGTH(BIN_TO_UUID(REPEAT('a', 16 * n)))"
}

func TestOnlyTheRowThatFailsIsParkedWhateverTheError(t *testing.T) {
	t.Parallel()
	expression := failsOnOneRow(servers.MySQL(t))
	query := fmt.Sprintf("SELECT id, JSON_OBJECT('id', id, 'f', %s) FROM t WHERE n = 1", expression)
	all := newRuledIndexes(t, "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t SELECT i, i <> 500 FROM "+harness.Sequence(1000),
		fmt.Sprintf("{table: t, columns: [id], fields: {f: %q}, where: %q}", expression, expression+" > 0"), query)
	x := all[0]
	x.Start()
	x.requireRight("the start", "500")
	assert.Contains(t, x.Parked()[0].Reason, "MySQL cannot evaluate the rule for this row")
	x.follow("UPDATE t SET n = 1")
}

func TestAValueThatTheOtherColumnCannotHoldMatchesNothing(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `
		CREATE TABLE p (id INT PRIMARY KEY, code VARCHAR(9) CHARSET utf8mb3, KEY (code));
		CREATE TABLE c (id INT PRIMARY KEY, code VARCHAR(9) CHARSET utf8mb4, KEY (code));
		INSERT INTO p VALUES (1, 'a'), (2, '?')`,
		"{table: p, columns: [id], embed: {cs: {table: c, join: c.code = p.code, many: true, value: id}}}",
		"SELECT id, JSON_OBJECT('id', id, 'cs', "+sqlArray("c.id", "c.id", "c WHERE c.code = p.code")+") FROM p")
	x.follow("INSERT INTO c VALUES (1, '😀'), (2, 'a')", "DELETE FROM c")
}

// A statement that follows on the same connection would wait until the server gives up sending the rest, after 20 seconds.
func TestASnapshotThatStopsInTheMiddleOfAResultSendsNothingMore(t *testing.T) {
	t.Parallel()
	d := servers.MySQL(t).NewDatabase(t)
	d.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, text LONGTEXT); INSERT INTO t SELECT i, REPEAT('x', 8000000) FROM "+harness.Sequence(3))
	db := binlog.Connect(config.Source{Network: "tcp", Address: d.Server.Addr, User: d.User, Password: secret.Fixed("password", d.Password), MaxConnections: 3})
	defer db.Close()
	tables, err := db.Describe(t.Context(), schema.Name{Database: d.Name, Table: "t"})
	require.NoError(t, err)
	query := schema.Query{
		From: tables[0].Name.SQL() + " AS t", Keys: []string{"1", "2", "3"}, Limit: 3,
		Parts: []schema.Part{{Alias: "t", Table: tables[0], Values: tables[0].Columns[1:]}},
	}
	enough := errors.New("enough")
	err = db.Snapshot(t.Context(), true, func(run schema.Runner) error { return run(query, func(*schema.Result) error { return enough }) })
	require.EqualError(t, err, enough.Error())
	assert.NoError(t, db.Ping(t.Context()))
}
