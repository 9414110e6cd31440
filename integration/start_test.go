package integration

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

func TestBadConfigurationIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		path  string // under the index if it starts with a dot
		value any
		words []string
	}{
		"unknown key":    {"queue.flusj", "sync", []string{"tailrace.yaml:", "flusj", `"flush"`}},
		"bad choice":     {"queue.flush", "never", []string{"tailrace.yaml:", "async", "sync"}},
		"bad size":       {"queue.max_disk", "plenty", []string{"tailrace.yaml:", "max_disk", "GiB"}},
		"unset variable": {"token", "${NO_SUCH_TOKEN}", []string{"NO_SUCH_TOKEN"}},
		"no target":      {"target", nil, []string{"target.url"}},
		"unknown table":  {".table", "prodcts", []string{"tailrace.yaml:", "prodcts", "products"}},
		"unknown column": {".exclude", []string{"noet"}, []string{"tailrace.yaml:", "noet", "note"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := servers.MySQL(t).NewDatabase(t)
			harness.CreateCounters(t, database, "products", 1)
			p := harness.New(t, database)
			index, path := p.AddIndex("{table: products}"), c.path
			if strings.HasPrefix(path, ".") {
				path = "indexes." + index + path
			}
			p.Set(path, c.value)
			if result := p.Refused(c.words...); result.Code != 2 {
				t.Errorf("exit status %d, want 2", result.Code)
			}
		})
	}
}

func TestWrongPasswordIsRefused(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 1)
	p.Set("source.url", strings.Replace(p.Database.URL(), p.Database.Password, "not-this-one", 1))
	if result := p.Refused("password", p.Database.User); strings.Contains(result.Output(), "not-this-one") {
		t.Error("the message holds the password")
	}
}

func TestMissingGrantIsRefused(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 1)
	p.Database.Exec(t, "REVOKE REPLICATION SLAVE ON *.* FROM "+p.Database.User)
	p.Refused("GRANT", "REPLICATION SLAVE")
}

func TestUnusableBinlogIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options servers.MySQLOptions
		words   []string
	}{
		"off":       {servers.MySQLOptions{NoBinlog: true}, []string{"log_bin|log-bin"}},
		"statement": {servers.MySQLOptions{Flags: []string{"--binlog-format=STATEMENT"}}, []string{"binlog_format", "ROW"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, _ := counters(t, servers.PrivateMySQL(t, c.options), 1)
			p.Refused(c.words...)
		})
	}
}

func TestSecondProcessOnADataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 10)
	startEqual(p)
	second := p.Twin()
	second.Set("data_dir", p.DataDir())
	second.Refused(p.DataDir(), "another|in use|already")
	changeCounters(t, p.Database, 1)
	p.RequireEqual()
}

func TestSecondCopyOfAPipelineIsRefused(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 10)
	startEqual(p)
	second := p.Twin()
	front := second.ProxyTarget()
	second.Start()
	second.Eventually("it waits for the first to go", func() bool { return strings.Contains(second.Status().Text, "no other Tailrace") })
	time.Sleep(500 * time.Millisecond)
	second.Stop()
	second.Refused(index, "another|already")
	if writes := front.Writes(index); len(writes) > 0 {
		t.Errorf("the second copy wrote %d documents", len(writes))
	}
	changeCounters(t, p.Database, 1)
	p.RequireEqual()
}

func TestForeignIndexNeedsAdopt(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 10)
	p.Search.Do(t, http.MethodPut, "/"+index+"/_doc/theirs?refresh=true", `{"author": "another program"}`)
	p.Refused(index, "adopt: true")
	if count := p.Count(index, harness.MatchAll); count != 1 {
		t.Fatalf("the refused index has %d documents, want its one", count)
	}
	p.Set("indexes."+index+".adopt", true)
	startEqual(p)
}

func TestEmptyIndexIsUsedAsItIs(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 10)
	p.Search.Do(t, http.MethodPut, "/"+index, `{"mappings": {"properties": {"note": {"type": "keyword"}}}}`)
	startEqual(p)
	if count := p.Count(index, `{"term": {"note": "row 7"}}`); count != 1 {
		t.Errorf("the index's own mapping finds %d documents, want 1", count)
	}
}

func TestServersDownAtStartAreRetried(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 10)
	source, target := p.ProxySource(), p.ProxyTarget()
	source.Down()
	target.Inject(proxy.Outage)
	p.Start()
	p.Eventually("MySQL is tried twice", func() bool { return source.Faults() >= 2 })
	p.WaitFails()
	source.Up()
	p.Eventually("the engine is tried twice", func() bool { return target.Faults() >= 2 })
	p.WaitFails()
	target.Inject(nil)
	p.RequireEqual()
}

func TestRunsWithoutAFile(t *testing.T) {
	t.Parallel()
	database, search := servers.MySQL(t).NewDatabase(t), servers.Search(t)
	database.Exec(t, `CREATE TABLE Users (id INT PRIMARY KEY, name TEXT, password_hash TEXT); INSERT INTO Users VALUES (1, 'Ada', 'x')`)
	listen, err := servers.FreeAddr()
	harness.Must(t, err)
	prefix, dir := search.NewIndexName(t)+"_", t.TempDir()
	env := []string{"TAILRACE_TARGET=" + search.URL, "TAILRACE_LISTEN=" + listen, "TAILRACE_DATA_DIR=" + filepath.Join(dir, "data")}
	run := harness.Launch(t, dir, env, harness.Binary(t), "run", "--source", database.URL(), "--prefix", prefix)
	requireIndex := func(table string, flags ...string) {
		t.Helper()
		command := []string{harness.Binary(t), "wait", "--url", "http://" + listen, "--timeout", harness.Patience.Round(time.Second).String()}
		wait := harness.Launch(t, dir, nil, append(command, flags...)...)
		if result := wait.Exit(); result.Code != 0 {
			t.Fatalf("wait: %s\n%s", result.Output(), run.Log())
		}
		source := oracle.Source{DB: database.DB, Database: database.Name, Table: table, Exclude: []string{"password_hash"}}
		if differences, err := oracle.Diff(source, search, prefix+strings.ToLower(table)); err != nil || len(differences) > 0 {
			t.Errorf("%s: %q, %v", table, differences, err)
		}
	}
	requireIndex("Users")
	database.Exec(t, "CREATE TABLE keyless (id INT NOT NULL); INSERT INTO keyless VALUES (1); CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1)")
	requireIndex("later")
	database.Exec(t, "ALTER TABLE keyless ADD PRIMARY KEY (id)")
	requireIndex("keyless", "--index", prefix+"keyless") // a name that is about to have an index is not unknown
	run.Stop()
	harness.Mentions(t, run.Log(), "password_hash")
}
