package lagmon

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"tailrace/internal/cause"
	"tailrace/lagmon/report"
)

// A weather holds the dependencies of a rig, for a test to change.
type weather struct{ now atomic.Pointer[Dependencies] }

func (w *weather) get() Dependencies {
	if now := w.now.Load(); now != nil {
		return *now
	}
	return allHealthy()
}

// set makes every dependency healthy but for the change.
func (w *weather) set(change func(*Dependencies)) {
	dependencies := allHealthy()
	change(&dependencies)
	w.now.Store(&dependencies)
}

func TestWhatAnIndexReportsSetsItsStateAndEndsAWait(t *testing.T) {
	settled(t, func(t *testing.T, r *rig) {
		orders := r.indexes[0]
		r.with(func() {
			orders.Differs, orders.Jobs = "Two documents differ.", []Job{{Kind: "verify", Stale: true, Since: time.Now()}}
		})
		time.Sleep(10 * time.Second)
		r.expect(report.Degraded, "", "Two documents differ.")
		r.after(3*time.Second, func() { orders.Jobs = nil })
		r.wait("", http.StatusConflict, 3*time.Second, "Two documents differ.")

		r.with(func() { orders.Differs, orders.Drift, orders.Warnings = "", 3, []string{"A column is left out."} })
		assert.Equal(t, []string{"A column is left out."}, r.expect(report.Degraded, "", "3 wrong documents").Notes)
		r.wait("", http.StatusOK, 0)
		r.wait("strict=true", http.StatusConflict, 0, "verify orders --repair")

		r.with(func() { orders.Stopped = "Another source has taken orders." })
		status := r.expect(report.Stalled, "index", "Another source has taken orders.")
		assert.Equal(t, report.OK, status.Indexes["products"].State)
		r.wait("", http.StatusConflict, 0, "Another source has taken orders.")

		r.with(func() {
			orders.Stopped, orders.Jobs = "", []Job{{Kind: "copy", Stale: true, Since: time.Now(), Problem: "no column. To fix it: add it"}}
		})
		r.expect(report.Stalled, "read", `Index "orders" is stalled: no column. To fix it: add it.`)

		r.with(func() { orders.Jobs, orders.Unusable = nil, "it is red" })
		r.expect(report.Stalled, "index", "it is red")
		r.after(2*time.Second, func() { orders.Unusable = "" })
		r.wait("", http.StatusOK, 2*time.Second)
	})
}

func TestWaitCoversALaterJobThatRepairsLostWrites(t *testing.T) {
	for unlogged, took := range map[bool]time.Duration{true: 9 * time.Second, false: 3 * time.Second} {
		settled(t, func(_ *testing.T, r *rig) {
			r.with(func() { r.indexes[0].Jobs = []Job{{Kind: "copy", Stale: true, Since: time.Now()}} })
			r.after(3*time.Second, func() {
				r.indexes[0].Jobs = []Job{{Kind: "verify", Stale: true, Since: time.Now(), Unlogged: unlogged}}
			})
			r.after(9*time.Second, func() { r.indexes[0].Jobs = nil })
			r.wait("", http.StatusOK, took)
		})
	}
}

func TestLookupsAndJobsAreAttributedToWhatTheyWaitFor(t *testing.T) {
	for party, want := range map[Party]struct{ stage, name string }{
		cause.MySQL: {"read", "MySQL"}, cause.Engine: {"index", "search engine"},
	} {
		settled(t, func(_ *testing.T, r *rig) {
			orders := r.indexes[0]
			r.with(func() { r.broken["reread"], orders.LookupsWaitFor = true, party })
			r.write(0, true)
			time.Sleep(10 * time.Second)
			r.near(want.stage, stageLag(r.expect(report.Stalled, want.stage, want.name), want.stage), 10*time.Second)
			r.with(func() { orders.LookupProblem = "ERROR 1267. To fix it: convert the column" })
			r.expect(report.Stalled, want.stage, "(ERROR 1267). To fix it: convert the column.")

			r.heal()
			for kind, state := range map[string]string{"copy": report.Copying, "cascade": report.Behind, "verify": report.Behind} {
				r.with(func() { orders.Jobs = []Job{{Kind: kind, Stale: true, Since: time.Now(), WaitsFor: party}} })
				time.Sleep(10 * time.Second)
				r.near(kind, stageLag(r.expect(state, want.stage, want.name), want.stage), 10*time.Second)
			}
		})
	}
}

