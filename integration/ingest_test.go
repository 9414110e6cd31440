package integration

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

var startOpenSearch = sync.OnceValues(func() (*servers.SearchServer, error) {
	return servers.StartSearch(servers.SearchOptions{Engine: "opensearch-3", Heap: "512m"})
})

// openSearch has the ingest processors and the field types that Elasticsearch's core build lacks.
func openSearch(t *testing.T) *servers.SearchServer {
	t.Helper()
	if shared := servers.Search(t); shared.IsOpenSearch() {
		return shared
	}
	search, err := startOpenSearch()
	require.NoError(t, err)
	return search
}

// ingested returns a pipeline, not yet started, whose index has three shards and an ingest pipeline of its own name.
func ingested(t *testing.T, processors string) (p *harness.Pipeline, index string) {
	t.Helper()
	database := servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t", 200)
	p = harness.NewTo(t, database, openSearch(t))
	index = p.AddIndex("{table: t}")
	p.Set("indexes."+index+".settings", map[string]any{"number_of_shards": 3, "default_pipeline": index})
	putPipeline(t, p, index, processors)
	return p, index
}

func putPipeline(t *testing.T, p *harness.Pipeline, name, processors string) {
	t.Helper()
	p.Search.Do(t, http.MethodPut, "/_ingest/pipeline/"+name, `{"processors": [`+processors+`]}`)
}

func TestAnIngestPipelineThatRoutesIsRefused(t *testing.T) {
	t.Parallel()
	const routes = `{"set": {"field": "_routing", "value": "tenant-{{n}}"}}`
	p, index := ingested(t, routes)
	withoutSpotChecks(p)
	checked := p.Standalone("check")
	require.Equal(t, 1, checked.Code, checked.Output())
	harness.Mentions(t, checked.Output(), "_routing", "deletes")

	awaitBlock := func() {
		p.Eventually("the status names the pipeline", func() bool {
			status := p.Status()
			return status.State == "stalled" && strings.Contains(status.Text, "sets _routing")
		})
		p.WaitFails()
	}
	p.Start()
	awaitBlock()
	require.Zero(t, p.Count(index, harness.MatchAll))
	putPipeline(t, p, index, "")
	p.RequireEqual()

	// A pipeline that is changed under a running index moves some documents before that is noticed.
	putPipeline(t, p, index+"-inner", `{"script": {"source": "ctx._routing = 'tenant'"}}`)
	putPipeline(t, p, index, fmt.Sprintf(`{"pipeline": {"name": "%s-inner"}}`, index))
	changeCounters(t, p.Database, 1)
	awaitBlock()
	require.ErrorContains(t, p.Try("verify", index, "--repair"), "_routing")
	putPipeline(t, p, index, "")
	p.RequireEqual()
	require.Equal(t, 200, p.Count(index, harness.MatchAll))
}

func TestSpotChecksDoNotFightAnIngestPipeline(t *testing.T) {
	t.Parallel()
	for _, repair := range []bool{true, false} {
		t.Run(fmt.Sprint("repair ", repair), func(t *testing.T) {
			t.Parallel()
			p, index := ingested(t, `{"set": {"field": "seen", "value": "{{_ingest.timestamp}}"}}, {"uppercase": {"field": "note"}}, {"drop": {"if": "ctx.id > 190"}}`)
			p.Set("spot_check", map[string]any{"rate": 200, "repair": repair})
			front := p.ProxyTarget()
			p.Start()
			p.Wait()
			p.Eventually("the status says what is skipped", func() bool {
				notes := p.Status().Text
				return strings.Contains(notes, "does not store: note.") && strings.Contains(notes, "drops some")
			})
			written := len(front.Writes(index))
			require.Zero(t, awaitSpotChecks(t, p, index, 400).Differed)
			require.Equal(t, written, len(front.Writes(index)))
			require.Less(t, written, 250)
			p.AwaitState("ok")

			unlogged(t, p, "UPDATE t SET n = 1 WHERE id <= 20")
			p.Eventually("drift in another field is found", func() bool { return spotChecksOf(t, p, index).Differed > 0 })
			if repair {
				p.Wait()
				require.Equal(t, 20, p.Count(index, `{"term": {"n": 1}}`))
			}
		})
	}
}

