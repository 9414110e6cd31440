package integration

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// searchThroughout fails the test if a search errs or finds fewer documents, until stop is called.
func searchThroughout(t *testing.T, p *harness.Pipeline, index, query string, least int) (stop func()) {
	t.Helper()
	return countThroughout(t, p, index, query, least, math.MaxInt)
}

// countThroughout is searchThroughout with an upper bound too.
func countThroughout(t *testing.T, p *harness.Pipeline, index, query string, least, most int) (stop func()) {
	t.Helper()
	stopping := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			var reply struct{ Count int }
			body, err := p.Search.Call(http.MethodPost, "/"+index+"/_count", `{"query": `+query+`}`)
			if err != nil || json.Unmarshal(body, &reply) != nil || reply.Count < least || reply.Count > most {
				t.Errorf("a search for %d to %d documents: %s %v", least, most, body, err)
				return
			}
			select {
			case <-stopping:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() { close(stopping); running.Wait() })
	t.Cleanup(stop)
	return stop
}

func indexesBehind(t *testing.T, p *harness.Pipeline, name string) []string {
	t.Helper()
	return strings.Fields(string(p.Search.Do(t, http.MethodGet, "/_cat/indices/"+name+"-*?h=index&s=index&format=txt", "")))
}

func TestReindexUnderWritesAndSearches(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 500)
	stopWrites := harness.Churn(t, p.Database, "t", harness.Random(t))
	p.Database.Exec(t, "INSERT INTO t SELECT -i, 0, 'steady' FROM "+harness.Sequence(3000))
	p.Start()
	p.Wait()
	first := p.RealIndex(index)
	p.Search.Do(t, http.MethodPut, "/"+first+"/_alias/"+index+"_other", "")
	stopSearches := searchThroughout(t, p, index, `{"range": {"id": {"lt": 0}}}`, 3000)
	p.Do("reindex", index)
	second := p.RealIndex(index)
	if second == first || p.RealIndex(index+"_other") != second {
		t.Fatalf("the aliases stand for %s and %s, and stood for %s", second, p.RealIndex(index+"_other"), first)
	}
	p.Do("reindex", index, "--rollback")
	stopWrites()
	if p.RequireEqual(); p.RealIndex(index) != first {
		t.Fatalf("after the rollback the alias stands for %s, want %s", p.RealIndex(index), first)
	}
	harness.Mentions(t, p.Command("reindex", index, "--prune").Stdout, "Deleted "+second)
	stopSearches()
	if left := indexesBehind(t, p, index); len(left) != 1 {
		t.Errorf("after the prune there are %v", left)
	}
	harness.Mentions(t, p.Command("reindex", index, "--rollback").Stderr, "no previous index")
}

func TestReindexSurvivesRestarts(t *testing.T) {
	t.Parallel()
	x := newShop(t, servers.MySQL(t), 600)
	x.Set("source.copy_rate", 400)
	x.follow()
	command := harness.Launch(t, x.Dir, nil, harness.Binary(t), "reindex", x.name, "--json", "--patience", harness.Patience.String())
	x.Eventually("the new index exists", func() bool { return len(indexesBehind(t, x.Pipeline, x.name)) > 1 })
	x.Kill()
	x.Database.Exec(t, "DELETE FROM brands WHERE id = 1; DELETE FROM products WHERE id < 20")
	x.Start()
	x.AwaitState("ok", "copying", "behind")
	x.Stop()
	x.Start()
	var outcome struct{ Live string }
	if result := command.Exit(); result.Code != 0 || json.Unmarshal([]byte(result.Stdout), &outcome) != nil {
		t.Fatalf("exit status %d: %s", result.Code, result.Output())
	}
	x.requireRight("the reindex")
	if all := indexesBehind(t, x.Pipeline, x.name); len(all) != 2 || all[1] != outcome.Live || x.RealIndex(x.name) != outcome.Live {
		t.Errorf("the indexes are %v, and the command ended at %s", all, outcome.Live)
	}
}

func TestReindexIsTakenOnceAndCanBeGivenUp(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 10)
	startEqual(p)
	for range 2 {
		response, err := http.Post("http://"+p.Listen()+"/v1/reindex", "application/json", strings.NewReader(fmt.Sprintf(`{"index": %q, "id": "a"}`, index)))
		harness.Must(t, err)
		var line struct{ Finished bool }
		for lines := json.NewDecoder(response.Body); !line.Finished; {
			harness.Must(t, lines.Decode(&line))
		}
		harness.Must(t, response.Body.Close())
	}
	live := p.RealIndex(index)
	p.Do("pause", "copy")
	command := harness.Launch(t, p.Dir, nil, harness.Binary(t), "reindex", index)
	p.Eventually("a third index exists", func() bool { return len(indexesBehind(t, p, index)) > 2 })
	p.Do("reindex", index, "--rollback")
	if result := command.Exit(); result.Code != 1 || p.RealIndex(index) != live {
		t.Errorf("a reindex that was given up: exit status %d: %s", result.Code, result.Output())
	}
	p.Eventually("the third index is gone", func() bool { return len(indexesBehind(t, p, index)) == 2 })

	p.Stop()
	p.Set("data_dir", t.TempDir())
	startEqual(p)
	if p.Do("reindex", index, "--prune"); len(indexesBehind(t, p, index)) != 1 {
		t.Error("a prune left the index that a lost data directory had kept")
	}
}

