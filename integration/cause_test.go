package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
)

// family returns a pipeline, not yet started, with a flat index of a table t. Each row goes with its parent of the same id.
func family(t *testing.T, rows int) (p *harness.Pipeline, index string) {
	t.Helper()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE parents (id INT PRIMARY KEY, name VARCHAR(20));
		CREATE TABLE t (id INT PRIMARY KEY, n INT, parent_id INT, FOREIGN KEY (parent_id) REFERENCES parents (id) ON DELETE CASCADE);
		INSERT INTO parents SELECT i, 'first' FROM `+harness.Sequence(rows)+"; INSERT INTO t SELECT id, 0, id FROM parents")
	p = harness.New(t, database)
	return p, p.AddIndex("{table: t}")
}

// awaitStatus returns the first status that fits, and otherwise fails with the last one.
func awaitStatus(t *testing.T, p *harness.Pipeline, what string, fits func(*report.Status) bool) *report.Status {
	t.Helper()
	for deadline := time.Now().Add(harness.Patience / 2); ; time.Sleep(100 * time.Millisecond) {
		status := new(report.Status)
		if lagGetJSON("http://"+p.Listen()+"/v1/status", status) && fits(status) {
			return status
		}
		if !p.Running() || time.Now().After(deadline) {
			t.Fatalf("never true: %s\nrunning: %v, %s at %q, source.reachable: %v, target.reachable: %v\n%s",
				what, p.Running(), status.State, bottleneckOf(status), status.Source.Reachable, status.Target.Reachable, status.Diagnosis)
		}
	}
}

func bottleneckOf(status *report.Status) string {
	if status.Bottleneck == nil {
		return ""
	}
	return *status.Bottleneck
}

// awaitHeadline waits until the state is not ok and the diagnosis has all the words.
func awaitHeadline(t *testing.T, p *harness.Pipeline, words ...string) *report.Status {
	t.Helper()
	return awaitStatus(t, p, fmt.Sprintf("the diagnosis has %q", words), func(status *report.Status) bool {
		for _, word := range words {
			if !strings.Contains(status.Diagnosis, word) {
				return false
			}
		}
		return status.State != report.OK
	})
}

// holdRequests makes the requests whose path has this part hang until release is called.
func holdRequests(front *proxy.Search, part string) (release func()) {
	released := make(chan struct{})
	front.Inject(func(request *proxy.Request) proxy.Fault {
		if strings.Contains(request.URL.Path, part) {
			return proxy.Fault{Hold: released}
		}
		return proxy.Fault{}
	})
	return func() {
		front.Inject(nil)
		close(released)
	}
}

func TestCascadesThatWaitForASlowEngineNameIt(t *testing.T) {
	t.Parallel()
	p, _ := family(t, 100)
	front := p.ProxyTarget()
	startEqual(p)
	for i, slow := range []string{"/_search", "/_refresh", "/_bulk"} {
		release := holdRequests(front, slow)
		p.Database.Exec(t, fmt.Sprintf("UPDATE t SET n = n + 1; DELETE FROM parents WHERE id = %d", i+1))
		status := awaitStatus(t, p, "search is stalled by "+slow, func(s *report.Status) bool { return s.State == report.Stalled })
		assert.Equal(t, "index", bottleneckOf(status), status.Diagnosis)
		assert.Contains(t, status.Diagnosis, "search engine")
		assert.NotContains(t, status.Diagnosis, "MySQL")
		release()
		p.RequireEqual()
	}
}

func TestBuildsThatWaitForMySQLNameIt(t *testing.T) {
	t.Parallel()
	p, _ := family(t, 10)
	p.AddIndex("{table: t, embed: {parent: {table: parents}}}")
	p.Start()
	p.Wait()
	locker, err := p.Database.DB.Conn(t.Context())
	require.NoError(t, err)
	defer locker.Close()
	p.Do("pause", "index")
	p.Database.Exec(t, "UPDATE t SET n = 1")
	p.AwaitState("stalled")
	_, err = locker.ExecContext(t.Context(), "LOCK TABLES parents WRITE")
	require.NoError(t, err)
	p.Do("resume", "index")
	for _, words := range []string{"MySQL", "Lock wait timeout"} {
		assert.NotContains(t, awaitHeadline(t, p, words).Diagnosis, "search engine")
	}
	_, err = locker.ExecContext(t.Context(), "UNLOCK TABLES")
	require.NoError(t, err)
	p.Wait()
}

func TestSourceOfRemoteIndexersNamesAFrozenEngine(t *testing.T) {
	t.Parallel()
	p, _ := family(t, 10)
	front := p.ProxyTarget()
	p.Start("--role", "source")
	p.StartIndexer()
	p.RequireEqual()
	release := holdRequests(front, "/")
	for _, statement := range []string{"DO 0", "DELETE FROM parents WHERE id = 1"} {
		p.Database.Exec(t, statement)
		p.WaitFails()
		status := awaitHeadline(t, p, "search engine has not answered")
		assert.Equal(t, "index", bottleneckOf(status))
	}
	_, metrics := lagRequest(http.MethodGet, "http://"+p.Listen()+"/metrics")
	harness.Mentions(t, metrics, "tailrace_target_up 0", "tailrace_source_up 1")
	release()
	p.RequireEqual()
}

func TestIdleIndexThatCannotBeUsedIsNotOK(t *testing.T) {
	t.Parallel()
	p, index := family(t, 10)
	startEqual(p)
	path := "/" + p.RealIndex(index)
	p.Search.Do(t, http.MethodPut, path+"/_settings", `{"index.blocks.write": true}`)
	awaitHeadline(t, p, index, "index.blocks.write", "To fix it")
	p.Search.Do(t, http.MethodPut, path+"/_settings", `{"index.blocks.write": null}`)
	p.Search.Do(t, http.MethodPost, path+"/_close", "")
	awaitHeadline(t, p, "closed", "_open")
	p.WaitFails()
	p.Search.Do(t, http.MethodPost, path+"/_open", "")
	p.RequireEqual()
	p.AwaitState("ok")
}

func TestBlockedIndexDoesNotHoldUpTheCascadesOfAnother(t *testing.T) {
	t.Parallel()
	const rows = 10
	p, healthy := family(t, rows)
	blocked := p.AddIndex("{table: t, columns: [id, n]}")
	withoutSpotChecks(p)
	startEqual(p)
	settings := "/" + p.RealIndex(blocked) + "/_settings"
	p.Search.Do(t, http.MethodPut, settings, `{"index.blocks.write": true}`)
	p.Database.Exec(t, "UPDATE t SET n = 1")
	for id := 1; id <= 2; id++ {
		p.Database.Exec(t, "DELETE FROM parents WHERE id = ?", id)
		p.Eventually("the cascade reaches the healthy index", func() bool { return p.Count(healthy, harness.MatchAll) == rows-id })
	}
	awaitStatus(t, p, "only the blocked index is stalled", func(s *report.Status) bool {
		return s.Indexes[healthy].State == report.OK && s.Indexes[blocked].State == report.Stalled
	})
	p.Search.Do(t, http.MethodPut, settings, `{"index.blocks.write": null}`)
	p.RequireEqual()
}

func TestErrorThatStopsAnIndexIsTheHeadline(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rule          string
		before, after string // SQL before the start, and after the first copy
		words         []string
	}{
		"the engine refuses to create it": {
			rule:  "{table: t, mapping: {n: {type: text, analyzer: no_such_analyzer}}}",
			words: []string{"creating the index", "no_such_analyzer"},
		},
		"an ingest pipeline is missing": {
			rule:  "{table: t, settings: {default_pipeline: no_such_pipeline}}",
			words: []string{"pipeline with id [no_such_pipeline] does not exist"},
		},
		"a column of its SQL is renamed": {
			rule: `{table: t, fields: {twice: "n * 2"}}`, after: "ALTER TABLE t CHANGE n m BIGINT NOT NULL; UPDATE t SET m = 1",
			words: []string{`column "n"`},
		},
		"a column's grant is missing": {
			rule:   `{table: t, fields: {twice: "n * 2"}}`,
			before: "REVOKE SELECT ON {db}.* FROM {user}; GRANT SELECT (id, parent_id) ON t TO {user}; GRANT SELECT ON parents TO {user}",
			words:  []string{"denied", "GRANT SELECT"},
		},
		"a lookup fails": {
			rule:  "{table: t, embed: {parent: {table: parents}}}",
			after: "REVOKE SELECT ON {db}.* FROM {user}; GRANT SELECT ON parents TO {user}; {reconnect}; UPDATE parents SET name = 'second'",
			words: []string{"denied", "GRANT SELECT"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			flat, _ := family(t, 10)
			p := harness.New(t, flat.Database)
			p.AddIndex(c.rule)
			front := p.ProxySource()
			execute := func(script string) {
				names := strings.NewReplacer("{db}", p.Database.Name, "{user}", "'"+p.Database.User+"'@'%'")
				for statement := range strings.SplitSeq(names.Replace(script), "; ") {
					if statement == "{reconnect}" { // a session keeps its privileges on a database
						front.Cut()
					} else if statement != "" {
						p.Database.Exec(t, statement)
					}
				}
			}
			execute(c.before)
			p.Start()
			if c.after != "" {
				p.Wait()
				execute(c.after)
			}
			words := append([]string{"To fix it: "}, c.words...)
			status := awaitHeadline(t, p, words...)
			t.Log(status.State, status.Diagnosis)
			waited := p.Command("wait", "--timeout", "1s")
			assert.Equal(t, 1, waited.Code)
			harness.Mentions(t, waited.Output(), words...)
		})
	}
}

func TestRowDataStaysOffOpenRoutesAndOutOfTheLog(t *testing.T) {
	t.Parallel()
	const secret = "private-value"
	for name, rule := range map[string]string{
		"MySQL quotes it in a build":  `{table: t, fields: {u: "INET6_NTOA(UUID_TO_BIN(meta))"}}`,
		"MySQL quotes it in a filter": `{table: t, where: "UUID_TO_BIN(meta) IS NOT NULL"}`,
		"the engine quotes it":        `{table: t, mapping: {meta: {type: long}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := servers.MySQL(t).NewDatabase(t)
			if database.Server.IsMariaDB() { // it lacks UUID_TO_BIN, and only warns of a value that it cannot convert
				rule = `{table: t, mapping: {meta: {type: ip}}}`
			} else if database.Server.IsMySQL57() { // it lacks UUID_TO_BIN too
				rule = strings.Replace(rule, "UUID_TO_BIN", "ST_LatFromGeoHash", 1)
			}
			database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, meta VARCHAR(40))")
			p := harness.New(t, database)
			index := p.AddIndex(rule)
			p.Set("token", "a-token-for-this-test")
			p.Start()
			p.Wait()
			database.Exec(t, "INSERT INTO t VALUES (1, '"+secret+"')")
			status := awaitStatus(t, p, "the row is parked or stops the index", func(s *report.Status) bool {
				return s.State == report.Stalled || s.State == report.Degraded
			})
			t.Log(status.Diagnosis)
			for _, route := range []string{"/v1/status", "/metrics", "/v1/history", "/v1/queues?index=" + index} {
				code, body := lagRequest(http.MethodGet, "http://"+p.Listen()+route)
				assert.Equal(t, http.StatusOK, code)
				assert.NotContains(t, body, secret, route)
			}
			assert.NotContains(t, p.Log(), secret)
		})
	}
}
