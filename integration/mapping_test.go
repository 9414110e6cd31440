package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// A mappedColumn is a column, two values for it, and a query that must find the first row only.
type mappedColumn struct {
	name, definition string
	first, second    string
	types            string // any of these; the first wherever the engine has it
	query            string // with %s for the field
}

const point = "ST_GeomFromText('POINT(%s)', 4326)"

var mappedColumns = []mappedColumn{
	{"tiny", "TINYINT", "-128", "127", "byte", `{"range": {"%s": {"lt": 0}}}`},
	{"tiny_unsigned", "TINYINT UNSIGNED", "255", "0", "short", `{"term": {"%s": 255}}`},
	{"small_unsigned", "SMALLINT UNSIGNED", "65535", "0", "integer", `{"term": {"%s": 65535}}`},
	{"int_unsigned", "INT UNSIGNED", "4294967295", "0", "long", `{"term": {"%s": 4294967295}}`},
	{"big", "BIGINT", "9007199254740993", "9007199254740992", "long", `{"term": {"%s": 9007199254740993}}`},
	{"big_unsigned", "BIGINT UNSIGNED", "18446744073709551615", "18446744073709551614", "unsigned_long keyword", `{"term": {"%s": "18446744073709551615"}}`},
	{"bits", "BIT(64)", "0xFFFFFFFFFFFFFFFF", "1", "unsigned_long keyword", `{"term": {"%s": "18446744073709551615"}}`},
	{"flag", "BIT(1)", "1", "0", "boolean", `{"term": {"%s": true}}`},
	{"price", "DECIMAL(65,2)", "10.25", "9.99", "double", `{"range": {"%s": {"gt": 10}}}`},
	{"single", "FLOAT", "3.4e38", "0.1", "float", `{"range": {"%s": {"gt": 1}}}`},
	{"wide", "DOUBLE", "1e308", "0.1", "double", `{"range": {"%s": {"gt": 1e300}}}`},
	{"words", "TEXT", "'Red Shoes'", "REPEAT('é', 30000)", "text", `{"match": {"%s": "shoes"}}`},
	{"exact", "VARCHAR(20)", "'Red Shoes'", "'red shoes'", "text", `{"term": {"%s.keyword": "Red Shoes"}}`},
	{"choice", "ENUM('a b','a')", "'a b'", "'a'", "keyword", `{"term": {"%s": "a b"}}`},
	{"choices", "SET('x','y')", "'x,y'", "'x'", "keyword", `{"term": {"%s": "y"}}`},
	{"raw", "BLOB", "x'00FF'", "''", "binary", ""},
	{"day", "DATE", "'1000-01-01'", "'9999-12-31'", "date", `{"range": {"%s": {"lt": "1900-01-01"}}}`},
	{"wall", "DATETIME(6)", "'2024-02-29 08:00:00.120456'", "'2024-02-29 08:00:00'", "date", `{"range": {"%s": {"gt": "2024-02-29T08:00:00.100"}}}`},
	{"instant", "TIMESTAMP NULL", "'2024-06-01'", "'2020-01-01'", "date", `{"range": {"%s": {"gt": "2024-01-01T00:00:00Z"}}}`},
	{"span", "TIME", "'-838:59:59'", "0", "keyword", `{"term": {"%s": "-838:59:59"}}`},
	{"anything", "JSON", `'{"a": 1}'`, `'[{"a": "b"}, 2]'`, "object", ""},
	{"plane", "POINT", "POINT(500, 900)", "POINT(0, 0)", "object", ""},
}

// geographicColumns need a reference system on the column, which only MySQL 8 has.
var geographicColumns = []mappedColumn{
	{"place", "POINT SRID 4326", fmt.Sprintf(point, "10 120"), fmt.Sprintf(point, "10 10"), "geo_point object",
		`{"geo_distance": {"distance": "1km", "%s": {"lat": 10, "lon": 120}}}`},
	{"area", "POLYGON SRID 4326", "ST_GeomFromText('POLYGON((0 100, 0 110, 9 110, 0 100))', 4326)", "NULL", "geo_shape object",
		`{"geo_shape": {"%s": {"shape": {"type": "point", "coordinates": [109, 1]}}}}`},
}

