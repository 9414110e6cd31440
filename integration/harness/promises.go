package harness

import (
	"encoding/json"
	"net/http"
	"strings"

	"tailrace/integration/oracle"
	"tailrace/integration/proxy"
)

// RequireEqual checks the promise Equal: it waits, and compares every index with its tables.
// Nothing may be parked but the ids given, and those must be.
func (p *Pipeline) RequireEqual(parkedIDs ...string) {
	p.t.Helper()
	p.Wait()
	parked := p.Parked()
	listed := map[string]bool{}
	for _, entry := range parked {
		listed[entry.ID] = entry.Reason != ""
	}
	for _, id := range parkedIDs {
		if !listed[id] {
			p.t.Fatalf("%s is not parked with a reason: %+v", id, parked)
		}
	}
	if len(parked) != len(parkedIDs) {
		p.t.Fatalf("%d documents are parked, want %d: %.300v", len(parked), len(parkedIDs), parked[:min(len(parked), 5)])
	}
	for index, source := range p.sources {
		differences, err := oracle.Diff(source, p.Search, index, parkedIDs...)
		Must(p.t, err)
		if len(differences) > 0 {
			p.t.Fatalf("%s differs from table %s:\n%s", index, source.Table, strings.Join(differences, "\n"))
		}
	}
}

// RequireForward checks the promise Forward for an index of a Churn's table.
func (p *Pipeline) RequireForward(front *proxy.Search, index string) {
	p.t.Helper()
	writes := front.Writes(index)
	if len(writes) == 0 {
		p.t.Fatalf("the proxy saw no write to %s", index)
	}
	if broken := proxy.Backward(writes, "n"); len(broken) > 0 {
		p.t.Fatalf("%d of %d writes went backward:\n%s", len(broken), len(writes), lastLines(strings.Join(broken, "\n"), 10))
	}
}

// Count gives the number of searchable documents that match a query in JSON.
func (p *Pipeline) Count(index, query string) int {
	p.t.Helper()
	var reply struct{ Count int }
	Must(p.t, json.Unmarshal(p.Search.Do(p.t, http.MethodPost, "/"+index+"/_count", `{"query": `+query+`}`), &reply))
	return reply.Count
}

// MatchAll is the query for every document.
const MatchAll = `{"match_all": {}}`

// RealIndex gives the name of the index behind an alias.
func (p *Pipeline) RealIndex(alias string) string {
	p.t.Helper()
	return strings.TrimSpace(string(p.Search.Do(p.t, http.MethodGet, "/_cat/aliases/"+alias+"?h=index&format=txt", "")))
}
