package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/lagmon"
	"tailrace/lagmon/report"
)

func TestStatusTable(t *testing.T) {
	status := &report.Status{
		State: report.Stalled, Bottleneck: new("dispatch"), Diagnosis: "Search is 10m12s behind.",
		Stages: []report.Stage{{Name: "read"}, {Name: "commit", Hidden: true}, {Name: "dispatch", LagSeconds: new(612.4)}},
		Log:    report.Log{UndispatchedBytes: 1_200_000_000},
		Indexes: map[string]report.Index{
			"brands":   {State: report.OK, LagSeconds: new(0.0)},
			"products": {State: report.Stalled, LagSeconds: new(612.4), Backlog: 52_000},
		},
	}
	assert.Equal(t, `STALLED  Search is 10m12s behind.

STAGE     LAG      P50  P99  WAITING
read      unknown  -    -    -
commit    hidden   -    -    -
dispatch  10m12s   -    -    1.2 GB   <- bottleneck

INDEX     STATE    LAG     BACKLOG  DOCS/S  PARKED
products  stalled  10m12s  52,000   0       0
brands    ok       0s      0        0       0

0 changes/s in, 0 documents/s out
`, formatStatus(status, false))
}

func TestKeysCannotMoveTheCursor(t *testing.T) {
	text := formatParked([]lagmon.ParkedDocument{{Index: "products", ID: "a\x1b[2J\tb", Reason: "two\nlines"}})
	assert.NotContains(t, text, "\x1b")
	assert.Equal(t, 2, strings.Count(text, "\n"))
}

func TestWaitOutlastsARestartButNotARefusal(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch call := calls.Add(1); {
		case call == 1:
			http.Error(w, `{"error": "stopping"}`, http.StatusServiceUnavailable)
		case call == 2:
			panic(http.ErrAbortHandler)
		case r.URL.Query().Get("strict") == "true":
			http.Error(w, `{"error": "rejected"}`, http.StatusConflict)
		default:
			_, _ = io.WriteString(w, `{"parked": 2}`)
		}
	}))
	defer server.Close()
	run := func(args ...string) (int, string) {
		var out strings.Builder
		return execute(t.Context(), newRoot(), append(args, "--url", server.URL), &out, &out), out.String()
	}

	code, out := run("wait")
	assert.Equal(t, exitOK, code)
	assert.Contains(t, out, "Parked documents: 2")
	code, out = run("wait", "--strict")
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, out, "rejected")
	assert.EqualValues(t, 4, calls.Load())
	code, _ = run("pause", "refresh")
	assert.Equal(t, exitUsage, code)
}

func TestStatusTableShowsSpotChecks(t *testing.T) {
	now := time.Now()
	text := formatStatus(&report.Status{Time: now, Indexes: map[string]report.Index{
		"products": {SpotCheck: report.SpotCheck{Checked: 1200, Differed: 3, At: new(now.Add(-20 * time.Second))}},
	}}, false)
	assert.Contains(t, text, "SPOT-CHECKED")
	assert.Contains(t, text, "1,200 (3 differed), 20s ago")
}