func TestMapping(t *testing.T) {
	t.Parallel()
	shared := servers.Search(t)
	t.Run(string(shared.Flavor), func(t *testing.T) {
		t.Parallel()
		checkMapping(t, shared)
	})
	if !shared.IsOpenSearch() {
		t.Run("opensearch", func(t *testing.T) {
			t.Parallel()
			checkMapping(t, openSearch(t))
		})
	}
}

func checkMapping(t *testing.T, search *servers.SearchServer) {
	t.Helper()
	database := servers.MySQL(t).NewDatabase(t)
	columns := mappedColumns
	if database.Server.IsMySQL8() {
		columns = slices.Concat(columns, geographicColumns)
	}
	definitions, first, second := "id INT PRIMARY KEY", "1", "2"
	for _, column := range columns {
		definitions += ", " + column.name + " " + column.definition
		first, second = first+", "+column.first, second+", "+column.second
	}
	database.Exec(t, "CREATE TABLE t ("+definitions+"); INSERT INTO t VALUES ("+first+")")
	database.Exec(t, `CREATE TABLE ruled (id INT PRIMARY KEY, active TINYINT(1), title TEXT, extra JSON);
		INSERT INTO ruled VALUES (1, 1, 'Red Shoes', '{"size": 42}'), (2, 0, 'Shoes', '{"size": 36}')`)
	p := harness.NewTo(t, database, search)
	index := p.AddIndex("{table: t}")
	startEqual(p)
	database.Exec(t, "INSERT INTO t VALUES ("+second+")")
	p.RequireEqual()

	types := mappedTypes(t, search, index)
	for _, column := range columns {
		allowed := strings.Fields(column.types)
		if search.IsOpenSearch() {
			allowed = allowed[:1]
		}
		switch got := types[column.name]; {
		case !slices.Contains(allowed, got):
			t.Errorf("%s is mapped as %q, want %q", column.definition, got, allowed)
		case column.query != "" && got != "object":
			requireFindsFirst(t, p, index, fmt.Sprintf(column.query, column.name))
		}
	}

	p.Stop()
	ruled := p.AddIndex(`{table: ruled, rename: {title: name}, settings: {number_of_shards: 2},
		mapping: {active: {type: boolean}, name: {type: keyword}, extra: {properties: {size: {type: integer}}}}}`)
	p.Start()
	p.Wait()
	for _, query := range []string{`{"term": {"active": true}}`, `{"term": {"name": "Red Shoes"}}`, `{"range": {"extra.size": {"gt": 40}}}`} {
		requireFindsFirst(t, p, ruled, query)
	}
	harness.Mentions(t, string(search.Do(t, http.MethodGet, "/"+ruled+"/_settings", "")), `"number_of_shards":"2"`)
}

func requireFindsFirst(t *testing.T, p *harness.Pipeline, index, query string) {
	t.Helper()
	all, first := p.Count(index, query), p.Count(index, `{"bool": {"filter": [{"ids": {"values": ["1"]}}, `+query+`]}}`)
	if all != 1 || first != 1 {
		t.Errorf("%s finds %d documents, want only the first", query, all)
	}
}

func mappedTypes(t *testing.T, search *servers.SearchServer, index string) map[string]string {
	t.Helper()
	var reply map[string]struct {
		Mappings struct {
			Properties map[string]struct{ Type string }
		}
	}
	harness.Must(t, json.Unmarshal(search.Do(t, http.MethodGet, "/"+index+"/_mapping", ""), &reply))
	types := map[string]string{}
	for _, behindAlias := range reply {
		for name, field := range behindAlias.Mappings.Properties {
			types[name] = field.Type
		}
	}
	return types
}
