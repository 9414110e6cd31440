package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHealth(t *testing.T) {
	check := func(url string, more ...string) (int, string) {
		var out strings.Builder
		status := execute(t.Context(), newRoot(), append([]string{"health", "--url", url}, more...), &out, &out)
		return status, out.String()
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	alive, other := httptest.NewServer(routes), httptest.NewServer(http.NotFoundHandler())
	frozen := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer other.Close()
	defer frozen.Close()

	status, out := check(alive.URL, "--timeout", "1m")
	assert.Equal(t, exitOK, status, out)

	status, out = check(other.URL, "--timeout", "1m")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, out, "404")

	status, out = check(frozen.URL, "--timeout", "50ms")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, out, "no answer")

	alive.Close()
	status, out = check(alive.URL)
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, out, "nothing listens")
}
