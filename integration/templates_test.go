package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// putTemplate stores a template of a kind, such as _index_template, until the test ends. A ~ in it stands for the name.
func putTemplate(t *testing.T, search *servers.SearchServer, kind, name, definition string) {
	t.Helper()
	search.Do(t, http.MethodPut, "/"+kind+"/"+name, strings.ReplaceAll(definition, "~", name))
	t.Cleanup(func() { _, _ = search.Call(http.MethodDelete, "/"+kind+"/"+name, "") }) // the test may have deleted it
}

// assertDefinition compares parts of an index's mapping and settings, which are named by their paths without "properties".
func assertDefinition(t *testing.T, p *harness.Pipeline, index string, want map[string]any) {
	t.Helper()
	var found map[string]struct{ Mappings, Settings map[string]any }
	harness.Must(t, json.Unmarshal(p.Search.Do(t, http.MethodGet, "/"+index+"?flat_settings=true", ""), &found))
	require.Len(t, found, 1)
	for _, each := range found {
		var flatten func(prefix string, object map[string]any)
		flatten = func(prefix string, object map[string]any) {
			for key, value := range object {
				if inner, isObject := value.(map[string]any); isObject {
					flatten(strings.TrimSuffix(prefix+key+".", "properties."), inner)
				} else {
					each.Settings[prefix+key] = value
				}
			}
		}
		flatten("", each.Mappings)
		for path, value := range want {
			assert.Equal(t, value, each.Settings[path], "%s of %s", path, index)
		}
	}
}

// hasDataStreams is false for the core build of Elasticsearch 7.
func hasDataStreams(search *servers.SearchServer) bool {
	return !strings.HasPrefix(search.Version, "7.")
}

const nearParis = `{"geo_distance": {"distance": "10km", "%s": {"lat": 48.85, "lon": 2.35}}}`

