package integration

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func TestLeastPrivilegesOnTheEngine(t *testing.T) {
	t.Parallel()
	_, role, _ := strings.Cut(documented(t, "privileges.md", "Elasticsearch")[0].text, "\n")
	user := servers.SearchUser{Name: "tailrace", Password: "s3cret-for-search", Role: strings.Join(strings.Fields(role), " ")}
	reader := servers.SearchUser{Name: "reader", Password: user.Password, Role: `{"indices": [{"names": ["products"], "privileges": ["read"]}]}`}
	search := servers.PrivateSearch(t, servers.SearchOptions{Heap: "512m", Users: []servers.SearchUser{user, reader}})
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE brands (id INT PRIMARY KEY); INSERT INTO brands VALUES (1), (2);
		CREATE TABLE t (id INT PRIMARY KEY, brand INT, v INT, FOREIGN KEY (brand) REFERENCES brands (id) ON DELETE CASCADE);
		INSERT INTO t VALUES (1, 1, 1), (2, 2, 2), (3, 2, 3)`)
	letSeeReplicaDelay(t, database)
	x := &ruledIndex{Pipeline: harness.NewTo(t, database, search), t: t, name: "products"}
	x.setRule("{table: t, columns: [v]}", "SELECT id, JSON_OBJECT('v', v) FROM t")

	x.Set("target.user", reader.Name)
	x.Set("target.password_file", x.WriteFile("password", "not-this-one\n"))
	harness.Mentions(t, runCheck(t, x.Pipeline).only(t, "problem").String(), "password")
	x.Start()
	x.Eventually("the login is named", func() bool { return strings.Contains(x.Log(), "password") })
	x.Kill()

	x.WriteFile("password", user.Password+"\n")
	lack := runCheck(t, x.Pipeline).only(t, "problem")
	var printed, wanted any
	_, body, _ := strings.Cut(lack.Fix, "PUT /_security/role/tailrace ")
	harness.Must(t, json.Unmarshal([]byte(body), &printed))
	if harness.Must(t, json.Unmarshal([]byte(role), &wanted)); !reflect.DeepEqual(printed, wanted) {
		t.Errorf("the fix is not the documented role: %s", lack)
	}

	x.Set("target.user", user.Name)
	if left := runCheck(t, x.Pipeline); len(left) > 0 {
		t.Errorf("with the documented role: %v", left)
	}
	// These need a search by parent, a new index and a moved alias, and a search for orphans.
	x.follow("DELETE FROM brands WHERE id = 1", "ALTER TABLE t MODIFY v TEXT; UPDATE t SET v = 'text'", "TRUNCATE t; INSERT INTO t VALUES (4, 2, '')")
	x.Drifts = true
	search.Do(t, http.MethodPut, "/products/_doc/9", "{}")
	for _, command := range []string{"verify --repair", "resync products", "reindex products", "reindex products --rollback", "reindex products --prune"} {
		x.Do(strings.Fields(command)...)
	}
	x.requireRight("the commands")
	if hasDataStreams(search) {
		reindexUnderTemplates(t, x.Pipeline)
	}
	if log := x.WholeLog(); strings.Contains(log, user.Password) || strings.Contains(log, "not-this-one") {
		t.Error("the log holds the engine's password")
	}
}

// reindexUnderTemplates first has a data-stream template take all the names that the role has.
func reindexUnderTemplates(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	putTemplate(t, p.Search, "_component_template", "products", `{"template": {"mappings": {"properties": {"v": {"type": "keyword"}}}}}`)
	putTemplate(t, p.Search, "_index_template", "products", `{"index_patterns": ["~-*"], "composed_of": ["~"], "data_stream": {}}`)
	reindex := harness.Launch(t, p.Dir, p.Env, harness.Binary(t), "reindex", "products")
	p.Eventually("the missing name is named", func() bool { return strings.Contains(p.Command("status").Output(), "add products_*") })
	putTemplate(t, p.Search, "_index_template", "products", `{"index_patterns": ["~-*"], "composed_of": ["~"]}`)
	if result := reindex.Exit(); result.Code != 0 {
		t.Fatalf("the reindex has failed: %s", result.Output())
	}
	// That reindex may have read the template just before it changed, and created its index just after.
	p.Do("reindex", "products")
	assertDefinition(t, p, "products", map[string]any{"v.type": "keyword"})
}
