package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// guideRule gives the rule in an example of the guide to semantic search.
func guideRule(t *testing.T, block codeBlock) map[string]any {
	t.Helper()
	var file struct{ Indexes map[string]map[string]any }
	require.NoError(t, yaml.Unmarshal([]byte(block.text), &file))
	return file.Indexes["articles"]
}

// addRule adds an index that the oracle does not know, from a rule in YAML.
func addRule(t *testing.T, p *harness.Pipeline, rule string) (index string) {
	t.Helper()
	var keys map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(rule), &keys))
	index = p.Search.NewIndexName(t)
	p.Set("indexes."+index, keys)
	return index
}

func firstHit(t *testing.T, p *harness.Pipeline, index, search string) (id string) {
	t.Helper()
	var reply struct {
		Hits struct {
			Hits []struct {
				ID string `json:"_id"`
			}
		}
	}
	require.NoError(t, json.Unmarshal(p.Search.Do(t, http.MethodPost, "/"+index+"/_search", search), &reply))
	require.NotEmpty(t, reply.Hits.Hits, index)
	return reply.Hits.Hits[0].ID
}

func skipWithoutVectors(t *testing.T, search *servers.SearchServer) {
	t.Helper()
	if strings.HasPrefix(search.Version, "7.") || strings.HasPrefix(search.Version, "2.") {
		t.Skip("this build of the engine has no nearest-neighbour search")
	}
}

// asElasticsearch9 stands in for version 9.2. That leaves the field embedding out of the documents that it returns, unless it
// is asked for vectors. It then gives the indexed numbers, and nothing for a null.
func asElasticsearch9(t *testing.T, upstream string) (address string) {
	t.Helper()
	target, err := url.Parse(upstream)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		asked := query.Get("_source_exclude_vectors") == "false"
		query.Del("_source_exclude_vectors")
		r.URL.RawQuery = query.Encode()
		forward := httputil.NewSingleHostReverseProxy(target)
		forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		if strings.HasSuffix(r.URL.Path, "/_mget") {
			forward.ModifyResponse = func(response *http.Response) error { return rebuildReply(response, asked) }
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func rebuildReply(response *http.Response, withVectors bool) error {
	defer response.Body.Close()
	var reply any
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&reply); err != nil {
		return err
	}
	rebuildVectors(reply, withVectors)
	body, err := json.Marshal(reply)
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Del("Content-Length")
	return err
}

func rebuildVectors(value any, keep bool) {
	items, _ := value.([]any)
	for _, item := range items {
		rebuildVectors(item, keep)
	}
	members, _ := value.(map[string]any)
	for name, member := range members {
		vector, _ := member.([]any)
		switch {
		case name != "embedding":
			rebuildVectors(member, keep)
		case !keep || member == nil:
			delete(members, name)
		default:
			for i, each := range vector {
				number, _ := each.(json.Number)
				exact, _ := number.Float64()
				vector[i] = float32(exact)
			}
		}
	}
}

func TestVectorsFromAColumn(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Elasticsearch", "Elasticsearch 9.2", "OpenSearch"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			guide, search := documented(t, "semantic-search.md", "Vectors from a column"), servers.Search(t)
			rule, query := guideRule(t, guide[1]), guide[2].text
			if name == "OpenSearch" {
				rule, query, search = guideRule(t, guide[3]), guide[4].text, openSearch(t)
			} else if search.IsOpenSearch() {
				t.Skip("the engine is OpenSearch")
			}
			skipWithoutVectors(t, search)
			database := servers.MySQL(t).NewDatabase(t)
			database.Exec(t, guide[0].text)
			p := harness.NewTo(t, database, search)
			front := p.ProxyTarget()
			if name == "Elasticsearch 9.2" {
				p.Set("target.url", asElasticsearch9(t, front.URL))
			}
			testVectorColumns(t, p, rule, query, countWrites(front))
		})
	}
}