func TestTemplatesWinOverTheGeneratedMapping(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE parents (id INT PRIMARY KEY); INSERT INTO parents VALUES (1), (2);
		CREATE TABLE t (id INT PRIMARY KEY, sku VARCHAR(20), title TEXT, color VARCHAR(20), location VARCHAR(40), in_stock TINYINT, n INT,
			FOREIGN KEY (n) REFERENCES parents (id) ON DELETE CASCADE);
		INSERT INTO t VALUES (1, 'AB-1', 'red boots', 'Dark Red', '48.86,2.34', 1, 1), (2, 'AB-2', 'hat', 'Red', '10,10', 0, 2)`)
	letSeeReplicaDelay(t, database)
	p := harness.New(t, database)
	front := p.ProxyTarget()
	composed, legacy, unread := p.Search.NewIndexName(t), p.Search.NewIndexName(t), p.Search.NewIndexName(t)
	putTemplate(t, p.Search, "_component_template", composed, `{"template": {
		"settings": {"number_of_shards": 2, "max_inner_result_window": 77, "analysis": {"analyzer": {"words": {"tokenizer": "standard"}}}},
		"mappings": {"dynamic": "strict", "properties": {"sku": {"type": "text", "analyzer": "words"}, "location": {"type": "geo_point"}},
			"dynamic_templates": [{"strings": {"match_mapping_type": "string", "mapping": {"type": "keyword"}}}]}}}`)
	putTemplate(t, p.Search, "_index_template", composed, `{"index_patterns": ["~*"], "priority": 9, "composed_of": ["~"], "template": {
		"mappings": {"properties": {"sku": {"type": "keyword"}, "in_stock": {"type": "boolean"}, "n": {"type": "short"}, "id": {"type": "double"}}}}}`)
	putTemplate(t, p.Search, "_template", legacy, `{"index_patterns": ["~-*"], "order": 1, "mappings": {"properties": {"sku": {"type": "keyword"}}}}`)
	putTemplate(t, p.Search, "_template", legacy+"_low", `{"index_patterns": ["`+legacy+`*"],
		"mappings": {"_source": {"excludes": ["title"]}, "properties": {"sku": {"type": "text"}, "color": {"type": "keyword", "ignore_above": 50}}}}`)
	putTemplate(t, p.Search, "_index_template", unread, `{"index_patterns": ["~-*"], "priority": 9, "template": {
		"mappings": {"_source": {"enabled": false}, "properties": {"sku": {"type": "keyword"}}}}}`)
	const rule = "{table: t, mapping: {title: {analyzer: words}, id: {type: long}, sku: {ignore_above: 9}}%s}"
	p.Set("indexes."+composed, ruleOf(t, fmt.Sprintf(rule, ", settings: {max_inner_result_window: 88}")))

	// The engine keeps a legacy template's parameters, so it refuses this.
	p.Set("indexes."+legacy, ruleOf(t, "{table: t, mapping: {color: {type: text}}}"))
	found := runCheck(t, p)
	harness.Mentions(t, found.only(t, "problem").Text, "refuses", legacy, "ignore_above")
	harness.Mentions(t, found.only(t, "warning").Text, "out of _source")
	assert.Regexp(t, `"in_stock": ?true`, p.Standalone("preview", composed, "1").Stdout)
	assert.Contains(t, p.Standalone("explain", composed).Stdout, "geo_point")

	p.Set("indexes."+legacy, ruleOf(t, "{table: t, exclude: [in_stock]}"))
	p.Start()
	p.Wait()
	assertDefinition(t, p, composed, map[string]any{
		"sku.type": "keyword", "sku.ignore_above": 9.0, "color.type": "keyword", "title.analyzer": "words", "id.type": "long", "n.type": "short",
		"dynamic": "strict", "index.number_of_shards": "2", "index.max_inner_result_window": "88",
	})
	assertDefinition(t, p, legacy, map[string]any{"sku.type": "keyword", "color.type": "keyword", "title.type": "text", "dynamic": "false"})
	assert.Equal(t, 1, p.Count(composed, fmt.Sprintf(nearParis, "location")))
	assert.Equal(t, 1, p.Count(composed, `{"term": {"in_stock": true}}`))
	first := []string{p.RealIndex(composed), p.RealIndex(legacy)}

	// A new column follows the dynamic template. Neither a wider column nor a deleted template calls for a new index.
	p.Search.Do(t, http.MethodDelete, "/_template/"+legacy, "")
	database.Exec(t, `ALTER TABLE t ADD size VARCHAR(9) DEFAULT 'X L', MODIFY in_stock BIGINT; INSERT INTO t (id) VALUES (3)`)
	p.Wait()
	assert.Equal(t, 3, p.Count(composed, `{"term": {"size": "X L"}}`))
	assert.Empty(t, p.Parked())

	// A setting that leaves the rule goes back to the template's. A user who may not read templates gets the generated mapping.
	p.Set("indexes."+composed, ruleOf(t, fmt.Sprintf(rule, "")))
	p.WriteConfig()
	p.Do("reload")
	p.Eventually("the template's setting is back", func() bool {
		return strings.Contains(string(p.Search.Do(t, http.MethodGet, "/"+composed+"/_settings", "")), `"max_inner_result_window":"77"`)
	})
	p.Stop()
	harness.Must(t, os.RemoveAll(p.DataDir()))
	front.Inject(func(r *proxy.Request) proxy.Fault {
		if strings.Contains(r.URL.Path, "_template") {
			return proxy.Fault{Status: http.StatusForbidden}
		}
		return proxy.Fault{}
	})
	p.Set("indexes."+unread, ruleOf(t, "{table: t}"))
	harness.Mentions(t, p.Standalone("check").Output(), "may not read index templates")
	p.Start()
	p.Wait()
	p.Do("verify", composed)
	p.Do("verify", legacy)
	assert.Equal(t, first, []string{p.RealIndex(composed), p.RealIndex(legacy)})
	assertDefinition(t, p, unread, map[string]any{"sku.type": "text"})

	// A template does not change an index that exists.
	front.Inject(nil)
	kept := p.RealIndex(unread)
	p.Do("resync", unread)
	p.Wait()
	assert.Equal(t, kept, p.RealIndex(unread))
	harness.Mentions(t, fmt.Sprint(runCheck(t, p)), "maps sku otherwise", "tailrace reindex "+unread)

	// A cascade finds its documents under a strict mapping, and without _source.
	database.Exec(t, "DELETE FROM parents WHERE id = 2")
	p.Wait()
	assert.Equal(t, []int{2, 2}, []int{p.Count(composed, harness.MatchAll), p.Count(unread, harness.MatchAll)})
}

func TestATemplatesAliasesSurviveAReindex(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 3)
	alias := p.Search.NewIndexName(t)
	show := func(mappings, filter string) {
		putTemplate(t, p.Search, "_index_template", index, `{"index_patterns": ["~-*"], "priority": 9, "template": {"mappings": `+mappings+`,
			"aliases": {"`+alias+`": {"is_write_index": true, "filter": `+filter+`}}}}`)
	}
	show(`{"enabled": false, "_routing": {"required": true}}`, harness.MatchAll)
	harness.Mentions(t, fmt.Sprint(runCheck(t, p)), "requires a routing value", "the whole mapping is disabled")

	show("{}", harness.MatchAll)
	p.Start()
	p.Wait()
	assert.Equal(t, 3, p.Count(alias, harness.MatchAll))
	show("{}", `{"term": {"id": 2}}`)
	p.Do("reindex", index)
	assert.Equal(t, 1, p.Count(alias, harness.MatchAll))
	assert.Contains(t, string(p.Search.Do(t, http.MethodGet, "/"+index+"/_alias/"+alias, "")), `"is_write_index":true`)
}

func TestNamesAvoidDataStreamTemplates(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	p := harness.New(t, database)
	if !hasDataStreams(p.Search) {
		t.Skip("this build of the engine has no data streams")
	}
	logs, blocked := p.Search.NewIndexName(t), p.Search.NewIndexName(t)
	putTemplate(t, p.Search, "_index_template", logs, `{"index_patterns": ["~-*-*"], "priority": 100, "data_stream": {}}`)
	putTemplate(t, p.Search, "_index_template", blocked, `{"index_patterns": ["~*", "tailrace-~*"], "priority": 987, "data_stream": {}}`)
	forms := map[string]string{logs: `^~-\d{8}_\d{9}$`, logs + "-app": `^~_\d{8}_\d{9}$`, logs + "-app-prod": `^tailrace-~-\d{8}\.\d{9}$`, blocked: `^~-\d{8}-\d{9}$`}
	for name := range forms {
		p.SetIndex(name, "{table: t}")
	}
	harness.Mentions(t, runCheck(t, p).only(t, "problem").String(), blocked, "data streams", "higher priority")
	p.Start()
	p.Eventually("the status has the fix", func() bool { return strings.Contains(p.Command("status").Output(), "higher priority") })
	putTemplate(t, p.Search, "_index_template", blocked+"_plain", `{"index_patterns": ["`+blocked+`-*"], "priority": 988}`)
	p.RequireEqual()
	for name, form := range forms {
		assert.Regexp(t, strings.Replace(form, "~", regexp.QuoteMeta(name), 1), p.RealIndex(name))
	}

	name := logs + "-app-prod"
	first := p.RealIndex(name)
	p.Do("reindex", name)
	second := p.RealIndex(name)
	t.Cleanup(func() { _, _ = p.Search.Call(http.MethodDelete, "/"+first+","+second+"?ignore_unavailable=true", "") })
	require.NotEqual(t, first, second)
	p.Do("reindex", name, "--rollback")
	p.Stop()
	harness.Must(t, os.RemoveAll(p.DataDir()))
	database.Exec(t, "INSERT INTO t VALUES (2)")
	p.Start()
	p.RequireEqual()
	assert.Equal(t, first, p.RealIndex(name))
	harness.Mentions(t, p.Command("reindex", name, "--prune").Output(), second)
}

func TestEveryFieldCanBeMadeSearchable(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE t (id INT PRIMARY KEY, title VARBINARY(255), attrs JSON, lat DECIMAL(9,6), lng DOUBLE);
		CREATE TABLE stops (id INT PRIMARY KEY, t_id INT, lat DOUBLE, lng DOUBLE, KEY (t_id));
		INSERT INTO t VALUES (1, 'Main Page', '{"color": "red"}', 48.86, 2.34), (2, NULL, NULL, 10, NULL);
		INSERT INTO stops VALUES (1, 2, 10, 10), (2, 2, 48.86, 2.34), (3, 1, NULL, NULL)`)
	letSeeReplicaDelay(t, database)
	p := harness.New(t, database)
	flat, built := p.Search.NewIndexName(t), p.Search.NewIndexName(t)
	p.Set("indexes."+flat, ruleOf(t, `{table: t, fields: {pair: "JSON_OBJECT('n', id)"}, rename: {lat: at.lat, lng: at.lng}, mapping: {at: {type: geo_point}}}`))
	found := runCheck(t, p)
	harness.Mentions(t, found.only(t, "problem").String(), "at.lon")
	const convert = "title: \"CONVERT(`title` USING utf8mb4)\""
	harness.Mentions(t, fmt.Sprint(found), "can find title", "fields: {"+convert+"}", "mapping: {title: {type: binary}}", "mapping: {attrs: {dynamic: true}}")
	if !database.Server.IsMariaDB() { // there, JSON_OBJECT gives text
		harness.Mentions(t, fmt.Sprint(found), "mapping: {pair: {dynamic: true}}")
	}

	const point = "rename: {lat: at.lat, lng: at.lon}"
	p.Set("indexes."+flat, ruleOf(t, `{table: t, `+point+`, mapping: {at: {type: geo_point}, title: {type: binary}, attrs: {dynamic: true}}}`))
	p.Set("indexes."+built, ruleOf(t, `{table: t, fields: {`+convert+`}, embed: {stops: {table: stops, many: true, join: stops.t_id = t.id, `+point+`}},
		mapping: {attrs: {enabled: false}, stops.at: {type: geo_point}}}`))
	assert.Empty(t, runCheck(t, p))
	p.Start()
	p.Wait()
	database.Exec(t, "INSERT INTO t (id, lat, lng) VALUES (3, 48.85, 2.35)")
	p.Wait()
	assert.Empty(t, p.Parked())
	assert.Equal(t, 2, p.Count(flat, fmt.Sprintf(nearParis, "at")))
	assert.Equal(t, 1, p.Count(flat, `{"match": {"attrs.color": "red"}}`))
	assert.Equal(t, 1, p.Count(built, fmt.Sprintf(nearParis, "stops.at")))
	assert.Equal(t, 1, p.Count(built, `{"match": {"title": "page"}}`))
	p.Do("verify", flat)
	p.Do("verify", built)
}

