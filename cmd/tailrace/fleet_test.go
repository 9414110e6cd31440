package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/lagmon/report"
)

// member serves a pipeline with one index. Its waits succeed only in the state ok.
func member(t *testing.T, index, state string, lag float64) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Index []string }
		_ = json.NewDecoder(r.Body).Decode(&body) // it is optional
		unknown := slices.DeleteFunc(body.Index, func(name string) bool { return name == index })
		code, reply := http.StatusOK, any(report.Waited{Parked: 1})
		switch {
		case r.URL.Path == "/v1/status":
			reply = report.Status{State: state, LagSeconds: &lag, Diagnosis: index + " is " + state + ".", Indexes: map[string]report.Index{index: {State: state}}}
		case len(unknown) > 0:
			code, reply = http.StatusNotFound, map[string]any{"error": "there is no such index", "unknown_indexes": unknown}
		case state != report.OK:
			code, reply = http.StatusGatewayTimeout, map[string]string{"error": index + " is late"}
		}
		w.WriteHeader(code)
		assert.NoError(t, json.NewEncoder(w).Encode(reply))
	}))
	t.Cleanup(server.Close)
	return server
}

func TestSeveralServers(t *testing.T) {
	t.Parallel()
	gone := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(gone.Close)
	addresses := strings.NewReplacer("EU", member(t, "eu", report.OK, 0.5).URL, "US", member(t, "us", report.OK, 0).URL,
		"LATE", member(t, "late", report.Stalled, 90).URL, "GONE", gone.URL)
	run := func(line string) (int, string) {
		status, stdout, stderr := runWithProbe(t, nil, strings.Fields(addresses.Replace(line))...)
		return status, stdout + stderr
	}
	for _, c := range []struct {
		line   string
		status int
		words  []string
	}{
		{"status --url EU,US", 0, []string{"OK  Search is up to date on all 2 servers.", "== EU\nOK  eu is ok.", "== US\n"}},
		{"status --url EU,LATE", 0, []string{"STALLED  Trouble on 1 of 2 servers. The worst is LATE: late is stalled."}},
		{"status --url EU,GONE,LATE", 1, []string{"UNKNOWN  Trouble on 2 of 3 servers. The worst is GONE: cannot reach", "unreachable", "eu is ok."}},
		{"wait --url EU,US", 0, []string{"Search is up to date on all 2 servers", "Parked documents: 2"}},
		{"wait --url EU,US,LATE --index eu --index us", 0, []string{"Parked documents: 2"}},
		{"wait --url EU,US,LATE --index eu,late", 1, []string{"1 of 3 servers failed", "LATE: late is late"}},
		{"wait --url EU,US --index eu,asia", 1, []string{`no such index on any of the servers: "asia"`}},
		{"wait --url EU,GONE --index eu --timeout 100ms --json", 1, []string{`"url": "GONE"`, "GONE: cannot reach"}},
		{"wait --url EU --index us", 1, []string{"tailrace: there is no such index\n"}},
		{"wait --url EU --index=", 2, []string{"--index has an empty name"}},
		{"wait --url EU --gtid=", 2, []string{"--gtid is empty"}},
		{"health --url EU,US", 2, []string{"only status and wait take several"}},
	} {
		status, output := run(c.line)
		assert.Equal(t, c.status, status, "%s: %s", c.line, output)
		for _, word := range c.words {
			assert.Contains(t, output, addresses.Replace(word), c.line)
		}
	}

	_, once := run("status --url EU")
	_, twice := run("status --url EU,EU")
	assert.True(t, strings.HasPrefix(once, "OK  eu is ok.\n"), once)
	assert.Equal(t, once, twice)

	var fleet fleetStatus
	_, output := run("status --json --url EU,LATE")
	require.NoError(t, json.Unmarshal([]byte(output), &fleet))
	assert.Equal(t, []any{report.Stalled, new(90.0), 2}, []any{fleet.State, fleet.LagSeconds, len(fleet.Servers)})
	_, output = run("status --json --url EU,GONE")
	require.NoError(t, json.Unmarshal([]byte(output), &fleet))
	assert.Nil(t, fleet.LagSeconds)
}
