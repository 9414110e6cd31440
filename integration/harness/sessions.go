package harness

import (
	"database/sql"
	"fmt"
	"testing"

	"tailrace/integration/servers"
)

// Session returns one of root's connections, until the test ends. GROUP_CONCAT does not cut its result there.
func Session(t testing.TB, database *servers.Database) *sql.Conn {
	t.Helper()
	conn, err := database.DB.Conn(t.Context())
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = conn.ExecContext(t.Context(), "SET group_concat_max_len = 1000000")
	Must(t, err)
	return conn
}

// GrantShowView gives Tailrace's user the grant that a rule over a view needs.
func GrantShowView(t testing.TB, database *servers.Database) {
	t.Helper()
	database.Exec(t, fmt.Sprintf("GRANT SHOW VIEW ON `%s`.* TO '%s'@'%%'", database.Name, database.User))
}
