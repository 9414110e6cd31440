package write

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine/enginetest"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/stored"
	"tailrace/queue"
)

func TestAPoolWritesAcceptedDocumentsAndParksRejectedOnes(t *testing.T) {
	log, err := queue.Open(queue.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	defer log.Close()
	index := catalog.PhysicalIndex{
		Name: "i-1", WriteTo: "i-1-write", Topic: "rows", Group: "group", Identity: "prepared",
		Rule: config.Index{Name: "i", Shape: config.Shape{Database: "shop", Table: "products"}},
	}
	require.NoError(t, log.EnsureTopic(t.Context(), index.Topic, 1))
	require.NoError(t, log.EnsureGroup(t.Context(), index.Group, index.Topic))
	require.NoError(t, stored.Put(t.Context(), log, catalog.EntryPrefix+"i", &catalog.Entry{Live: index}))
	var rows queue.Batch
	route := &queue.Route{Topic: index.Topic}
	for _, key := range []string{"good", "bad"} {
		record := change.Record{Op: change.Insert, Version: 7, Row: []byte(`{"n":1}`)}
		rows.Add(route, []byte(key), record.AppendHead(nil), record.Row, change.Tail)
	}
	require.NoError(t, log.Append(t.Context(), &rows))
	require.NoError(t, log.Commit(t.Context()))

	client := enginetest.Client(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/i-1-write/_bulk" {
			fmt.Fprint(w, `{"i-1":{}}`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		var results []string
		for line := range strings.Lines(string(body)) {
			if strings.Contains(line, `"_id":"good"`) {
				results = append(results, `{"index":{"status":201}}`)
			} else if strings.Contains(line, `"_id":"bad"`) {
				results = append(results, `{"index":{"status":400,"error":{"type":"document_parsing_exception","reason":"not a date"}}}`)
			}
		}
		fmt.Fprintf(w, `{"errors":true,"items":[%s]}`, strings.Join(results, ","))
	})
	pool := NewPool(Options{Log: log, Client: client, Meta: meta.NewStore(client), Gate: new(pace.Gate), Logger: zap.NewNop()})
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { assert.ErrorIs(t, pool.Run(ctx), context.Canceled) })

	require.NoError(t, stored.Drain(ctx, log, index.Group, index.Topic))
	parked, err := catalog.ParkedIn(log, index.Name).Find(ctx, "good", "bad")
	require.NoError(t, err)
	require.Len(t, parked, 1)
	assert.Contains(t, parked["bad"].Reason, "not a date")
	require.NoError(t, pace.Poll(ctx, func() (bool, error) {
		status, _ := pool.Status(index.Group)
		return status.Written == 1, nil
	}), "the accepted document is counted")
}
