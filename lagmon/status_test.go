package lagmon

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"tailrace/lagmon/report"
)

func TestStoppedStageIsNamedWhateverItHoldsBack(t *testing.T) {
	for _, stage := range []string{"read", "commit", "dispatch", "pull", "index"} {
		for _, how := range []string{"paused", "not moved"} {
			t.Run(stage+" "+how, func(t *testing.T) {
				settled(t, func(_ *testing.T, r *rig) {
					r.with(func() { r.window = 10 })
					r.load(3 * time.Second)
					r.expect(report.OK, "")
					if how == "paused" {
						r.request("POST", "/v1/pause/"+stage, "", new(any))
					} else {
						r.with(func() { r.broken[stage] = true })
					}
					r.load(20 * time.Second)
					status := r.expect(report.Stalled, stage, "the "+stage+" stage has ", how, "wait for it")
					r.near("lag", status.LagSeconds, r.trueLag(nil))
					r.near(stage, stageLag(status, stage), r.trueLag(nil))
					r.heal()
					r.load(3 * time.Second)
					r.expect(report.OK, "")
				})
			})
		}
	}
}

func TestOneIndexStallsAlone(t *testing.T) {
	settled(t, func(t *testing.T, r *rig) {
		r.with(func() { r.broken["orders"], r.indexes[0].Problem = true, "connection refused" })
		r.write(1, false)
		r.load(10 * time.Second)
		status := r.expect(report.Stalled, "index", "orders", "connection refused", "would not help")
		r.near("products", status.Indexes["products"].LagSeconds, 0)
		var queues []report.Queue
		r.request("GET", "/v1/queues?index=orders", "", &queues)
		r.near("a queue's lag", &queues[0].LagSeconds, 10*time.Second)
		if queues[0].Appended != 100 || queues[0].Finished != 0 || queues[0].Owner != "indexer-1" {
			t.Fatalf("%+v", queues[0])
		}
	})
}

func TestHungRefreshHoldsOnlyItsIndex(t *testing.T) {
	settled(t, func(_ *testing.T, r *rig) {
		r.with(func() { r.indexes[0].refreshHangs = true })
		r.write(0, false)
		r.write(1, false)
		time.Sleep(10 * time.Second)
		status := r.expect(report.Stalled, "refresh", "does not refresh orders")
		r.near("orders", status.Indexes["orders"].LagSeconds, 10*time.Second)
		r.near("products", status.Indexes["products"].LagSeconds, 0)
	})
}

func TestRereadsCountAsRead(t *testing.T) {
	settled(t, func(_ *testing.T, r *rig) {
		r.with(func() { r.broken["reread"] = true })
		r.write(1, true)
		time.Sleep(10 * time.Second)
		r.near("read", stageLag(r.expect(report.Stalled, "read", "1 change of products"), "read"), 10*time.Second)
	})
}

func TestSilentSourceIsUnknown(t *testing.T) {
	settled(t, func(_ *testing.T, r *rig) {
		r.with(func() { r.sourceHangs = true })
		time.Sleep(2 * time.Second)
		r.near("lag during a hung sample", r.status().LagSeconds, 2*time.Second)
		time.Sleep(2 * time.Second)
		r.expect(report.Unknown, "read", "search has all that was committed until", "MySQL has not answered")

		r.heal()
		r.with(func() { r.broken["index"] = true })
		r.load(time.Second)
		r.with(func() { r.sourceDown = true })
		time.Sleep(30 * time.Second)
		r.expect(report.Unknown, "read", "at least 3", "connection refused")
	})
}

func TestEndOfAStartIsNotBlamedOnMySQL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSim("orders")
		s.starting, s.sampleErr = true, ErrStarting
		r := startRig(t, s, Options{})
		defer r.stop()
		time.Sleep(time.Second + sampleEvery/2)
		r.with(func() { r.starting, r.sampleErr = false, nil })
		if diagnosis := r.status().Diagnosis; !strings.HasSuffix(diagnosis, ": Tailrace is starting.") {
			t.Fatalf("before the first sample, the diagnosis is: %s", diagnosis)
		}
	})
}

func TestLateReplica(t *testing.T) {
	settled(t, func(_ *testing.T, r *rig) {
		r.with(func() { r.replica, r.replicaDelay = true, 20*time.Second })
		r.load(30 * time.Second)
		r.near("read", stageLag(r.expect(report.Behind, "read", "replica that is itself 20s late"), "read"), 20*time.Second)
		r.with(func() { r.replicaDelay = -1 })
		time.Sleep(time.Second)
		r.expect(report.Unknown, "read", "cannot tell its own delay")
	})
}