func TestHistoryKeepsWhereLagAroseAndLabelsOutages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var outside weather
		s, options := newSim("orders"), Options{Dir: t.TempDir(), Dependencies: outside.get}
		r := startRig(t, s, options)
		time.Sleep(5 * time.Minute)
		_ = r.Pause("dispatch")
		r.with(func() { r.broken["refresh"] = true })
		r.load(30 * time.Second)
		_ = r.Resume("dispatch")
		r.load(2 * time.Second)
		r.heal()
		for _, change := range []func(*Dependencies){
			func(d *Dependencies) { d.Engine = Health{Problem: "refused"} },
			func(d *Dependencies) { d.Disk = Health{Problem: "the disk under data_dir has not answered for 4s"} },
			func(*Dependencies) {},
		} {
			outside.set(change)
			time.Sleep(200 * time.Second)
		}
		r.stop()
		time.Sleep(10 * time.Minute)
		r = startRig(t, s, options)
		defer r.stop()
		time.Sleep(5 * time.Minute)

		var history report.History
		r.request("GET", "/v1/history?range=24h", "", &history)
		worst := slices.IndexFunc(history.Stages["dispatch"], func(lag *float64) bool { return lag != nil && *lag > 28 })
		if assert.Positive(t, worst) {
			assert.Less(t, *history.Stages["refresh"][worst], 4.0)
		}
		labels := slices.Compact(slices.DeleteFunc(history.Outages, func(name string) bool { return name == "" }))
		assert.Equal(t, []string{report.EngineDown, report.DiskDown, report.NotRunning}, labels)
	})
}

func TestTraceCallsNothingSearchableWithoutEvidence(t *testing.T) {
	for state, outcome := range map[string]string{report.Current: report.Searchable, report.Stale: report.Outdated, "": report.Passed} {
		synctest.Test(t, func(t *testing.T) {
			r := startRig(t, newSim("orders"), Options{Inspect: func(context.Context, string, string) (string, error) {
				if state == "" {
					return "", errors.New("refused")
				}
				return state, nil
			}})
			defer r.stop()
			r.load(3 * time.Second)
			var trace report.Trace
			r.request("GET", "/v1/trace?index=orders&id=0", "", &trace)
			assert.Equal(t, outcome, trace.Changes[0].Outcome)
			if state == report.Stale {
				assert.Contains(t, trace.Summary, "verify orders --repair")
			}
		})
	}
}

func TestOutageOnTheDashboardInChromium(t *testing.T) {
	var outside weather
	s := newSim("orders", "products")
	s.indexes[0].SpotCheck = SpotCheck{Checked: 12_345, Differed: 2, At: time.Now()}
	s.indexes[1].Jobs = []Job{{Kind: "reindex", Phase: "comparing", Since: time.Now(), Done: 40, Total: 100}}
	r := startRig(t, s, Options{Dependencies: outside.get, Inspect: func(context.Context, string, string) (string, error) { return report.Stale, nil }})
	defer r.stop()
	server := httptest.NewServer(r.monitor.Handler())
	defer server.Close()
	p := openPage(t, server.URL)
	p.awaitText("#indexes", "12,3452 differed")
	p.awaitText("#indexes", "reindex: comparing, 40 of about 100 rows")

	outside.set(func(d *Dependencies) { d.Engine = Health{Problem: "the search engine has not answered for 4s"} })
	s.with(func() { s.broken["index"] = true })
	r.write(0, false)
	p.awaitText("#diagnosis", "search engine has not answered")
	p.awaitText("#pipeline .down", "Search")
	p.await(`document.querySelectorAll("#pipeline .down").length === 1`)
	p.awaitText("#outages", "Search engine down")
	p.do(chromedp.SendKeys(chromedp.CSS("#trace-id"), "0\r"))
	p.awaitText("#trace", "orders/0: The document is stale")
	p.shoot("outage")
}

func TestAFailingLoopShowsUntilItSucceeds(t *testing.T) {
	settled(t, func(t *testing.T, r *rig) {
		ctx := r.monitor.options.Loops.Watch(t.Context())
		began := time.Now()
		cause.Looped(ctx, "sweeping", errors.New("the broom is lost"))
		assert.Empty(t, r.status().FailingLoops, "one failure may pass by itself")

		time.Sleep(time.Minute)
		cause.Looped(ctx, "sweeping", errors.New("the broom is broken"))
		status := r.status()
		assert.Equal(t, []string{"Sweeping fails (the broom is broken); Tailrace keeps trying."}, status.Notes)
		if assert.Len(t, status.FailingLoops, 1) {
			assert.Equal(t, "the broom is broken", status.FailingLoops[0].Problem)
			assert.True(t, began.Equal(status.FailingLoops[0].Since))
		}

		cause.Looped(ctx, "sweeping", nil)
		status = r.status()
		assert.Empty(t, status.Notes)
		assert.Empty(t, status.FailingLoops)
	})
}