// testVectorColumns takes the guide's table, rule and search, and adds rules that embed and select the same vectors.
func testVectorColumns(t *testing.T, p *harness.Pipeline, rule map[string]any, query string, written func(string) int) {
	t.Helper()
	database := p.Database
	vector := func(numbers string) string { return "'" + numbers + "'" }
	if !database.Server.IsMariaDB() && database.Server.AtLeast(9, 0) {
		vector = func(numbers string) string { return "STRING_TO_VECTOR('" + numbers + "')" }
		database.Exec(t, `ALTER TABLE articles RENAME COLUMN embedding TO j, ADD embedding VECTOR(3);
			UPDATE articles SET embedding = STRING_TO_VECTOR(CAST(j AS CHAR)); ALTER TABLE articles DROP j`)
	}
	database.Exec(t, "CREATE TABLE pages (id INT PRIMARY KEY, n INT); INSERT INTO pages SELECT i, 1 FROM "+harness.Sequence(5))
	mapping, _ := rule["mapping"].(map[string]any)
	field, err := json.Marshal(mapping["embedding"])
	require.NoError(t, err)
	flat := p.Search.NewIndexName(t)
	p.Set("indexes."+flat, rule)
	embedding := addRule(t, p, fmt.Sprintf(`{table: pages, columns: [id], mapping: {a.embedding: %s},
		embed: {a: {table: articles, join: articles.id = pages.id, columns: [embedding]}}}`, field))
	selecting := addRule(t, p, fmt.Sprintf(`{id: [id], mapping: {embedding: %s},
		sql: "SELECT a.id, a.embedding, SIGN(p.n) AS sign FROM articles a JOIN pages p ON p.id = a.id"}`, field))
	queries := map[string]string{flat: query, selecting: query, embedding: strings.ReplaceAll(query, `"embedding"`, `"a.embedding"`)}
	requireNearest := func(id string) {
		p.Wait()
		for index, query := range queries {
			require.Equal(t, id, firstHit(t, p, index, query))
			p.Do("verify", index)
		}
	}
	p.Set("spot_check", false)
	p.Start()
	requireNearest("2")

	t.Log("changes arrive, and one of another length is parked")
	database.Exec(t, "INSERT INTO articles VALUES (4, 'Tarps', "+vector("[0.0123456789012, 7.123456789012, 0.00000001]")+"), (5, 'Short', "+vector("[1, 2]")+")")
	p.Wait()
	require.Len(t, p.Parked(), len(queries))
	for _, parked := range p.Parked() {
		assert.Equal(t, "5", parked.ID)
		assert.Contains(t, parked.Reason, "dimension")
	}
	database.Exec(t, "UPDATE articles SET embedding = NULL WHERE id = 5")
	requireNearest("4")
	require.Empty(t, p.Parked())

	t.Log("healing writes only the document whose vector differs")
	for index := range queries {
		p.Search.Do(t, http.MethodPost, "/"+index+"/_flush", "") // so that the vectors come from the index, and not from its log
		written(index)
	}
	database.Exec(t, swap("articles", "UPDATE shadow SET embedding = "+vector("[0.9, 0.1, 0.1001]")+" WHERE id = 1"))
	p.Wait()
	for index := range queries {
		assert.Equal(t, 1, written(index), index)
	}

	t.Log("a changed, a lost and a new vector are found")
	unlogged(t, p, "UPDATE articles SET embedding = CASE id WHEN 1 THEN "+vector("[0.9, 0.1, 0.1]")+" WHEN 3 THEN "+vector("[0, 2, 0]")+" END WHERE id IN (1, 3, 4)")
	for index := range queries {
		require.Error(t, p.Try("verify", index))
		p.Command("verify", index, "--repair")
		assert.Equal(t, 3, written(index), index)
	}
	requireNearest("3")

	t.Log("spot checks find nothing more")
	p.Set("spot_check", map[string]any{"rate": 200})
	p.WriteConfig()
	p.Do("reload")
	for index := range queries {
		assert.Zero(t, awaitSpotChecks(t, p, index, 10).Differed)
		assert.Zero(t, written(index))
	}
	assert.NotContains(t, p.Status().Text, "skip fields")
}

func TestAnExpressionMayGiveAVector(t *testing.T) {
	t.Parallel()
	server := servers.MySQL(t)
	if server.IsMariaDB() || !server.AtLeast(9, 0) {
		t.Skip("the server has no VECTOR")
	}
	database := server.NewDatabase(t)
	database.Exec(t, `CREATE TABLE t (id INT PRIMARY KEY, numbers VARCHAR(40)); INSERT INTO t VALUES (1, '[1, 2.5]');
		CREATE TABLE parts (id INT PRIMARY KEY, t INT, v VECTOR(2), KEY (t)); INSERT INTO parts VALUES (1, 1, STRING_TO_VECTOR('[0.1, -2]'))`)
	p := harness.New(t, database)
	index := addRule(t, p, `{table: t, columns: [id], fields: {made: "STRING_TO_VECTOR(numbers)", bytes: "UNHEX('00000000')",
		part: "(SELECT v FROM parts WHERE parts.t = t.id ORDER BY parts.id LIMIT 1)"}}`)
	shown := p.Standalone("preview", index, "1")
	assert.JSONEq(t, `{"id": 1, "made": [1, 2.5], "bytes": "AAAAAA==", "part": [0.1, -2]}`, shown.Stdout, shown.Stderr)
}

