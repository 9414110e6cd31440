package sink

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/indexer/internal/engine/enginetest"
	"tailrace/internal/pace"
	"tailrace/queue"
)

// A busyQueue has one queue, whose finished offset the test raises.
type busyQueue struct {
	queue.Queue
	finished atomic.Int64
}

func (q *busyQueue) Offsets(context.Context, string, string) ([]queue.Offsets, error) {
	return []queue.Offsets{{Finished: q.finished.Load()}}, nil
}

func TestForcedRefreshesAreSharedAndSpaced(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var log busyQueue
		var searchable atomic.Int64
		var sent []time.Time // the Refresher sends one at a time
		client := enginetest.Client(t, func(w http.ResponseWriter, _ *http.Request) {
			sent = append(sent, time.Now())
			covered := log.finished.Load()
			time.Sleep(15 * time.Millisecond)
			searchable.Store(covered)
			_, _ = io.WriteString(w, `{"_shards": {"total": 1, "successful": 1}}`)
		})
		r := &Refresher{log: &log, client: client, requests: make(pace.Slots, 1), name: "products"}
		var callers sync.WaitGroup
		for range 300 {
			write := log.finished.Add(1)
			callers.Go(func() {
				began := time.Now()
				done, err := r.Refresh(t.Context(), true)
				assert.NoError(t, err)
				assert.True(t, done)
				assert.GreaterOrEqual(t, searchable.Load(), write)
				assert.LessOrEqual(t, time.Since(began), refreshSpacing+15*time.Millisecond, "it waits for one refresh, however many callers there are")
			})
			time.Sleep(10 * time.Millisecond)
		}
		callers.Wait()
		for i := 20; i < len(sent); i++ {
			assert.Greater(t, sent[i].Sub(sent[i-20]), time.Second)
		}
	})
}
