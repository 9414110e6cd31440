package integration

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// The engine replaces the whole _meta, so a change by an indexer could undo one that the source makes at that moment.
// Here the indexer cannot change the mapping at all.
func TestAnIndexerLeavesRaisingTheCeilingToTheSource(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 10)
	p.Set("token", "a-token-for-the-indexers")
	p.Start("--role", "source")
	indexers := proxy.NewSearch(t, p.Search.URL)
	indexers.Inject(func(r *proxy.Request) proxy.Fault {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/_mapping") {
			return proxy.Fault{Status: http.StatusServiceUnavailable}
		}
		return proxy.Fault{}
	})
	p.Env = append(p.Env, "TAILRACE_TARGET="+indexers.URL)
	p.StartIndexer()
	p.RequireEqual()
	require.NotEmpty(t, indexers.Writes(index))

	var mappings map[string]struct {
		Mappings struct {
			Meta struct{ Tailrace struct{ Ceiling uint64 } } `json:"_meta"`
		}
	}
	require.NoError(t, json.Unmarshal(p.Search.Do(t, http.MethodGet, "/"+index+"/_mapping", ""), &mappings))
	var document struct {
		Version uint64 `json:"_version"`
	}
	require.NoError(t, json.Unmarshal(p.Search.Do(t, http.MethodGet, "/"+index+"/_doc/1", ""), &document))
	assert.Greater(t, mappings[p.RealIndex(index)].Mappings.Meta.Tailrace.Ceiling, document.Version)
}
