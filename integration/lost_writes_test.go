package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
	"tailrace/queue"
)

// withoutSpotChecks is for a test of another defence, which spot checks would stand in for.
func withoutSpotChecks(p *harness.Pipeline) { p.Env = append(p.Env, "TAILRACE_SPOT_CHECK=false") }

func TestAnOlderDataDirectoryIsHealed(t *testing.T) {
	t.Parallel()
	older, _ := counters(t, servers.MySQL(t), 100)
	withoutSpotChecks(older)
	startEqual(older)
	older.Stop()
	newer := older.Twin()
	startEqual(newer)
	changeCounters(t, newer.Database, 1)
	newer.RequireEqual()
	newer.Stop()

	for round, p := range []*harness.Pipeline{older, newer} {
		p.Start()
		changeCounters(t, p.Database, round+2)
		p.RequireEqual()
		p.Stop()
	}
}

// The versions run ahead of the clock here, so a restored directory would give out some that are already used.
func TestARestoredDataDirectoryIsHealed(t *testing.T) {
	t.Parallel()
	first, index := counters(t, servers.MySQL(t), 100)
	withoutSpotChecks(first)
	startEqual(first)
	first.Stop()
	p := first.Twin()
	startEqual(p)
	p.Stop()
	backup := filepath.Join(t.TempDir(), "backup")
	require.NoError(t, os.CopyFS(backup, os.DirFS(p.DataDir())))
	restore := func() {
		p.Stop()
		require.NoError(t, os.RemoveAll(p.DataDir()))
		require.NoError(t, os.CopyFS(p.DataDir(), os.DirFS(backup)))
	}

	startEqual(p)
	p.Do("resync", index)
	restore()
	p.Start()
	changeCounters(t, p.Database, 1)
	p.RequireEqual()

	// The backup knows nothing of the other rule's documents, and no change in the binlog would replace them.
	p.Database.Exec(t, "CREATE TABLE unrelated (id INT PRIMARY KEY)")
	p.Stop()
	p.Set("indexes."+index+".exclude", []string{"note"})
	p.Start()
	p.Wait()
	require.Zero(t, p.Count(index, `{"exists": {"field": "note"}}`))
	restore()
	p.Set("indexes."+index+".exclude", nil)
	startEqual(p)
}

// Nothing in the index's _meta tells of these versions. Only the engine's refusal does.
func TestAVersionThatThisSourceDidNotWriteIsPassed(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 100)
	withoutSpotChecks(p)
	startEqual(p)
	ahead := time.Now().Add(50 * time.Minute).UnixMicro()
	for _, id := range []int{7, 4000} {
		p.Search.Do(t, http.MethodPut, fmt.Sprintf("/%s/_doc/%d?version=%d&version_type=external", index, id, ahead), `{"id": 7, "n": -1}`)
	}
	changeCounters(t, p.Database, 1)
	p.RequireEqual()
}

func TestAnEngineThatComesBackWithOlderFilesIsHealed(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t", 100)
	running := harness.NewTo(t, database, servers.PrivateSearch(t, servers.SearchOptions{Heap: "512m", KeepsFiles: true}))
	stopped := harness.NewTo(t, database, running.Search)
	for _, p := range []*harness.Pipeline{running, stopped} {
		p.AddIndex("{table: t, settings: {number_of_shards: 2}}")
		withoutSpotChecks(p)
		startEqual(p)
	}
	restore := running.Search.BackUp(t)
	database.Exec(t, "UPDATE t SET n = 1 WHERE id <= 50; DELETE FROM t WHERE id > 90; INSERT INTO t VALUES (-1, 0, 'added')")
	running.RequireEqual()
	stopped.RequireEqual()
	stopped.Stop()

	restore()
	running.RequireEqual()
	startEqual(stopped)
	harness.Mentions(t, running.Log(), "search engine has restarted")
}

type queueGroup struct{ Group, Topic string }

// groupOf finds the pipeline's group whose name starts so.
func groupOf(t *testing.T, p *harness.Pipeline, prefix string) queueGroup {
	t.Helper()
	var groups []queueGroup
	require.NoError(t, json.Unmarshal([]byte(p.Command("queue", "groups", "--json").Stdout), &groups))
	for _, group := range groups {
		if strings.HasPrefix(group.Group, prefix) {
			return group
		}
	}
	t.Fatalf("no group starts with %s: %v", prefix, groups)
	return queueGroup{}
}

func askQueue(t *testing.T, p *harness.Pipeline, method, path, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+p.Listen()+"/v1/queue/"+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
}

