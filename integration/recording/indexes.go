package recording

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
)

const (
	indexesFile = "indexes.json"
	uuidSetting = "index.uuid"
	// maxDocuments is what one search returns at most.
	maxDocuments = 10_000
)

type savedIndexes struct {
	Prefix  string
	Indexes map[string]*savedIndex
}

type savedIndex struct {
	Aliases, Mappings json.RawMessage
	Settings          map[string]any
	Documents         []savedDocument
}

type savedDocument struct {
	ID      string          `json:"_id"`
	Version uint64          `json:"_version"`
	Source  json.RawMessage `json:"_source"`
}

// SaveIndexes copies every index whose name starts with prefix, with the versions of its documents.
func (r *Recording) SaveIndexes(search *servers.SearchServer, prefix string) {
	r.t.Helper()
	saved := savedIndexes{Prefix: prefix, Indexes: r.describe(search, prefix+"*")}
	for name, index := range saved.Indexes {
		search.Do(r.t, http.MethodPost, "/"+name+"/_refresh", "")
		var reply struct {
			Hits struct{ Hits []savedDocument }
		}
		query := fmt.Sprintf(`{"size": %d, "version": true}`, maxDocuments)
		require.NoError(r.t, json.Unmarshal(search.Do(r.t, http.MethodPost, "/"+name+"/_search", query), &reply))
		require.Less(r.t, len(reply.Hits.Hits), maxDocuments, "%s is too large to record", name)
		index.Documents = reply.Hits.Hits
	}
	r.writeJSON(indexesFile, saved)
}

func (r *Recording) describe(search *servers.SearchServer, pattern string) (indexes map[string]*savedIndex) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal(search.Do(r.t, http.MethodGet, "/"+pattern+"?flat_settings=true", ""), &indexes))
	return indexes
}

// RestoreIndexes creates the saved indexes in an engine that other tests may share, under new names.
//
// It returns that engine as seen through a proxy, where the indexes have their saved names and UUIDs. No engine lets a
// client choose an index's UUID, and Tailrace rightly copies an index again when it finds another one.
func (r *Recording) RestoreIndexes(search *servers.SearchServer) *servers.SearchServer {
	r.t.Helper()
	var saved savedIndexes
	r.readJSON(indexesFile, &saved)
	prefix := search.NewIndexName(r.t) + "_"
	toReal := strings.NewReplacer(saved.Prefix, prefix)
	realAndSaved := []string{prefix, saved.Prefix}
	for savedName, index := range saved.Indexes {
		name := toReal.Replace(savedName)
		search.Do(r.t, http.MethodPut, "/"+name, toReal.Replace(r.definitionOf(index)))
		r.fill(search, name, index.Documents)
		uuid := r.describe(search, name)[name].Settings[uuidSetting]
		realAndSaved = append(realAndSaved, fmt.Sprint(uuid), fmt.Sprint(index.Settings[uuidSetting]))
	}
	front := httptest.NewServer(renamer{search, toReal, strings.NewReplacer(realAndSaved...)})
	r.t.Cleanup(front.Close)
	renamed, err := servers.ConnectSearch(front.URL)
	require.NoError(r.t, err)
	return renamed
}

// definitionOf gives the body that creates the index, without the settings that an engine makes up itself.
func (r *Recording) definitionOf(index *savedIndex) string {
	r.t.Helper()
	settings := maps.Clone(index.Settings)
	for _, name := range []string{
		uuidSetting, "index.creation_date", "index.provided_name", "index.version.created", "index.routing.allocation.include._tier_preference",
	} {
		delete(settings, name)
	}
	body, err := json.Marshal(map[string]any{"aliases": index.Aliases, "mappings": index.Mappings, "settings": settings})
	require.NoError(r.t, err)
	return string(body)
}

func (r *Recording) fill(search *servers.SearchServer, index string, documents []savedDocument) {
	r.t.Helper()
	var bulk strings.Builder
	for _, document := range documents {
		action, err := json.Marshal(map[string]any{"_id": document.ID, "version": document.Version, "version_type": "external"})
		require.NoError(r.t, err)
		fmt.Fprintf(&bulk, "{\"index\":%s}\n%s\n", action, document.Source)
	}
	reply := search.Do(r.t, http.MethodPost, "/"+index+"/_bulk?refresh=true&filter_path=errors,items.*.error", bulk.String())
	require.JSONEq(r.t, `{"errors": false}`, string(reply))
}

// A renamer forwards requests to an engine, and replaces text in them and in the replies. It takes no compressed body.
type renamer struct {
	search            *servers.SearchServer
	requests, replies *strings.Replacer
}

func (n renamer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	status, reply, err := n.search.Request(r.Method, n.requests.Replace(r.RequestURI), n.requests.Replace(string(body)))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = n.replies.WriteString(w, string(reply))
}