func TestRestartCountsFromTheStoredMark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, dir := newSim("orders"), t.TempDir()
		s.broken["index"] = true
		s.write(0, false)
		r := startRig(t, s, Options{Dir: dir})
		time.Sleep(10 * time.Second)
		r.expect(report.Unknown, "index", "at least 10s", "the index stage has not moved")
		r.heal()
		time.Sleep(30 * time.Second)
		r.stop()

		s.with(func() { s.broken["index"] = true })
		s.write(0, false)
		time.Sleep(10 * time.Minute)
		r = startRig(t, s, Options{Dir: dir})
		defer r.stop()
		time.Sleep(20 * time.Second)
		r.near("index", stageLag(r.expect(report.Stalled, "index"), "index"), 620*time.Second)

		var history report.History
		r.request("GET", "/v1/history?range=1h", "", &history)
		lags := history.Stages["index"]
		if before, down := lags[len(lags)-65], lags[len(lags)-30]; before == nil || *before != 0 || down != nil {
			t.Fatalf("the history should show 0 before the stop and a gap during it, not %v and %v", before, down)
		}
	})
}

func TestCopyStates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		s := newSim("orders")
		s.indexes[0].Jobs = []Job{{Kind: "copy", Reason: "first load", Since: time.Now(), Stale: true, Total: 100_000}}
		r := startRig(t, s, Options{Logger: zap.New(core)})
		defer r.stop()
		for range 2000 {
			r.with(func() { s.indexes[0].Jobs[0].Done += 10 })
			time.Sleep(simStep)
		}
		status := r.expect(report.Copying, "read", "Copying orders (first load): 20% of about 100,000 rows", "1m2")
		r.near("read", stageLag(status, "read"), 20*time.Second)
		if progress, states := logs.FilterMessageSnippet("copy: ").Len(), logs.FilterFieldKey("state").Len(); progress < 3 || states != 1 {
			t.Fatalf("%d progress lines and %d changes of state", progress, states)
		}

		_ = r.Pause("copy")
		r.expect(report.Stalled, "read", "tailrace resume copy")
		_ = r.Resume("copy")
		time.Sleep(2 * time.Minute)
		r.expect(report.Stalled, "read", "the copy of orders has not moved")
		r.with(func() { s.indexes[0].HeldRemovals = 5000 })
		r.expect(report.Degraded, "", "5,000 documents", "resync orders --allow-deletes")
		r.with(func() { s.indexes[0].Jobs, s.indexes[0].HeldRemovals, s.indexes[0].Parked = nil, 0, 1 })
		r.expect(report.Degraded, "", "rejected 1 document;")
	})
}

func TestHiddenStagesCountUnderPull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, newSim("orders"), Options{HiddenStages: []string{"commit", "dispatch"}})
		defer r.stop()
		time.Sleep(2 * time.Second)
		r.with(func() { r.broken["dispatch"] = true })
		r.load(10 * time.Second)
		status := r.expect(report.Stalled, "pull")
		r.near("pull", stageLag(status, "pull"), 10*time.Second)
		if dispatch := status.Stages[2]; !dispatch.Hidden || dispatch.LagSeconds != nil {
			t.Fatalf("%+v", dispatch)
		}
	})
}

func manyIndexes(count int) *sim {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("index", i)
	}
	return newSim(names...)
}

func TestIdleAsksForNothingAndGrowsNoFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		r := startRig(t, manyIndexes(2000), Options{Dir: dir})
		defer r.stop()
		r.write(1999, true)
		time.Sleep(3 * time.Second)
		look := func() (state string) {
			r.with(func() { state = fmt.Sprint(r.offsetsCalls, " calls") })
			for _, name := range []string{"caught-up", "history"} {
				info, err := os.Stat(filepath.Join(dir, name))
				if err != nil {
					t.Fatal(err)
				}
				state += fmt.Sprint(", ", info.Size(), " bytes")
			}
			return state
		}
		before := look()
		time.Sleep(12 * time.Second)
		if after := look(); after != before || *r.expect(report.OK, "").LagSeconds != 0 {
			t.Fatalf("from %s to %s", before, after)
		}
	})
}

func TestTraceFollowsAChange(t *testing.T) {
	settled(t, func(t *testing.T, r *rig) {
		trace := func() report.Change {
			var trace report.Trace
			r.request("GET", "/v1/trace?index=orders&id=0", "", &trace)
			return trace.Changes[0]
		}
		_ = r.Pause("dispatch")
		written := r.write(0, false).at
		time.Sleep(10 * time.Second)
		if change := trace(); change.Summary != "Waits at dispatch." || !change.Stages[1].Passed || change.Stages[2].Passed {
			t.Fatalf("%+v", change)
		}
		_ = r.Resume("dispatch")
		time.Sleep(2 * time.Second)
		for i, want := range []int{0, 0, 10, 10, 10, 10} {
			passage := trace().Stages[i]
			r.near(passage.Name, new(passage.By.Sub(written).Seconds()), time.Duration(want)*time.Second)
		}

		r.monitor.mu.Lock()
		r.monitor.indexes[0].track.Memory = 4
		r.monitor.mu.Unlock()
		r.load(5 * time.Second)
		if change := trace(); !strings.Contains(change.Summary, "no longer known") || !change.Stages[5].Passed || !change.Stages[5].By.IsZero() {
			t.Fatalf("%+v", change)
		}
	})
}
