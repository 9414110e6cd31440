package fakesearch_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tailrace/integration/servers"
	"tailrace/integration/sim/fakesearch"
)

// A step is a request, the status that both engines must answer, and the parts of their replies that must be equal.
// In a request, "~" is the start of every index's name, and SCROLL is the id of the last scroll.
type step struct {
	request, body string
	status        int
	// compare has dotted paths, separated by spaces. A "*" matches any member, and arrays are passed through.
	compare string
	// after is how long to wait first.
	after time.Duration
}

const (
	bulkPath   = "/_bulk?filter_path=errors,items.*.status,items.*.error"
	bulkFields = "errors items.*.status items.*.error.type"
	getFields  = "docs._id docs._version docs._routing docs.found docs._source docs.error.type"
	hitFields  = "_shards.total _shards.successful _shards.failed timed_out hits.total.value hits.hits._id hits.hits._version hits.hits._routing hits.hits._source"
	// With refreshes off, both engines show the same documents however long a step takes.
	quiet = `"settings": {"index.refresh_interval": "-1"}`
)

func put(id string, version int, source string) string {
	return fmt.Sprintf(`{"index":{"_id":%q,"version":%d,"version_type":"external"}}`+"\n%s\n", id, version, source)
}

func remove(id string, version int) string {
	return fmt.Sprintf(`{"delete":{"_id":%q,"version":%d,"version_type":"external"}}`+"\n", id, version)
}

func bulk(target string, items ...string) step {
	return step{request: "POST /" + target + bulkPath, body: strings.Join(items, ""), status: 200, compare: bulkFields}
}

func bulkToAlias(target string, items ...string) step {
	s := bulk(target, items...)
	s.request += "&require_alias=true"
	return s
}

func accepted(request, body string) step { return step{request: request, body: body, status: 200} }

func refused(request, body string, status int) step {
	return step{request: request, body: body, status: status, compare: "error.type"}
}

func read(request, body, compare string) step {
	return step{request: request, body: body, status: 200, compare: compare}
}

func later(wait time.Duration, s step) step {
	s.after = wait
	return s
}

func aliasActions(actions ...string) string {
	return `{"actions": [` + strings.Join(actions, ",") + `]}`
}

func alias(verb, index, name string) string {
	return fmt.Sprintf(`{%q: {"index": %q, "alias": %q}}`, verb, index, name)
}

func TestSameAnswersAsTheRealEngine(t *testing.T) {
	server := servers.Search(t)
	if server.IsOpenSearch() || !strings.HasPrefix(server.Version, "8.") {
		server = servers.PrivateSearch(t, servers.SearchOptions{Engine: "elasticsearch-8"})
	}
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake, prefix := fakesearch.New(fakesearch.Options{}), server.NewIndexName(t)
			onServer := player{prefix: prefix, send: func(method, path, body string) (int, []byte) {
				status, reply, err := server.Request(method, path, body)
				if err != nil {
					t.Fatal(err)
				}
				return status, reply
			}}
			onFake := player{prefix: prefix, send: func(method, path, body string) (int, []byte) { return send(t, fake, method, path, body) }}
			for i, s := range script {
				time.Sleep(s.after)
				want, got := onServer.play(t, s), onFake.play(t, s)
				if !slices.Equal(got, want) {
					t.Errorf("step %d, %s\nfake: %v\nreal: %v", i, s.request, got, want)
				}
			}
			if unsupported := fake.Unsupported(); len(unsupported) > 0 {
				t.Errorf("the fake did not understand %q", unsupported)
			}
		})
	}
}

// A player sends the steps of a script to one engine.
type player struct {
	send             func(method, path, body string) (int, []byte)
	prefix, scrollID string
}

var currentVersion = regexp.MustCompile(`current version \[\d+\]|no write index is defined for alias \[.*?\]`)

// play gives what is to be compared of the reply.
func (p *player) play(t *testing.T, s step) []string {
	t.Helper()
	names := strings.NewReplacer("~", p.prefix, "SCROLL", p.scrollID)
	method, path, _ := strings.Cut(names.Replace(s.request), " ")
	status, reply := p.send(method, path, names.Replace(s.body))
	if status != s.status {
		t.Fatalf("%s: status %d, want %d: %s", s.request, status, s.status, reply)
	}
	var decoded map[string]any
	decoder := json.NewDecoder(strings.NewReader(string(reply)))
	decoder.UseNumber()
	if err := decoder.Decode(&decoded); err != nil {
		t.Fatalf("%s: %v: %s", s.request, err, reply)
	}
	if id, found := decoded["_scroll_id"].(string); found {
		p.scrollID = id
	}
	parts := currentVersion.FindAllString(string(reply), -1) // Tailrace reads these from a reason
	for path := range strings.FieldsSeq(s.compare) {
		parts = append(parts, pick(decoded, "", path)...)
	}
	if s.compare != "" && len(parts) == 0 {
		t.Fatalf("%s: the reply has none of %s: %s", s.request, s.compare, reply)
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

// pick gives each value at a path as "where=value". An empty path gives the value itself.
func pick(decoded any, where, path string) (parts []string) {
	if path == "" || path == "." {
		encoded, _ := json.Marshal(decoded)
		return []string{where + "=" + string(encoded)}
	}
	switch decoded := decoded.(type) {
	case []any:
		for i, element := range decoded {
			parts = append(parts, pick(element, fmt.Sprint(where, "/", i), path)...)
		}
	case map[string]any:
		for name, member := range decoded {
			rest, matches := strings.CutPrefix(path+".", name+".") // a flat setting has dots in its name
			if !matches {
				rest, matches = strings.CutPrefix(path+".", "*.")
			}
			if matches {
				parts = append(parts, pick(member, where+"/"+name, strings.TrimSuffix(rest, "."))...)
			}
		}
	}
	return parts
}

func send(t testing.TB, engine *fakesearch.Engine, method, path, body string) (status int, reply []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://engine"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	response, err := engine.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, reply
}