// A script stands in for the model. It also stamps each document, and refuses some.
const modelPipeline = `{"fail": {"if": "ctx.title == 'bad'", "message": "no bad titles"}},
	{"script": {"source": "ctx.put('vector', [ctx.title.length(), 1, 0]); if (ctx.brand != null) { ctx.brand.put('score', 1) }"}},
	{"set": {"field": "seen", "value": "{{_ingest.timestamp}}"}}`

func TestVectorsFromAnIngestPipeline(t *testing.T) {
	t.Parallel()
	const rows = 30
	search := openSearch(t)
	skipWithoutVectors(t, search)
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO brands VALUES (1, 'acme');
		CREATE TABLE articles (id INT PRIMARY KEY, title VARCHAR(99), views INT, brand_id INT, KEY (brand_id));
		INSERT INTO articles SELECT i, REPEAT('a', i), 0, 1 FROM `+harness.Sequence(rows))
	p := harness.NewTo(t, database, search)
	count := countWrites(p.ProxyTarget())
	flat, model := p.Search.NewIndexName(t), p.Search.NewIndexName(t)
	putPipeline(t, p, model, modelPipeline)
	putPipeline(t, p, model+"-upper", `{"uppercase": {"field": "brand"}}`)
	example := documented(t, "semantic-search.md", "Vectors from an ingest pipeline")[0]
	example.text = strings.Replace(example.text, "embed_text", model, 1)
	p.Set("indexes."+flat, guideRule(t, example))
	// The second index gets its pipeline from a template, and does not store the vector. The third's changes a field.
	built := addRule(t, p, `{table: articles, columns: [id, title], generated: [vector, brand.score], mapping: {brand.score: {type: long}},
		embed: {brand: {table: brands, join: brands.id = articles.brand_id, columns: [id], fields: {initial: "LEFT(name, 1)"}}}}`)
	p.Search.Do(t, http.MethodPut, "/_index_template/"+built, fmt.Sprintf(`{"index_patterns": ["%s-*"], "priority": 900,
		"template": {"settings": {"final_pipeline": %q}, "mappings": {"_source": {"excludes": ["vector"]}}}}`, built, model))
	changed := addRule(t, p, `{table: articles, columns: [id], settings: {default_pipeline: `+model+`-upper},
		embed: {brand: {table: brands, join: brands.id = articles.brand_id, value: name}}}`)
	requireWrites := func(after string, want ...int) {
		p.Wait()
		require.Equal(t, want, []int{count(flat), count(built), count(changed)}, after)
	}
	p.Set("spot_check", false)
	p.Start()
	requireWrites("the first copy", rows, rows, rows)
	assert.Equal(t, "7", firstHit(t, p, flat, `{"query": {"knn": {"vector": {"vector": [7, 1, 0], "k": 1}}}}`))
	assert.Equal(t, rows, p.Count(built, `{"term": {"brand.score": 1}}`))
	require.Error(t, p.Try("verify", changed))

	p.Set("indexes."+changed+".generated", []string{"brand"})
	p.Set("spot_check", map[string]any{"rate": 200})
	p.WriteConfig()
	p.Do("reload")
	for _, index := range []string{flat, built, changed} {
		p.Do("verify", index)
		assert.Zero(t, awaitSpotChecks(t, p, index, rows).Differed)
	}
	assert.NotContains(t, p.Status().Text, "skip fields")
	requireWrites("a reload and comparisons", 0, 0, 0)

	database.Exec(t, "UPDATE articles SET views = 1")
	requireWrites("a column that no document holds", 0, 0, 0)
	database.Exec(t, "UPDATE brands SET name = 'apex'")
	requireWrites("a change that only the generated field shows", 0, 0, rows)
	assert.Equal(t, rows, p.Count(changed, `{"term": {"brand.keyword": "APEX"}}`))
	database.Exec(t, swap("articles", "UPDATE shadow SET title = 'new' WHERE id = 2"))
	requireWrites("healing", 1, 1, rows)
	database.Exec(t, swap("brands", "UPDATE shadow SET name = 'atom'"))
	requireWrites("healing an embedded table", 0, 0, rows)
	assert.Equal(t, rows, p.Count(changed, `{"term": {"brand.keyword": "ATOM"}}`))
	p.Do("resync", built)
	requireWrites("resync", 0, rows, 0)

	database.Exec(t, "UPDATE articles SET title = IF(id = 1, 'bad', 'good') WHERE id <= 2")
	requireWrites("a refused document", 1, 1, 0)
	require.Len(t, p.Parked(), 2)
	assert.Contains(t, p.Parked()[0].Reason, "no bad titles")
}