// One node has no replica to fall behind, so this checks what is asked of it, and that it takes the requests.
func TestUnderSegmentReplicationOnlyPrimariesAreSearched(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE parents (id INT PRIMARY KEY);
		CREATE TABLE t (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE);
		INSERT INTO parents VALUES (1), (2); INSERT INTO t VALUES (1, 1), (2, 2)`)
	p := harness.NewTo(t, database, openSearch(t))
	index := p.AddIndex("{table: t, settings: {replication.type: SEGMENT}}")
	var mu sync.Mutex
	preferences := map[string]bool{}
	p.ProxyTarget().Inject(func(r *proxy.Request) proxy.Fault {
		if strings.HasSuffix(r.URL.Path, "/_search") || strings.HasSuffix(r.URL.Path, "/_count") {
			mu.Lock()
			defer mu.Unlock()
			preferences[r.URL.Query().Get("preference")] = true
		}
		return proxy.Fault{}
	})
	startEqual(p)
	database.Exec(t, "DELETE FROM parents WHERE id = 1")
	p.RequireEqual()
	p.Do("verify", index)
	mu.Lock()
	defer mu.Unlock()
	require.Equal(t, map[string]bool{"_primary": true}, preferences)
}

func TestAnIngestPipelineThatIsSetLater(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE parents (id INT PRIMARY KEY); INSERT INTO parents VALUES (1);
		CREATE TABLE t (id INT PRIMARY KEY, n INT, parent INT, FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE);
		INSERT INTO t VALUES (1, 0, 1), (2, 0, 1), (3, 0, 1)`)
	p := harness.NewTo(t, database, openSearch(t))
	index := p.AddIndex("{table: t, generated: [stamp], mapping: {stamp: {type: keyword}}}")
	p.Set("spot_check", map[string]any{"rate": 200})
	p.Drifts = true
	startEqual(p)
	stamped := func() int {
		p.Wait()
		p.Do("verify", index)
		return p.Count(index, `{"term": {"stamp": "x"}}`)
	}
	putPipeline(t, p, index, `{"set": {"field": "stamp", "value": "x"}}, {"set": {"field": "unlisted", "value": "y"}}`)
	p.Search.Do(t, http.MethodPut, "/"+index+"/_settings", `{"default_pipeline": "`+index+`"}`)
	database.Exec(t, "UPDATE t SET n = 1 WHERE id = 1")
	require.Equal(t, 1, stamped())
	p.Do("resync", index)
	require.Equal(t, 3, stamped())

	t.Log("a dropped write leaves the earlier document")
	putPipeline(t, p, index, `{"drop": {}}`)
	database.Exec(t, "UPDATE t SET n = 2 WHERE id = 2")
	p.AwaitState("degraded")
	require.Error(t, p.Try("verify", index))
	require.Equal(t, 2, p.Count(index, `{"term": {"n": 0}}`))

	t.Log("spot checks do not learn to do without the parent references")
	putPipeline(t, p, index, `{"remove": {"field": "_tailrace"}}`)
	p.Eventually("the write has arrived", func() bool { return p.Count(index, `{"term": {"n": 2}}`) == 1 })
	awaitSpotChecks(t, p, index, 30)
	p.Eventually("the status says that writing does not help", func() bool { return strings.Contains(p.Status().Text, "changes _tailrace") })
	require.NotContains(t, p.Status().Text, "skip fields")
}

func TestAKeyThatARowHasLostIsDriftUnderAnIngestPipeline(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE t (id INT PRIMARY KEY, attrs JSON); CREATE TABLE meta (id INT PRIMARY KEY, t_id INT, k VARCHAR(9), v VARCHAR(9), KEY (t_id));
		INSERT INTO t SELECT i, '{"sale": "yes"}' FROM `+harness.Sequence(5)+`; INSERT INTO meta SELECT id, id, 'sale', 'yes' FROM t`)
	p := harness.NewTo(t, database, openSearch(t))
	withoutSpotChecks(p)
	pipeline := p.Search.NewIndexName(t)
	rule := "{table: t, settings: {default_pipeline: " + pipeline + "}, mapping: {attrs: {dynamic: true}}"
	flat := addRule(t, p, rule+"}")
	built := addRule(t, p, rule+", embed: {meta: {table: meta, join: meta.t_id = t.id, key: k, value: v}}}")
	requireCheck(t, p, 1, pipeline, "does not exist")
	putPipeline(t, p, pipeline, `{"set": {"field": "stamp", "value": "x"}}, {"set": {"field": "attrs.seen", "value": "x"}}`)
	p.Start()
	p.Wait()
	p.Do("verify")

	unlogged(t, p, "UPDATE t SET attrs = '{}' WHERE id = 1; DELETE FROM meta WHERE t_id = 2")
	for index, want := range map[string]string{flat: "stale 1", built: "stale 1, stale 2"} {
		_, found := runVerify(t, p, 0, index, "--repair")
		require.Equal(t, want, found)
		require.Equal(t, 4, p.Count(index, `{"term": {"attrs.sale": "yes"}}`))
	}
	require.Equal(t, 4, p.Count(built, `{"term": {"meta.sale": "yes"}}`))

	t.Log("a key that the pipeline adds in a way that Tailrace cannot read has to be listed")
	putPipeline(t, p, pipeline, `{"script": {"source": "ctx.attrs.put('score', 1)"}}`)
	p.Do("resync", flat)
	result := p.Command("verify", flat, "--repair")
	require.Equal(t, 1, result.Code, result.Output())
	harness.Mentions(t, result.Stdout, "ingest pipeline", "generated")
	p.Set("indexes."+flat+".generated", []string{"attrs.score"})
	p.WriteConfig()
	p.Do("reload")
	p.Do("verify", flat)
}
