package engine

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/config"
)

// A recorder is a transport that notes each request. The host "down" cannot be reached.
type recorder struct {
	lines, bodies, contentTypes []string
}

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
	}
	if request.URL.Host == "down" {
		return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	}
	line := request.Method + " " + request.URL.EscapedPath()
	if query, _ := url.QueryUnescape(request.URL.RawQuery); query != "" {
		line += "?" + query
	}
	r.lines, r.bodies = append(r.lines, line), append(r.bodies, string(body))
	r.contentTypes = append(r.contentTypes, request.Header.Get("Content-Type"))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

func recording(t *testing.T, nodes ...*url.URL) (*Client, *recorder) {
	t.Helper()
	sent := new(recorder)
	client, err := New(t.Context(), config.Target{URLs: nodes, Transport: sent})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client, sent
}

func TestRequestsEscapeNames(t *testing.T) {
	const name, escaped = "a/b?c#d%e f,ü+", "a%2Fb%3Fc%23d%25e%20f%2C%C3%BC+"
	c, sent := recording(t, &url.URL{Scheme: "http", Host: "up"})
	ctx := t.Context()
	// Only the requests matter here, and not what the client makes of an empty answer.
	_, _ = c.Get(ctx, name)
	_, _ = c.GetMany(ctx, []string{name, "x"})
	_, _ = c.Unusable(ctx, []string{name, "x"})
	_, _ = c.Recoveries(ctx, []string{name, "x"})
	_ = c.Ping(ctx, name)
	_ = c.Create(ctx, name, Object{})
	_ = c.Clone(ctx, name, name)
	_ = c.Delete(ctx, name)
	_ = c.PutMapping(ctx, name, Object{})
	_ = c.Refresh(ctx, name)
	_, _ = c.Refreshes(ctx, name)
	_, _ = c.Health(ctx, name)
	_, _ = c.Pipeline(ctx, name)
	_, _ = c.Documents(ctx, name, []string{"1"})
	_, _ = c.Routing().Count(ctx, name)
	_, _ = c.Bulk(ctx, name, true, []byte("{}\n"), 1, new(bytes.Buffer))
	c.replication.copiesSegments.Store(name, true)
	_ = c.Scan(ctx, name, Object{}, false, nil)

	const want = `GET /NAME?flat_settings=true
GET /NAME,x?expand_wildcards=all&filter_path=*.aliases,*.settings,*.mappings._meta,*.mappings._source&flat_settings=true&ignore_unavailable=true
GET /NAME,x?expand_wildcards=all&filter_path=*.settings.index.blocks,*.settings.index.verified_before_close&ignore_unavailable=true
GET /NAME,x/_recovery?filter_path=*.shards.id,*.shards.type,*.shards.stage,*.shards.start_time_in_millis&ignore_unavailable=true
GET /NAME?filter_path=*.aliases&ignore_unavailable=true
PUT /NAME
PUT /NAME/_settings
PUT /NAME/_clone/NAME
POST /NAME/_count
PUT /NAME/_settings
DELETE /NAME
PUT /NAME/_mapping
POST /NAME/_refresh
GET /NAME/_stats/refresh?filter_path=_all.primaries
GET /_cluster/health/NAME
GET /_ingest/pipeline/NAME
POST /NAME/_mget
POST /NAME/_count
POST /NAME/_bulk?filter_path=errors,items.*.status,items.*.error&require_alias=true
POST /NAME/_search?preference=_primary&scroll=600000ms`
	assert.Equal(t, strings.ReplaceAll(want, "NAME", escaped), strings.Join(sent.lines, "\n"))
	for i, line := range sent.lines {
		contentType := "application/json"
		if strings.Contains(line, "/_bulk") {
			contentType = "application/x-ndjson"
		}
		assert.Equal(t, contentType, sent.contentTypes[i], line)
	}
}

func TestTheNextNodeGetsTheWholeRequest(t *testing.T) {
	c, sent := recording(t, &url.URL{Scheme: "http", Host: "down", Path: "/es"}, &url.URL{Scheme: "http", Host: "up", Path: "/es"})
	for range 2 { // whichever node is tried first
		require.NoError(t, c.PutMapping(t.Context(), "i", Object{"a": 1}))
	}
	assert.Equal(t, []string{"PUT /es/i/_mapping", "PUT /es/i/_mapping"}, sent.lines)
	assert.Equal(t, []string{`{"a":1}`, `{"a":1}`}, sent.bodies)
}

func TestABodyThatCannotBeEncodedIsNotSent(t *testing.T) {
	c, sent := recording(t, &url.URL{Scheme: "http", Host: "up"})
	require.ErrorContains(t, c.PutMapping(t.Context(), "i", Object{"a": math.NaN()}), "unsupported value")
	assert.Empty(t, sent.lines)
}
