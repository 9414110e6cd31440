package operation

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/indexer"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
)

// fakeIndexes has the index "products", whose reindex is always given up.
type fakeIndexes struct{ stages.IndexManager }

func (fakeIndexes) Resync(_ context.Context, name, _ string, _ bool) error {
	if name != "products" {
		return indexer.ErrUnknownIndex
	}
	return nil
}

func (fakeIndexes) Reindex(context.Context, string, string, bool) (string, error) {
	return "products_1", nil
}
func (fakeIndexes) StatusOf(string) indexer.Status                                   { return indexer.Status{Live: "products_1"} }
func (fakeIndexes) Refresh(context.Context, []string, bool) (map[string]bool, error) { return nil, nil }

func post(service *Service, name, body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	service.Handlers()[name].ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/v1/"+name, strings.NewReader(body)))
	return reply
}

func TestResyncStreamsProgressUntilTheCopyEnds(t *testing.T) {
	var current stages.Current
	current.SetRunning(&stages.Running{Indexes: fakeIndexes{}})
	jobs := []lagmon.Job{{Kind: "copy", Done: 1, Total: 2}}
	service := NewService(&current, func(*indexer.Status) []lagmon.Job {
		pending := jobs
		jobs = nil
		return pending
	})
	assert.Equal(t, `{"index":"products","done":1,"total":2}
{"index":"products","done":0,"total":0,"outcome":{"index":"products","live":"products_1","parked":0,"held_removals":0}}
{"finished":true}
`, post(service, "resync", `{"index": "products"}`).Body.String())
}

func TestFailuresHaveTheirStatus(t *testing.T) {
	var current stages.Current
	service := NewService(&current, func(*indexer.Status) []lagmon.Job { return nil })
	assert.Equal(t, http.StatusServiceUnavailable, post(service, "resync", `{"index": "products"}`).Code)

	current.SetRunning(&stages.Running{Indexes: fakeIndexes{}})
	assert.Equal(t, http.StatusBadRequest, post(service, "resync", `{"indx": "products"}`).Code)
	assert.Equal(t, http.StatusBadRequest, post(service, "resync", `{"index": "products", "prune": true}`).Code)
	assert.Equal(t, http.StatusNotFound, post(service, "resync", `{"index": "other"}`).Code)
	assert.Equal(t, http.StatusInternalServerError, post(service, "reindex", `{"index": "products"}`).Code)
}
