package integration

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

const (
	oldRows    = 300
	oldMapping = `{"settings": {"analysis": {"analyzer": {"titles": {"tokenizer": "standard", "filter": ["lowercase", "stop"]}}}},
		"mappings": {"properties": {"title": {"type": "text", "analyzer": "titles"}}}}`
)

// fillForeign makes an index as another program would, with documents by id.
func fillForeign(t *testing.T, x *ruledIndex, index, definition string, count int, document func(i int) (action, source string)) {
	t.Helper()
	x.Search.Do(t, http.MethodPut, "/"+index, definition)
	var bulk strings.Builder
	for i := 1; i <= count; i++ {
		action, source := document(i)
		fmt.Fprintf(&bulk, "{\"index\": {%s}}\n%s\n", action, source)
	}
	harness.Mentions(t, string(x.Search.Do(t, http.MethodPost, "/"+index+"/_bulk?refresh=true&filter_path=errors", bulk.String())), `"errors":false`)
}

// newOldCatalog sets up what the manual's examples start from. The index has missed a delete, as a polled one does.
func newOldCatalog(t *testing.T, suffix string) *ruledIndex {
	t.Helper()
	x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO brands VALUES (0, 'even'), (1, 'odd'), (2, 'rare');
		CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, title VARCHAR(40), updatedAt DATETIME, FOREIGN KEY (brand_id) REFERENCES brands (id) ON DELETE CASCADE);
		INSERT INTO products SELECT i, IF(i < 9, 2, i % 2), 'The Boots', '2024-02-29 08:00:00' FROM `+harness.Sequence(oldRows-1), "{}",
		`SELECT p.id, JSON_OBJECT('id', p.id, 'title', title, 'updatedat', DATE_FORMAT(updatedAt, '%Y-%m-%dT%T'), 'brand', b.name)
		FROM products p JOIN brands b ON b.id = p.brand_id`)
	fillForeign(t, x, x.name+suffix, oldMapping, oldRows, func(i int) (string, string) {
		return fmt.Sprintf(`"_id": "%d"`, i), fmt.Sprintf(`{"id": %d, "title": "The Boots", "updatedat": "2024-02-29T08:00:00.000Z", "brand": "odd", `+
			`"@timestamp": "2024-03-01T00:00:00.000Z", "@version": "1"}`, i)
	})
	if suffix != "" {
		x.Search.Do(t, http.MethodPut, "/"+x.name+suffix+"/_alias/"+x.name, "")
	}
	return x
}

// followManual does what the examples say. A command must succeed, unless the manual shows its output.
func followManual(t *testing.T, x *ruledIndex, blocks []codeBlock) {
	t.Helper()
	var shown string
	for i, block := range blocks {
		text := strings.ReplaceAll(block.text, "catalog", x.name)
		switch block.language {
		case "yaml":
			var file map[string]any
			harness.Must(t, yaml.Unmarshal([]byte(text), &file))
			x.Set("indexes", file["indexes"])
		case "http":
			line, body, _ := strings.Cut(text, "\n")
			method, path, _ := strings.Cut(line, " ")
			x.Search.Do(t, method, path, body)
		case "text":
			harness.Mentions(t, shown, strings.Split(strings.TrimRight(text, "\n"), "\n")...)
		case "sh":
			for line := range strings.Lines(text) {
				if args := strings.Fields(line)[1:]; args[0] == "run" {
					x.Start()
				} else if result := x.Standalone(args...); i+1 < len(blocks) && blocks[i+1].language == "text" {
					shown = result.Stdout
				} else if result.Code != 0 {
					t.Fatalf("%s gave exit status %d: %s", line, result.Code, result.Output())
				}
				x.Database.Exec(t, "UPDATE products SET updatedAt = updatedAt + INTERVAL 1 SECOND WHERE id % 10 = 0")
			}
		}
	}
}

func TestCutoverAsDocumented(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ heading, suffix string }{
		"side by side": {"Side by side", "_v1"}, "in place behind an alias": {"In place", "_v1"}, "in place": {"In place", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x := newOldCatalog(t, c.suffix)
			stopSearches := searchThroughout(t, x.Pipeline, x.name, `{"match": {"title": "BOOTS"}}`, oldRows-1)
			steps := documented(t, "migrating.md", c.heading)
			if c.suffix != "" {
				steps = append(documented(t, "migrating.md", "Compare"), steps...)
			}
			adoption, reindex := steps[:len(steps)-1], steps[len(steps)-1:]
			if followManual(t, x, adoption); c.suffix == "" {
				stopSearches() // the engine fails those that are under way in an index that gives its name to an alias
			}
			followManual(t, x, reindex)
			stopSearches()
			x.follow("DELETE FROM brands WHERE id = 2; UPDATE brands SET name = 'new' WHERE id = 1")
			if live := x.RealIndex(x.name); !strings.Contains(live, "-2") {
				t.Errorf("after a reindex, searches go to %q", live)
			}
			if found := x.Count(x.name, `{"match": {"title": "the"}}`); found > 0 {
				t.Errorf("the analyzer is lost: a stop word finds %d documents", found)
			}
			if c.heading == "Side by side" && x.Count(x.name+c.suffix, `{"exists": {"field": "@version"}}`) != oldRows {
				t.Error("the old index was touched")
			}
		})
	}
}

var suggestedYAML = regexp.MustCompile("`(\\w+: .*)`$")

// TestCheckLeadsToARuleThatFitsAForeignIndex adds to the rule what check suggests, and then adopts the index.
func TestCheckLeadsToARuleThatFitsAForeignIndex(t *testing.T) {
	t.Parallel()
	rule := "table: t, adopt: true, exclude: [id]"
	x := newRuledIndex(t, servers.MySQL(t), `CREATE TABLE t (id INT PRIMARY KEY, sku CHAR(2) NOT NULL UNIQUE, on_sale TINYINT(1), at DATETIME);
		INSERT INTO t VALUES (1, 's1', 1, '2024-02-29 08:00:00'), (2, 's2', 1, '2024-02-29 08:00:00')`, "{"+rule+"}",
		"SELECT sku, JSON_OBJECT('sku', sku, 'onSale', JSON_EXTRACT('true', '$'), 'at', CAST(at AS CHAR)) FROM t")
	fillForeign(t, x, x.name, `{"mappings": {"dynamic": "strict", "properties": {"sku": {"type": "keyword"}, "onSale": {"type": "boolean"},
		"at": {"type": "date", "format": "yyyy-MM-dd HH:mm:ss"}}}}`, 2, func(i int) (string, string) {
		return fmt.Sprintf(`"_id": "s%d"`, i), fmt.Sprintf(`{"sku": "s%d", "onSale": true, "at": "2024-02-29 08:00:00"}`, i)
	})
	letSeeReplicaDelay(t, x.Database)
	found := runCheck(t, x.Pipeline)
	harness.Mentions(t, fmt.Sprint(found), "ids: 2 of 2", "problem: date formats: at", "strict mapping lacks on_sale", "would remove onSale")
	for _, each := range found {
		if match := suggestedYAML.FindStringSubmatch(strings.TrimSuffix(each.Fix, " to the rule")); match != nil {
			rule += ", " + match[1]
		}
	}
	x.setRule("{"+rule+"}", x.query)
	if left := runCheck(t, x.Pipeline); len(left) > 0 {
		t.Fatalf("with {%s}: %v", rule, left)
	}
	x.follow("UPDATE t SET at = '2025-01-01 01:02:03'")
}

func TestRoutedIndexIsNotAdopted(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)", "{table: t, adopt: true}", "")
	fillForeign(t, x, x.name, `{"settings": {"number_of_shards": 2}}`, 1, func(int) (string, string) { return `"_id": "1", "routing": "shop"`, `{"id": 1}` })
	harness.Mentions(t, runCheck(t, x.Pipeline).only(t, "problem").Text, "routing: 1 of")
	x.Refused("custom routing")
}
