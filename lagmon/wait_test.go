package lagmon

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// wait calls the route and checks its answer and, to within half a second, how long it took.
func (r *rig) wait(query string, code int, took time.Duration, words ...string) {
	r.t.Helper()
	began := time.Now()
	got, text := r.request("POST", "/v1/wait?"+query, "", nil)
	if got != code {
		r.t.Fatalf("wait answered %d, want %d: %s", got, code, text)
	}
	r.near("the wait", new(time.Since(began).Seconds()), took)
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.t.Fatalf("the answer lacks %q: %s", word, text)
		}
	}
}

func (r *rig) after(delay time.Duration, change func()) {
	time.AfterFunc(delay, func() { r.with(change) })
}

func TestWaitDoesNotSitOutASampleOrARefreshInterval(t *testing.T) {
	settled(t, func(t *testing.T, r *rig) {
		for i := range 10 {
			began := r.write(i%2, i%3 == 0).at
			r.wait("", http.StatusOK, 0)
			if took := time.Since(began); r.trueLag(nil) != 0 || took > 12*simStep {
				t.Fatalf("returned after %v with a lag of %v", took, r.trueLag(nil))
			}
		}
	})
}

func TestWaitSaysWhyItTimedOut(t *testing.T) {
	settled(t, func(_ *testing.T, r *rig) {
		_ = r.Pause("dispatch")
		r.write(0, false)
		r.wait("timeout=5s", http.StatusGatewayTimeout, 5*time.Second, "the dispatch stage has been paused")
		r.heal()
		r.with(func() { r.broken["refresh"] = true })
		r.wait("timeout=5s", http.StatusGatewayTimeout, 5*time.Second, "no shard answered")
		r.with(func() { r.sourceDown = true })
		r.wait("timeout=5s", http.StatusGatewayTimeout, 5*time.Second, "MySQL has not answered")
	})
}

func TestWaitOutlastsAStart(t *testing.T) {
	settled(t, func(_ *testing.T, r *rig) {
		r.with(func() { r.starting, r.sourceDown = true, true })
		r.after(3*time.Second, func() { r.sourceDown = false })
		r.after(6*time.Second, func() { r.starting = false })
		r.wait("", http.StatusOK, 6*time.Second)
	})
}

func TestWaitCoversTheCopyThatItsRefreshFinds(t *testing.T) {
	settled(t, func(t *testing.T, r *rig) {
		products := r.indexes[1]
		r.with(func() { products.missing = true })
		var leftToTheStream *simChange
		time.AfterFunc(7*time.Second, func() {
			leftToTheStream = r.write(1, false)
			r.with(func() { products.Jobs = []Job{{Kind: "fan-out", Since: time.Now(), Stale: true}, {Kind: "verify"}} })
		})
		r.wait("", http.StatusOK, 7*time.Second)
		r.with(func() {
			if !leftToTheStream.searchable {
				t.Error("a row that changed during the copy is not searchable")
			}
		})
	})
}

func TestWaitCoversALateReplica(t *testing.T) {
	settled(t, func(_ *testing.T, r *rig) {
		r.with(func() { r.replica, r.replicaDelay = true, 5*time.Second })
		r.write(0, false)
		r.wait("", http.StatusOK, 6*time.Second)
	})
}

func TestWaitRefusals(t *testing.T) {
	settled(t, func(_ *testing.T, r *rig) {
		r.with(func() { r.indexes[0].Parked = 2 })
		r.wait("", http.StatusOK, 0, `"parked":2`)
		r.wait("strict=true", http.StatusConflict, 0, "rejected 2 documents")
		_ = r.Pause("read")
		r.write(0, false)
		r.after(2*time.Second, func() { r.indexes[1].HeldRemovals = 4000 })
		r.wait("", http.StatusConflict, 2*time.Second, "resync products --allow-deletes")
		r.wait("", http.StatusConflict, 0)
	})
}

func TestWaitEndsWithTheMonitor(t *testing.T) {
	settled(t, func(_ *testing.T, r *rig) {
		r.with(func() { r.sourceDown = true })
		time.AfterFunc(time.Second, r.stop)
		r.wait("", http.StatusServiceUnavailable, time.Second)
	})
}

func TestWaitMakesAnotherRoundAfterKeysWereSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The count is read before and after each round. It rises during the first two.
		counts := []uint64{0, 1, 1, 2, 2, 2}
		r := startRig(t, newSim("orders"), Options{Rereads: func() (count uint64) {
			count, counts = counts[0], counts[1:]
			return count
		}})
		defer r.stop()
		time.Sleep(2 * time.Second)
		r.wait("", http.StatusOK, 0)
		if len(counts) > 0 {
			t.Fatalf("wait returned %d rounds early", len(counts)/2)
		}
	})
}
