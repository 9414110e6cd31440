package lagmon

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A slowRefresher counts the forced refreshes, each of which covers only what was acknowledged when it began.
type slowRefresher struct {
	*sim
	takes  time.Duration
	forced atomic.Int32
}

func (s *slowRefresher) Refresh(ctx context.Context, names []string, force bool) (map[string]bool, error) {
	searchable, err := s.sim.Refresh(ctx, names, force)
	if force {
		s.forced.Add(1)
		time.Sleep(s.takes)
	}
	return searchable, cmp.Or(ctx.Err(), err)
}

func TestWaitsShareRefreshesThatBeginAfterTheirWrites(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		pipeline := &slowRefresher{sim: newSim("orders", "products"), takes: 30 * time.Millisecond}
		r := startRig(t, pipeline.sim, Options{Pipeline: pipeline})
		defer r.stop()
		time.Sleep(2 * time.Second)
		var callers sync.WaitGroup
		for i := range 300 {
			change := r.write(0, false)
			callers.Go(func() {
				if i%2 == 1 { // those who give up must not end the refresh for the others
					r.request("POST", "/v1/wait?timeout=60ms", "", nil)
					return
				}
				code, text := r.request("POST", "/v1/wait?timeout=300ms", "", nil)
				assert.Equal(t, http.StatusOK, code, text)
				r.with(func() { assert.True(t, change.searchable, "write %d", i) })
			})
			time.Sleep(10 * time.Millisecond)
		}
		callers.Wait()
		assert.LessOrEqual(t, pipeline.forced.Load(), int32(3*20))
	})
}

func TestWaitForSomeIndexes(t *testing.T) {
	t.Parallel()
	settled(t, func(t *testing.T, r *rig) {
		products := r.indexes[1]
		r.with(func() { products.refreshHangs = true })
		r.write(1, false)
		var stuck sync.WaitGroup
		stuck.Go(func() { r.request("POST", "/v1/wait?timeout=3s", "", nil) })
		time.Sleep(time.Second)
		change := r.write(0, false)
		r.wait("index=orders", http.StatusOK, 0)
		r.with(func() { assert.True(t, change.searchable) })
		r.wait("index=orders,products&timeout=2s", http.StatusGatewayTimeout, 2*time.Second)
		stuck.Wait()

		r.with(func() {
			products.Stopped, products.Parked = "Index products is stopped.", 3
			products.Jobs = []Job{{Kind: "copy", Stale: true}}
		})
		r.wait("index=orders&index=orders&strict", http.StatusOK, 0, `"parked":0`)
		r.wait("index=orders&index=products", http.StatusConflict, 0, "is stopped")
		r.wait("index=orders,order", http.StatusNotFound, 0, `did you mean \"orders\"`, `"unknown_indexes":["order"]`)
		for _, query := range []string{"index=", "index=orders,", "gtid=", "gtid=%zz", "index=orders;gtid=1", "gtid=0-1-1&index=orders"} {
			r.wait(query, http.StatusBadRequest, 0)
		}
		for _, body := range []string{`{"index": "orders"}`, `{"index": ["orders"]}`} {
			code, text := r.request("POST", "/v1/wait", body, nil)
			assert.Equal(t, http.StatusOK, code, text)
		}

		_ = r.Pause("dispatch")
		r.write(0, false)
		_, text := r.request("POST", "/v1/wait?index=orders&timeout=3s", "", nil)
		assert.Contains(t, text, "the dispatch stage has been paused")
		assert.NotContains(t, text, "is stopped")
	})
}

func TestWaitForGTIDs(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var executed atomic.Bool
		r := startRig(t, newSim("orders"), Options{HasExecuted: func(_ context.Context, gtids string) (bool, error) {
			if gtids == "bad" {
				return false, requestError("not a set")
			}
			return executed.Load(), nil
		}})
		defer r.stop()
		r.with(func() { r.replica, r.replicaDelay = true, 10*time.Millisecond })
		time.Sleep(2 * time.Second)
		r.wait("gtid=bad", http.StatusBadRequest, 0, "not a set")
		r.wait("gtid=0-1-7&timeout=2s", http.StatusGatewayTimeout, 2*time.Second, "has not executed")

		var change *simChange
		time.AfterFunc(3*time.Second, func() {
			change = r.write(0, false)
			time.Sleep(10 * time.Millisecond)
			executed.Store(true)
		})
		r.wait("gtid=0-1-7", http.StatusOK, 3*time.Second)
		r.with(func() { require.True(t, change.searchable) })
		r.wait("gtid=0-1-7", http.StatusOK, 0)
		r.wait("", http.StatusOK, time.Second)
	})
}
