package main

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/queue"
)

func TestQueueCommands(t *testing.T) {
	broker, err := queue.Open(queue.Options{Dir: t.TempDir(), MaxDisk: 4 << 20})
	require.NoError(t, err)
	defer broker.Close()
	server := httptest.NewServer(broker.Handler())
	defer server.Close()
	require.NoError(t, broker.EnsureTopic(t.Context(), "orders", 1))
	require.NoError(t, broker.EnsureGroup(t.Context(), "search", "orders"))
	audit, err := broker.Subscribe(t.Context(), queue.Subscription{Group: "audit", Topic: "orders", Listener: queue.Delivery.Done})
	require.NoError(t, err)
	require.NoError(t, audit.Close(t.Context()))
	var batch queue.Batch
	batch.Add(&queue.Route{Topic: "orders", Tag: "insert"}, []byte("7"), []byte("first"))
	batch.Add(&queue.Route{Topic: "orders", Tag: "update"}, []byte("7"), []byte("second\x1b[2J"))
	require.NoError(t, broker.Append(t.Context(), &batch))

	for _, c := range []struct {
		line   string
		status int
		prints string
	}{
		{"tail orders --since oldest --limit 2", 0, `(?s)0:0  insert  7  first\n.*0:1  update  7  second[^\x1b]+\n$`},
		{"tail orders --since 1h --no-follow --json --sql TAGS<>'update'", 0, `^\{"topic":"orders","queue":0,"offset":0,.*"body":"first"\}\n$`},
		{"tail orders --sql TAGS=", 2, "the filter has the end"},
		{"topics", 0, `orders +0 +0 +2 +0 +20`},
		{"topics order", 1, `topic "order": not found`},
		{"query orders 7 --limit 1", 0, `^[^\n]* second[^\n]*\n$`},
		{"query orders 8", 1, "no message"},
		{"groups", 0, `audit +orders +- +2 +0 +- +outside; no consumer\nsearch `},
		{"reset audit", 2, "--to needs"},
		{"reset audit --to now", 0, `orders +0 +0 +2\n`},
		{"groups audit --json", 0, `"backlog": 0`},
		{"reset search --to now", 1, "belongs to the pipeline"},
		{"delete-group search", 1, "--force"},
		{"delete-group search --force", 0, "Deleted"},
		{"groups search", 1, "not found"},
		{"grow orders 3", 0, "3 queues"},
		{"grow orders 2", 2, "only be raised"},
		{"groups audit", 0, `orders +2 +0 +0 +0 +0 +-\n$`},
	} {
		var out strings.Builder
		status := execute(t.Context(), newRoot(), strings.Fields("queue "+c.line+" --url "+server.URL), &out, &out)
		require.Equal(t, c.status, status, "%s: %s", c.line, &out)
		require.Regexp(t, c.prints, out.String(), c.line)
	}
}
