package integration

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func TestMistypedDatabase(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t", 1)
	p := harness.New(t, database)
	mistyped, prefix := "x"+database.Name, p.Search.NewIndexName(t)+"_"
	source := strings.TrimSuffix(database.URL(), database.Name) + mistyped
	env := []string{"TAILRACE_SOURCE=" + source, "TAILRACE_TARGET=" + p.Search.URL, "TAILRACE_PREFIX=" + prefix}
	dir := t.TempDir()
	requireRefusals := func(words ...string) {
		t.Helper()
		for _, command := range []string{"check", "init"} {
			result := harness.Launch(t, dir, env, harness.Binary(t), command).Exit()
			assert.Equal(t, 1, result.Code, result.Output())
			harness.Mentions(t, result.Output(), words...)
			assert.NotContains(t, result.Output(), "primary key")
		}
	}
	requireRefusals(fmt.Sprintf("the database %q does not exist (did you mean %q?)", mistyped, database.Name))

	t.Log("the database exists, and the user has no grant in it")
	t.Cleanup(func() { database.Server.Exec(t, "DROP DATABASE IF EXISTS "+mistyped) })
	database.Exec(t, "CREATE DATABASE "+mistyped)
	grant := fmt.Sprintf("GRANT SELECT ON `%s`.* TO '%s'@'%%';", mistyped, database.User)
	requireRefusals(grant)

	t.Log("with the grant, every server admits that it is missing")
	database.Exec(t, grant+" DROP DATABASE "+mistyped)
	requireRefusals("or create it")

	t.Log("run waits for the database, and does not say that all is well")
	p.Set("source.url", source)
	p.Set("tables", "*")
	p.Set("prefix", prefix)
	p.Start()
	p.WaitFails()
	p.Eventually("the status is degraded", func() bool { return p.Status().State == "degraded" })
	harness.Mentions(t, p.Status().Text, "Nothing is indexed", "did you mean")
	harness.Mentions(t, p.Command("wait", "--timeout", "3s").Output(), "does not exist")
	assert.NotContains(t, p.Log(), "up to date")
	database.Exec(t, fmt.Sprintf("CREATE DATABASE %[1]s; CREATE TABLE %[1]s.t (id INT PRIMARY KEY); INSERT INTO %[1]s.t VALUES (7)", mistyped))
	p.Wait()
	assert.JSONEq(t, `{"id": 7}`, string(p.Search.Do(t, "GET", "/"+prefix+"t/_source/7", "")))
	assert.NotContains(t, p.Status().Text, "does not exist")
}

func TestInitTakesAnApplicationsURL(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t", 1)
	p := harness.New(t, database)
	prefix := p.Search.NewIndexName(t) + "_"
	p.Env = []string{"MYSQL_PASSWORD=" + database.Password, "TAILRACE_PREFIX=" + prefix}
	for _, pasted := range []string{
		fmt.Sprintf("jdbc:mysql://%s/%s?user=%s&password=%s&useSSL=false&serverTimezone=UTC", database.Server.Addr, database.Name, database.User, url.QueryEscape(database.Password)),
		fmt.Sprintf("%s:%s@tcp(%s)/%s?parseTime=true", database.User, database.Password, database.Server.Addr, database.Name),
	} {
		p.Do("init", "--force", "--source", pasted, "--target", p.Search.URL)
		written, err := os.ReadFile(filepath.Join(p.Dir, "tailrace.yaml"))
		require.NoError(t, err)
		assert.NotContains(t, string(written), database.Password)
		harness.Mentions(t, p.Command("check").Stdout, "index "+prefix+"t\n", "Problems: 0")
	}
}

func TestSourceAtThePortOfTheEngine(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 1)
	engine, err := url.Parse(p.Search.URL)
	require.NoError(t, err)
	p.Set("source.url", p.Database.URLAt(engine.Host))
	requireCheck(t, p, 1, "HTTP server", "source.url")
}

func TestTLSToAServerThatHasNone(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.PrivateMySQL(t, servers.MySQLOptions{Source: "mariadb-10.11"}), 1) // it generates no certificate
	p.Set("source.tls.ca", servers.NewCertificates(t).CA)
	requireRefused(t, p, "does not offer TLS", "source.tls")
}