func TestALostConsumerGroupIsLoggedAndHealed(t *testing.T) {
	t.Parallel()
	losses := map[string]func(*testing.T, *harness.Pipeline, queueGroup){
		"deleted": func(t *testing.T, p *harness.Pipeline, g queueGroup) {
			askQueue(t, p, http.MethodDelete, "groups?group="+url.QueryEscape(g.Group), "")
		},
		"its topic deleted": func(t *testing.T, p *harness.Pipeline, g queueGroup) {
			askQueue(t, p, http.MethodDelete, "topics?topic="+url.QueryEscape(g.Topic), "")
		},
		"reset to the end": func(t *testing.T, p *harness.Pipeline, g queueGroup) {
			askQueue(t, p, http.MethodPost, "groups/reset", fmt.Sprintf(`{"group": %q, "topic": %q, "to": "2200-01-01T00:00:00Z"}`, g.Group, g.Topic))
		},
		"deleted while stopped": func(t *testing.T, p *harness.Pipeline, g queueGroup) {
			p.Stop()
			broker, err := queue.Open(queue.Options{Dir: filepath.Join(p.DataDir(), "queue")})
			require.NoError(t, err)
			require.NoError(t, broker.DeleteGroup(t.Context(), g.Group))
			require.NoError(t, broker.Close())
			p.Start()
			p.Wait()
		},
	}
	// MySQL judges this where, so each change passes the source's own group before the index's.
	for prefix, rule := range map[string]string{"tailrace.index.": "{table: t}", "tailrace.source.": "{table: t, where: \"note LIKE '%'\"}"} {
		for name, lose := range losses {
			t.Run(prefix+name, func(t *testing.T) {
				t.Parallel()
				database := servers.MySQL(t).NewDatabase(t)
				harness.CreateCounters(t, database, "t", 100)
				p := harness.New(t, database)
				p.AddIndex(rule)
				withoutSpotChecks(p)
				startEqual(p)
				group := groupOf(t, p, prefix)
				p.Do("pause", "pull")
				changeCounters(t, database, 1)
				p.WaitFails()
				lose(t, p, group)
				p.Do("resume", "pull")
				p.RequireEqual()
				changeCounters(t, database, 2)
				p.RequireEqual()
				harness.Mentions(t, p.WholeLog(), "deleted or reset", group.Group)
			})
		}
	}
}

func TestAGroupThatIsMovedOnInKafkaIsHealed(t *testing.T) {
	t.Parallel()
	cluster := servers.Kafka(t)
	p, index := counters(t, servers.MySQL(t), 100)
	onKafka(p, cluster)
	withoutSpotChecks(p)
	indexer := p.Twin()
	p.Start("--role", "source")
	indexer.Start("--role", "indexer")
	p.RequireEqual()
	indexer.Stop()
	changeCounters(t, p.Database, 1)
	p.Eventually("the changes are in Kafka", func() bool { return strings.Contains(p.Command("trace", index, "--", "-1").Stdout, "insert") })

	admin := cluster.Admin(t)
	ends, err := admin.ListEndOffsets(t.Context(), kafkaTopicOf(p, "t"))
	require.NoError(t, err)
	group := "tailrace-" + p.Database.Name + "." + groupOf(t, p, "tailrace.index.").Group
	p.Eventually("Kafka takes the offsets", func() bool { return admin.CommitAllOffsets(t.Context(), group, ends.Offsets()) == nil })
	p.WaitFails()
	indexer.Start("--role", "indexer")
	p.RequireEqual()
}

func TestTheNameStandsForOneIndex(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 300)
	withoutSpotChecks(p)
	startEqual(p)
	first, shared := p.RealIndex(index), index+"_all"
	p.Search.Do(t, http.MethodPut, "/"+first+"/_alias/"+shared, "")
	template := fmt.Sprintf(`{"index_patterns": ["%s-*"], "priority": 9, "template": {"aliases": {%q: {}, %q: {}}}}`, index, index, shared)
	p.Search.Do(t, http.MethodPut, "/_index_template/"+index, template)
	t.Cleanup(func() { p.Search.Do(t, http.MethodDelete, "/_index_template/"+index, "") })

	// The copy is held, so this is how things stand for as long as the new index is being filled.
	p.Do("pause", "copy")
	reindex := harness.Launch(t, p.Dir, p.Env, harness.Binary(t), "reindex", index)
	p.Eventually("the new index takes live changes", func() bool {
		p.Database.Exec(t, "UPDATE t SET n = n + 1 WHERE id = 1")
		p.Search.Do(t, http.MethodPost, "/"+index+"-*/_refresh", "")
		return p.Count(index+"-*", harness.MatchAll) > 300
	})
	require.Equal(t, []string{first, first}, []string{p.RealIndex(index), p.RealIndex(shared)})
	p.Do("resume", "copy")
	require.Zero(t, reindex.Exit().Code)
	second := p.RealIndex(index)
	require.NotContains(t, second, first)
	require.Equal(t, second, p.RealIndex(shared))
	harness.Mentions(t, p.Standalone("check").Output(), "index template")

	// The same by hand, while it runs and before a start without the data directory.
	changeCounters(t, p.Database, 1)
	p.Search.Do(t, http.MethodPut, "/"+first+"/_alias/"+index, "")
	p.RequireEqual()
	// A snapshot that is restored under another name has the write alias too.
	p.Search.Do(t, http.MethodPut, "/"+index+"-restored", fmt.Sprintf(`{"aliases": {%q: {}, %q: {}}}`, index, second+"-write"))
	changeCounters(t, p.Database, 2)
	p.RequireEqual()
	require.Equal(t, second, p.RealIndex(index))
	p.Stop()
	p.Search.Do(t, http.MethodPut, "/"+first+"/_alias/"+index, "")
	startEqual(p.Twin())
	require.Equal(t, second, p.RealIndex(index))
}

func TestAGuessedMappingOfOurOwnFieldIsRepairedByAReindex(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE parents (id INT PRIMARY KEY);
		CREATE TABLE t (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE);
		INSERT INTO parents VALUES (1), (2); INSERT INTO t VALUES (1, 1), (2, 2)`)
	p := harness.New(t, database)
	index := p.AddIndex("{table: t}")
	p.Search.Do(t, http.MethodPut, "/"+index, `{"mappings": {"properties": {"_tailrace": {"properties": {"parents": {"type": "text"}}}}}}`)
	p.Start()
	p.Eventually("the status names the fix", func() bool { return strings.Contains(p.Status().Text, "tailrace reindex "+index) })
	p.Do("reindex", index)
	database.Exec(t, "DELETE FROM parents WHERE id = 1")
	p.RequireEqual()
}