func TestChangedRulesAreBroughtIn(t *testing.T) {
	t.Parallel()
	x := newShop(t, servers.MySQL(t), 1500)
	documents := func(members, where string) string {
		return "SELECT id, JSON_OBJECT(" + members + ") FROM products p WHERE " + where
	}
	brand := "(SELECT name FROM brands b WHERE b.id = brand_id)"
	x.setRule("{table: products, columns: [title]}", documents("'title', title", "TRUE"))
	other, front := x.AddIndex("{table: tags}"), x.ProxyTarget()
	x.follow()
	untouched := len(front.Writes(other))
	for step, each := range []struct {
		rule, query string
		needsNew    bool
	}{
		{"{table: products, columns: [title, stock], rename: {title: name}, where: id > 9}", documents("'name', title, 'stock', stock", "id > 9"), false},
		{"{table: products, columns: [stock], embed: {brand: {table: brands, value: name}}}", documents("'stock', stock, 'brand', "+brand, "TRUE"), false},
		{"{table: products, columns: [stock], embed: {brand: {table: brands, columns: [id]}}}", documents("'stock', stock, 'brand', JSON_OBJECT('id', brand_id)", "TRUE"), true},
		{"{table: products, columns: [stock], mapping: {stock: {type: boolean}}}", documents("'stock', JSON_EXTRACT(IF(stock, 'true', 'false'), '$')", "TRUE"), true},
	} {
		before := x.RealIndex(x.name)
		x.Stop()
		x.Database.Exec(t, fmt.Sprintf("DELETE FROM products WHERE id = %d", 100+step))
		x.setRule(each.rule, each.query)
		x.follow("UPDATE products SET stock = stock + 1 WHERE id < 30")
		if moved := x.RealIndex(x.name) != before; moved != each.needsNew {
			t.Errorf("%s: a new index: %t", each.rule, moved)
		}
	}
	x.Stop()
	x.AddIndex("{table: tags, columns: [name]}")
	startEqual(x.Pipeline)
	if writes := len(front.Writes(other)) - untouched; writes > 0 {
		t.Errorf("%d writes to an index whose rule is the same", writes)
	}
}

func TestNarrowedWhereHoldsAMassRemoval(t *testing.T) {
	t.Parallel()
	for name, where := range map[string]string{"in the stream": "id <= 10", "by query": "ABS(id) <= 10"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x := newRuledIndex(t, servers.MySQL(t), "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT i FROM "+harness.Sequence(1200),
				"{table: t}", "SELECT id, JSON_OBJECT('id', id) FROM t")
			x.follow()
			x.Stop()
			x.setRule("{table: t, where: "+where+"}", x.query+" WHERE id <= 10")
			x.Start()
			for _, command := range []string{"resync", "reindex"} {
				if result := x.Command(command, x.name); result.Code != 1 || x.Count(x.name, harness.MatchAll) != 1200 {
					t.Fatalf("%s gave exit status %d, and left %d documents: %s", command, result.Code, x.Count(x.name, harness.MatchAll), result.Output())
				}
			}
			x.Do("reindex", x.name, "--allow-deletes")
			x.requireRight("the removal was allowed")
		})
	}
}

func TestChangedMappingOfAnotherProgramsIndex(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)", "{table: t}", "SELECT id, JSON_OBJECT('id', id) FROM t")
	x.Search.Do(t, http.MethodPut, "/"+x.name, "")
	x.follow()
	x.Stop()
	x.setRule("{table: t, mapping: {id: {type: keyword}}}", x.query)
	x.follow("INSERT INTO t VALUES (2)")
	x.Do("reindex", x.name)
	harness.Mentions(t, string(x.Search.Do(t, http.MethodGet, "/"+x.name+"/_mapping", "")), `"id":{"type":"keyword"}`)
	x.follow("INSERT INTO t VALUES (3)")
}

func TestATypeChangeAfterARollbackBuildsANewIndex(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 10)
	startEqual(p)
	p.Do("reindex", index)
	p.Do("reindex", index, "--rollback")
	p.Database.Exec(t, "ALTER TABLE t MODIFY n VARCHAR(9) NOT NULL; UPDATE t SET n = 'text' WHERE id = 1")
	p.RequireEqual()
}
