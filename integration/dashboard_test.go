package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
)

// A dashboardClient calls the routes behind the dashboard's page of an index.
type dashboardClient struct {
	t            *testing.T
	address      string
	token, index string
}

func (c dashboardClient) call(method, route, body string) (code int, reply string) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, "http://"+c.address+"/v1/"+route, strings.NewReader(body))
	require.NoError(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return response.StatusCode, string(text)
}

func (c dashboardClient) get(route, more string) string {
	c.t.Helper()
	code, reply := c.call(http.MethodGet, route+"?index="+c.index+more, "")
	require.Equal(c.t, http.StatusOK, code, reply)
	return reply
}

func (c dashboardClient) repair(id string) (code int, reply string) {
	c.t.Helper()
	return c.call(http.MethodPost, "document/repair", fmt.Sprintf(`{"index": %q, "id": %q}`, c.index, id))
}

// compare also gives the fields that differ, as "path mysql index".
func (c dashboardClient) compare(id string) (comparison report.Comparison, differing string) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal([]byte(c.get("document", "&id="+id)), &comparison))
	var lines []string
	for _, field := range comparison.Fields {
		line := field.Path
		for _, side := range []*string{field.MySQL, field.Index} {
			if side == nil {
				side = new("-")
			}
			line += " " + *side
		}
		if field.Differs {
			lines = append(lines, line)
		}
	}
	return comparison, strings.Join(lines, "; ")
}

func TestRoutesOfTheIndexPage(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, price MEDIUMTEXT, note MEDIUMTEXT, ref VARBINARY(16));
		CREATE TABLE parts (id INT PRIMARY KEY, t_id INT, FOREIGN KEY (t_id) REFERENCES t (id) ON DELETE CASCADE);
		INSERT INTO t (id, n, price) VALUES (1, 9007199254740993, '1'), (2, 2, '2'), (3, 3, 'private'), (4, 4, 'private'), (5, 5, '5'), (6, 6, '6');
		UPDATE t SET note = CONCAT(REPEAT('word ', 200000), 'new') WHERE id = 5; UPDATE t SET ref = 'short' WHERE id = 6;
		INSERT INTO parts SELECT i, IF(i = 1, 1, 5) FROM `+harness.Sequence(1200))
	p := harness.New(t, database)
	const shared = "table: t, where: id <> 4711, mapping: {price: {type: long}}, "
	flat := p.AddIndex("{" + shared + "exclude: [ref]}")
	const overflowsUnlessNull = "9223372036854775807 + LENGTH(ref)"
	built := p.AddIndex("{" + shared + "exclude: [ref], fields: {total: " + overflowsUnlessNull + "}, embed: {parts: {table: parts, many: true, value: id}}}")
	routed := p.AddIndex("{table: parts, where: id < 3, routing: t_id, settings: {number_of_shards: 2}}")
	p.Set("token", "secret")
	withoutSpotChecks(p)
	p.Start()
	p.Wait()

	for index, more := range map[string]string{flat: "", built: "; total null -"} {
		c := dashboardClient{t, p.Listen(), "secret", index}
		harness.Mentions(t, c.get("rule", ""), `.t\n`, "where: id \\u003c\\u003e 4711")
		assert.JSONEq(t, p.Standalone("explain", "--json", index).Stdout, c.get("explain", ""))

		tamper := func(method, path, body string) { p.Search.Do(t, method, "/"+index+path, body) }
		tamper(http.MethodPost, "/_update/1", `{"doc": {"n": 9007199254740992, "planted": true}}`)
		tamper(http.MethodDelete, "/_doc/2", "")
		tamper(http.MethodPost, "/_update/5", `{"doc": {"note": "`+strings.Repeat("word ", 200_000)+`old"}}`)
		tamper(http.MethodPut, "/_doc/not-a-number", `{"n": 1}`)
		for id, want := range map[string][2]string{
			"1":            {report.Stale, "n 9007199254740993 9007199254740992; planted - true"},
			"2":            {report.Missing, `id 2 -; n 2 -; note null -; ` + map[string]string{built: "parts [] -; "}[index] + `price "2" -` + more},
			"5":            {report.Stale, fmt.Sprintf(`note …%[1]snew" …%[1]sold"`, strings.Repeat("word ", 40))},
			"not-a-number": {report.Extra, "n - 1"},
			"99":           {report.NoRow, ""},
		} {
			comparison, differing := c.compare(id)
			assert.Equal(t, want, [2]string{comparison.Document, differing}, id)
			assert.Equal(t, id == "5" && index == built, comparison.Omitted > 0, id)
			code, reply := c.repair(id)
			require.Equal(t, http.StatusOK, code, reply)
		}
		p.Wait()
		for id, want := range map[string]string{"1": report.Current, "2": report.Current, "5": report.Current, "not-a-number": report.NoRow} {
			comparison, differing := c.compare(id)
			assert.Equal(t, [2]string{want, ""}, [2]string{comparison.Document, differing}, id)
		}

		parked, differing := c.compare("3")
		assert.Equal(t, report.Missing, parked.Document)
		assert.Contains(t, parked.Parked, "price")
		assert.Contains(t, differing, `price "private" -`)
		var page []harness.Parked
		require.NoError(t, json.Unmarshal([]byte(c.get("parked", "&offset=1&limit=1")), &page))
		require.Len(t, page, 1)
		assert.Equal(t, "4", page[0].ID)
	}

	c := dashboardClient{t, p.Listen(), "secret", built}
	unbuildable, _ := c.compare("6")
	assert.Contains(t, unbuildable.Rejection, "out of range")

	// One of these values puts a second copy on the other shard.
	c.index = routed
	for _, routing := range []string{"a", "b", "c", "d"} {
		p.Search.Do(t, http.MethodPut, "/"+routed+"/_doc/1?refresh&routing="+routing, `{"id": 1, "t_id": 1}`)
	}
	doubled, _ := c.compare("1")
	assert.True(t, doubled.Duplicated)
	code, reply := c.repair("1")
	require.Equal(t, http.StatusOK, code, reply)
	p.Wait()
	single, _ := c.compare("1")
	assert.Equal(t, report.Current, single.Document)

	stranger, lost := dashboardClient{t, p.Listen(), "wrong", built}, dashboardClient{t, p.Listen(), "secret", "absent"}
	for client, want := range map[dashboardClient]int{stranger: http.StatusUnauthorized, lost: http.StatusNotFound} {
		for _, route := range []string{"rule", "explain", "document"} {
			code, reply := client.call(http.MethodGet, route+"?id=1&index="+client.index, "")
			assert.Equal(t, want, code, reply)
		}
		code, reply := client.repair("1")
		assert.Equal(t, want, code, reply)
	}
	events := stranger.get("events", "")
	harness.Mentions(t, events, "A copy job was scheduled", "The copy job ended.", "The repair of a document was requested.")
	for _, open := range []string{events, stranger.get("status", ""), p.WholeLog()} {
		assert.NotRegexp(t, "private|not-a-number|<> 4711|u003e 4711", open)
	}
}
