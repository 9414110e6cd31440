// Package enginetest gives tests an engine.Client that needs no server.
package enginetest

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/config"
)

// Client gives a client whose requests are answered by handler, in the caller's goroutine.
func Client(t *testing.T, handler http.HandlerFunc) *engine.Client {
	t.Helper()
	settings := config.Target{URLs: []*url.URL{{Scheme: "http", Host: "engine.invalid"}}}
	settings.Transport = transport{handler}
	client, err := engine.New(t.Context(), settings)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

type transport struct{ handler http.HandlerFunc }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	t.handler(answer, request)
	return answer.Result(), nil
}
