package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
)

func TestEachDatabaseGetsAnIndexOfItsOwn(t *testing.T) {
	t.Parallel()
	server := servers.MySQL(t)
	p := harness.New(t, server.NewDatabase(t))
	shop, prefix := p.Database.Name+"_", p.Search.NewIndexName(t)+"_"
	exec := func(tenant, statements string) {
		server.Exec(t, strings.ReplaceAll(statements, "@", "`"+shop+tenant+"`"))
	}
	const (
		products = "CREATE TABLE @.products (id INT PRIMARY KEY, brand_id INT); INSERT INTO @.products VALUES (1, 1), (2, 1)"
		brands   = "CREATE TABLE @.brands (id INT PRIMARY KEY, name TEXT); INSERT INTO @.brands VALUES (1, 'Fjell')"
	)
	create := func(tenant, tables string) {
		t.Cleanup(func() { exec(tenant, "DROP DATABASE IF EXISTS @") })
		exec(tenant, "CREATE DATABASE @; "+tables)
	}
	server.Exec(t, fmt.Sprintf("GRANT SELECT ON `%s%%`.* TO '%s'", shop, p.Database.User))
	embedding := func(tenant string) string { return prefix + "p_" + shop + tenant }
	queried := func(tenant string) string { return prefix + "q_" + shop + tenant }
	requireEqual := func(tenants ...string) {
		t.Helper()
		p.Wait()
		for _, tenant := range tenants {
			var want string
			require.NoError(t, server.Root.QueryRow(fmt.Sprintf("SELECT CONCAT('{', GROUP_CONCAT(JSON_QUOTE(CONCAT('%s:', p.id)), ':', JSON_QUOTE(b.name)), '}') "+
				"FROM `%[1]s`.products p JOIN `%[1]s`.brands b ON b.id = p.brand_id", shop+tenant)).Scan(&want))
			assert.JSONEq(t, want, brandsByID(t, p, embedding(tenant)))
			assert.JSONEq(t, want, brandsByID(t, p, queried(tenant)))
		}
	}
	waiting := func() map[string]string {
		var status report.Status
		require.True(t, lagGetJSON("http://"+p.Listen()+"/v1/status", &status))
		reasons := map[string]string{}
		for _, each := range status.WaitingDatabases {
			reasons[strings.TrimPrefix(each.Database, shop)] = each.Reason
		}
		return reasons
	}
	p.Set("prefix", prefix)
	p.Set("indexes.p_{database}", map[string]any{
		"table": shop + "*.products", "aliases": []string{"all", "of_{database}"},
		"embed": map[string]any{"brand": map[string]any{"table": "brands", "join": "brands.id = products.brand_id", "value": "name"}},
	})
	p.Set("indexes.q_{database}", map[string]any{
		"table": shop + "*.products", "id": "id", "sql": "SELECT p.id, b.name AS brand FROM products p JOIN brands b ON b.id = p.brand_id",
	})
	p.Start()
	p.Wait()

	create("a", products+"; "+brands)
	create("A", products+"; "+brands)
	create("a b", products+"; "+brands)
	create("a2", products)
	create("empty", "DO 0")
	requireEqual("a")
	reasons := waiting()
	assert.Len(t, reasons, 4)
	for tenant, words := range map[string]string{"A": "is that of the index", "a b": "must not hold a space", "a2": "brands", "empty": "no table products"} {
		assert.Contains(t, reasons[tenant], words)
	}

	// The second name begins with the first, and only the new tenant is copied.
	exec("a2", brands+"; UPDATE @.brands SET name = 'Vidde'")
	exec("a", "DELETE FROM @.products WHERE id = 2")
	requireEqual("a", "a2")
	assert.Equal(t, 1, strings.Count(p.Log(), `the copy is done  {"index": "`+p.RealIndex(embedding("a"))))
	assert.Equal(t, 3, p.Count(prefix+"all", harness.MatchAll))
	assert.Equal(t, 2, p.Count(prefix+"of_"+shop+"a2", harness.MatchAll))

	harness.Mentions(t, p.Command("check").Stdout, embedding("a2"), shop+"empty")
	assert.Contains(t, p.Command("preview", embedding("a2"), shop+"a2:1").Stdout, "Vidde")
	assert.Contains(t, p.Command("explain", queried("a2")).Stdout, shop+"a2.brands")
	assert.Contains(t, p.Command("plan").Stdout, embedding("a2"))
	p.Do("verify", "--database", shop+"a2")
	p.Do("reindex", queried("a"))

	p.Set("indexes.p_{database}.columns", "nope")
	p.WriteConfig()
	assert.Equal(t, 2, p.Command("reload").Code, "the rule fits no tenant")
	p.Set("indexes.p_{database}.columns", nil)

	// A tenant is dropped while nothing runs.
	p.Kill()
	exec("a2", "DROP DATABASE @")
	p.Start()
	requireEqual("a")
	assert.Zero(t, p.Count(embedding("a2")+","+queried("a2"), harness.MatchAll))
	p.Set("spot_check.rate", 21)
	reload(p)
	assert.NotContains(t, p.Status().Indexes, embedding("a2"))
	p.Wait()
	assert.Equal(t, p.RealIndex(embedding("a")), p.RealIndex(prefix+"all"), "a forgotten index leaves its aliases")
	create("a2", products+"; "+brands)
	requireEqual("a", "a2")
	exec("a", "DROP DATABASE @")
	requireEqual("a2")
	assert.Zero(t, p.Count(embedding("a")+","+queried("a"), harness.MatchAll))
}

// brandsByID gives an index's documents as a JSON object.
func brandsByID(t *testing.T, p *harness.Pipeline, index string) string {
	t.Helper()
	var reply struct {
		Hits struct {
			Hits []struct {
				ID     string                 `json:"_id"`
				Source struct{ Brand string } `json:"_source"`
			}
		}
	}
	require.NoError(t, json.Unmarshal(p.Search.Do(t, http.MethodGet, "/"+index+"/_search", ""), &reply))
	brands := map[string]string{}
	for _, hit := range reply.Hits.Hits {
		brands[hit.ID] = hit.Source.Brand
	}
	text, err := json.Marshal(brands)
	require.NoError(t, err)
	return string(text)
}
