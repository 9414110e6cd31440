package integration

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func TestAwkwardNamesAndSecretsWithoutAFile(t *testing.T) {
	t.Parallel()
	database, search := servers.MySQL(t).NewDatabase(t), servers.Search(t)
	database.Exec(t, "CREATE TABLE `Order Details` (id INT PRIMARY KEY, _id INT, `Order No.` INT, tls_psk TEXT, api_key TEXT);"+
		"INSERT INTO `Order Details` VALUES (1, 2, 3, 'private', 'private'); CREATE TABLE sessions (sessionid CHAR(32) PRIMARY KEY)")
	listen, err := servers.FreeAddr()
	require.NoError(t, err)
	prefix, dir := search.NewIndexName(t)+"_", t.TempDir()
	env := []string{
		"TAILRACE_SOURCE=" + database.URL(), "TAILRACE_TARGET=" + search.URL, "TAILRACE_PREFIX=" + prefix,
		"TAILRACE_LISTEN=" + listen, "TAILRACE_DATA_DIR=" + filepath.Join(dir, "data"),
	}
	checked := harness.Launch(t, dir, env, harness.Binary(t), "check").Exit()
	require.Zero(t, checked.Code, checked.Output())
	harness.Mentions(t, checked.Output(), prefix+"order_details", `"_id_"`, `"tls_psk"`, `"api_key"`, `"sessionid"`)

	run := harness.Launch(t, dir, env, harness.Binary(t), "run")
	requireDocument := func(want string) {
		t.Helper()
		waited := harness.Launch(t, dir, nil, harness.Binary(t), "wait", "--url", "http://"+listen, "--timeout", harness.Patience.Round(time.Second).String()).Exit()
		require.Zero(t, waited.Code, "%s\n%s", waited.Output(), run.Log())
		assert.JSONEq(t, want, string(search.Do(t, "GET", "/"+prefix+"order_details/_source/1", "")))
	}
	requireDocument(`{"id": 1, "_id_": 2, "Order No_": 3}`)
	database.Exec(t, "ALTER TABLE `Order Details` DROP `Order No.`; UPDATE `Order Details` SET _id = 4")
	requireDocument(`{"id": 1, "_id_": 4}`)

	// A reload does not take up a file that has appeared since the start.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tailrace.yaml"), []byte("nonsense: true"), 0o600))
	reloaded := harness.Launch(t, dir, nil, harness.Binary(t), "reload", "--url", "http://"+listen).Exit()
	assert.Equal(t, "Nothing has changed.\n", reloaded.Output())

	// The new table replaces the stages, and would take over the index if names were given afresh.
	database.Exec(t, "CREATE TABLE order_details (id INT PRIMARY KEY); INSERT INTO order_details VALUES (1)")
	requireDocument(`{"id": 1, "_id_": 4}`)
	run.Stop()
	harness.Mentions(t, run.Log(), prefix+"order_details_")
}

func TestDiscoveryLeavesOutATableThatCannotBeDescribed(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	m.Database.Exec(t, "GRANT SELECT ON brands TO "+m.user()+"; GRANT SELECT (id) ON products TO "+m.user()+
		"; REVOKE SELECT ON `"+m.Database.Name+"`.* FROM "+m.user())
	prefix := m.Search.NewIndexName(t) + "_"
	m.Set("tables", "*")
	m.Set("prefix", prefix)
	m.Start()
	m.Wait()
	assert.Contains(t, m.documents(prefix+"brands"), "Fjell")
	harness.Mentions(t, m.Log(), "products gets no new index", "GRANT SELECT ON")
}