func ruleOf(t *testing.T, text string) (rule map[string]any) {
	t.Helper()
	harness.Must(t, yaml.Unmarshal([]byte(text), &rule))
	return rule
}

func TestAnIndexWhoseSearchesMayReturnFewHits(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (0), (1);
		CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
		INSERT INTO t SELECT i, i % 2 FROM `+harness.Sequence(100),
		"{table: t, adopt: true}", "SELECT id, JSON_OBJECT('id', id, 'p', p) FROM t")
	fillForeign(t, x, x.name, `{"settings": {"number_of_replicas": 0, "max_result_window": 7}}`, 130, func(i int) (string, string) {
		return fmt.Sprintf(`"_id": "%d"`, i), fmt.Sprintf(`{"id": %d, "p": %d}`, i, i%2)
	})
	requireCheck(t, x.Pipeline, 0)
	x.Set("spot_check.rate", 400)
	x.Start()
	setWindow := func(hits int) {
		x.Search.Do(t, http.MethodPut, "/"+x.name+"/_settings", fmt.Sprintf(`{"max_result_window": %d}`, hits))
	}
	for _, step := range []struct {
		statement string
		documents int
	}{{"DO 0", 100}, {"DELETE FROM p WHERE id = 0", 50}, {"TRUNCATE t; INSERT INTO t VALUES (1, 1)", 1}} {
		x.Database.Exec(t, step.statement)
		x.Wait()
		require.Equal(t, step.documents, x.Count(x.name, harness.MatchAll), step.statement)
		x.Do("verify")
		setWindow(10_000) // the oracle reads larger pages
		x.requireRight(step.statement)
		setWindow(7)
	}
	require.Zero(t, awaitSpotChecks(t, x.Pipeline, x.name, 10).Differed)
}
