package oracle

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tailrace/integration/servers"
)

func TestCanonicalKeepsEveryDigit(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		`1.50`: `1.5`, `15e-1`: `1.5`, `-0.0`: `0`, `1E3`: `1000`, `-0.0000000500`: `-0.00000005`, `1.0e+308`: `1e308`,
		`18446744073709551615`:                      `18446744073709551615`,
		`12345678901234567890.12345678901234567891`: `12345678901234567890.12345678901234567891`,
		`{"b": [2.0, "\u00e9"], "a": "1.0"}`:        `{"a":"1.0","b":[2,"é"]}`,
	} {
		if got, err := Canonical([]byte(value)); got != want {
			t.Errorf("%s gives %s, %v; want %s", value, got, err, want)
		}
	}
}

func TestDiffFindsEachKindOfDifference(t *testing.T) {
	t.Parallel()
	database, search := servers.MySQL(t).NewDatabase(t), servers.Search(t)
	database.Exec(t, `CREATE TABLE t (a VARCHAR(9), b INT, n BIGINT, v VARCHAR(9), PRIMARY KEY (b, a));
		INSERT INTO t VALUES ('x:%', 1, 1, ''), ('x', 2, 9007199254740993, NULL), ('x', 3, 1, NULL), ('x', 4, 1, NULL), ('x', 6, 1, '')`)
	index := search.NewIndexName(t)
	search.Do(t, http.MethodPost, "/"+index+"/_bulk?refresh=true", `{"index": {"_id": "1:x%3A%25"}}
{"a": "x:%", "b": 1, "n": 1, "v": "", "_tailrace": {"any": 1}}
{"index": {"_id": "2:x"}}
{"a": "x", "b": 2, "n": 9007199254740992, "v": null}
{"index": {"_id": "3:x"}}
{"a": "x", "b": 3, "n": 1, "old": 1}
{"index": {"_id": "5:x"}}
{"a": "x", "b": 5, "n": 1, "v": null}
`)
	got, err := Diff(Source{DB: database.DB, Database: database.Name, Table: "t"}, search, index, "6:x")
	want := []string{
		`extra: "5:x" has no row`,
		`missing: "4:x" has no document`,
		`stale: "2:x" has n = 9007199254740992, want 9007199254740993`,
		`stale: "3:x" has the field old, which is no column`,
		`stale: "3:x" lacks the field v`,
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestDiffFindsDuplicatesAndWrongRouting(t *testing.T) {
	t.Parallel()
	database, search := servers.MySQL(t).NewDatabase(t), servers.Search(t)
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, shop INT); INSERT INTO t VALUES (1, 7), (2, 7), (3, 7), (4, 7)")
	index := search.NewIndexName(t)
	search.Do(t, http.MethodPut, "/"+index, `{"settings": {"number_of_shards": 3}}`)
	var bulk strings.Builder
	for _, each := range [][2]string{{"1", "7"}, {"2", "8"}, {"3", ""}, {"4", "0"}, {"4", "1"}} { // 0 and 1 lead to different shards
		fmt.Fprintf(&bulk, `{"index": {"_id": %q, "routing": %q}}`+"\n"+`{"id": %[1]s, "shop": 7}`+"\n", each[0], each[1])
	}
	search.Do(t, http.MethodPost, "/"+index+"/_bulk?refresh=true", bulk.String())
	got, err := Diff(Source{DB: database.DB, Database: database.Name, Table: "t", Routing: "shop"}, search, index, "4")
	want := []string{
		`duplicate: "4" is in the index more than once`,
		`misrouted: "2" has the routing value "8"`,
		`misrouted: "3" has the routing value ""`,
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
