package engine

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/config"
)

// answering gives a client of a server that answers every request alike.
func answering(t *testing.T, status int, body string) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	client, err := New(t.Context(), config.Target{URLs: []*url.URL{address}})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestReasonsPassOnlyWhereTheRequestHeldNoData(t *testing.T) {
	client := answering(t, http.StatusServiceUnavailable,
		`{"error": {"type": "unavailable_shards_exception", "reason": "request: [quoted]", "caused_by": {"type": "x", "reason": "quoted"}}}`)
	_, searching := client.Terms(t.Context(), "i", "field", "key", 1)
	_, reading := client.Documents(t.Context(), "i", []string{"key"})
	for _, err := range []error{searching, reading, &Error{Type: "unavailable_shards_exception", Reason: "quoted"}} {
		require.ErrorContains(t, err, "unavailable_shards_exception")
		assert.NotContains(t, err.Error(), "quoted")
	}
	require.ErrorContains(t, client.Create(t.Context(), "i", Object{}), "quoted")
	require.ErrorContains(t, client.Refresh(t.Context(), "i"), "quoted")
}

func TestPingForgivesOnlyWhatSaysNothingOfTheEngine(t *testing.T) {
	forbidden := answering(t, http.StatusForbidden, `{"error": {"type": "security_exception"}}`)
	require.NoError(t, forbidden.Ping(t.Context(), ""))
	require.Error(t, forbidden.Ping(t.Context(), "products"))
	require.Error(t, answering(t, http.StatusUnauthorized, "").Ping(t.Context(), ""))
	require.Error(t, answering(t, http.StatusOK, "<html>").Ping(t.Context(), ""))
}

func TestRedNamesOnlyIndexesWithoutAPrimary(t *testing.T) {
	red, err := answering(t, http.StatusOK, `{"status": "red", "indices": {"a": {"status": "red"}, "b": {"status": "yellow"}}}`).Red(t.Context())
	require.NoError(t, err)
	assert.Len(t, red, 1)
	assert.Contains(t, red["a"], "allocation/explain")
}
