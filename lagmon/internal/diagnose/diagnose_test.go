package diagnose

import (
	"strings"
	"testing"
	"time"

	"tailrace/internal/cause"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

var now = time.Date(2026, 3, 1, 19, 0, 12, 0, time.UTC)

func still(age time.Duration) marks.Wait {
	return marks.Wait{Since: now.Add(-age), MovedAt: now.Add(-age)}
}
func moving(age time.Duration) marks.Wait { return marks.Wait{Since: now.Add(-age), MovedAt: now} }

func TestCauses(t *testing.T) {
	slow := func(x *Index) {
		x.Waits[marks.Index], x.Documents.Unfinished, x.Backlog = moving(time.Minute), 900, 900
	}
	for name, c := range map[string]struct {
		arrange      func(*Facts, *Index)
		state        string
		stage        marks.Stage
		words        string
		moreIndexers bool
	}{
		"the incident": {func(f *Facts, x *Index) {
			x.Waits[marks.Dispatch], f.Unread = still(612*time.Second), still(600*time.Second)
			f.Log.Waiting, f.Log.UndispatchedBytes = "dispatch", 1_200_000_000
		}, report.Stalled, marks.Dispatch, "Search is 10m12s behind: the dispatch stage has not moved since 18:50:00 UTC and 1.2 GB wait for it;", false},
		"slow engine": {func(_ *Facts, x *Index) {
			slow(x)
			x.Waits[marks.Pull], x.Documents.Throttled, x.EngineShare = moving(55*time.Second), true, 3
		}, report.Behind, marks.Index, "engine is slow", false},
		"the lag is from before the start": {func(f *Facts, x *Index) { slow(x); f.StartedAt = now.Add(-2 * time.Second) },
			report.Behind, marks.Index, "Search is 1m0s behind: Tailrace has just started, and is catching up", false},
		"the engine is still slow long after the start": {func(f *Facts, x *Index) { slow(x); f.StartedAt = now.Add(-20 * time.Second) },
			report.Behind, marks.Index, "engine is slow", false},
		"the engine refuses just after the start": {func(f *Facts, x *Index) { slow(x); f.StartedAt, x.Rejected = now, true },
			report.Behind, marks.Index, "(429)", false},
		"lookups wait while writes fail": {func(_ *Facts, x *Index) {
			x.Waits[marks.Read], x.Rereads, x.WriteProblem = moving(time.Minute), moving(time.Minute), "the column is gone"
		}, report.Behind, marks.Read, "writes to products fail (the column is gone)", false},
		"engine refuses": {func(_ *Facts, x *Index) { slow(x); x.Rejected = true }, report.Behind, marks.Index, "(429)", false},
		"busy indexer": {func(_ *Facts, x *Index) { slow(x); x.EngineShare = 0.1 },
			report.Behind, marks.Index, "more indexers would help products (up to 8)", true},
		"remote indexers": {func(_ *Facts, x *Index) { slow(x); x.Remote = true }, report.Behind, marks.Index, "run elsewhere", false},
		"an indexer for each queue": {func(_ *Facts, x *Index) { slow(x); x.EngineShare, x.Owners = 0.1, 8 },
			report.Behind, marks.Index, "raise the number of queues", false},
		"no indexer": {func(_ *Facts, x *Index) { x.Waits[marks.Pull], x.Owners, x.Unowned = still(time.Minute), 0, 8 },
			report.Stalled, marks.Pull, "no indexer holds 8 queues", true},
		"the engine is slow to create the index": {func(_ *Facts, x *Index) {
			x.Jobs, x.JobsMovedAt = []report.Job{{Kind: "copy", Stale: true, Since: now.Add(-9 * time.Second), Phase: "preparing", WaitsFor: "engine"}}, now
			x.Waits[marks.Pull], x.Owners, x.Unowned = still(8*time.Second), 0, 8
		}, report.Stalled, marks.Index, "still being created or checked; it mostly waits for the search engine", false},
		"a copy waits for an indexer": {func(_ *Facts, x *Index) {
			x.Jobs, x.JobsMovedAt = []report.Job{{Kind: "copy", Stale: true, Since: now.Add(-9 * time.Second), Phase: "preparing", WaitsFor: "queue"}}, now
			x.Waits[marks.Pull], x.Documents.Unpulled, x.Owners, x.Unowned = still(8*time.Second), 5, 0, 8
		}, report.Stalled, marks.Pull, "no indexer holds 8 queues", true},
		"a build waits for MySQL": {func(_ *Facts, x *Index) { slow(x); x.WritesWaitFor = cause.MySQL },
			report.Behind, marks.Index, "MySQL is slow to answer the queries that build", false},
		"cap held by the index": {func(f *Facts, x *Index) {
			slow(x)
			f.Unread, f.Log.Waiting, x.HoldsLog, x.EngineShare = moving(time.Hour), "cap", true, 1
		}, report.Behind, marks.Index, "1h00m behind", false},
		"cap held by an outside group": {func(f *Facts, _ *Index) { f.Unread, f.Log.Waiting, f.Log.HeldBy = still(time.Hour), "cap", "audit" },
			report.Stalled, marks.Commit, `group "audit"`, false},
		"full disk": {func(f *Facts, _ *Index) { f.Unread, f.Log.Waiting = still(time.Hour), "disk" },
			report.Stalled, marks.Commit, "disk under data_dir is full", false},
		"stream down": {func(f *Facts, _ *Index) { f.Unread, f.Source.Problem = moving(3*time.Second), "access\ndenied" },
			report.Stalled, marks.Read, "(access denied)", false},
		"long refresh interval": {func(_ *Facts, x *Index) { x.Waits[marks.Refresh] = still(25 * time.Second) },
			report.Behind, marks.Refresh, "refresh_interval", false},
		"a stall outweighs an older copy": {func(_ *Facts, x *Index) {
			x.Jobs, x.JobsMovedAt = []report.Job{{Kind: "copy", Stale: true, Since: now.Add(-time.Hour)}}, now
			x.Waits[marks.Index], x.WriteProblem = still(time.Minute), "connection refused"
		}, report.Stalled, marks.Index, "writes to products fail (connection refused)", false},
		"fan-out": {func(_ *Facts, x *Index) {
			x.Jobs, x.JobsMovedAt = []report.Job{{Kind: "fan-out", Stale: true, Since: now.Add(-time.Minute), Done: 7}}, now
		}, report.Behind, marks.Read, "the fan-out of products is under way (7 rows)", false},
	} {
		t.Run(name, func(t *testing.T) {
			f := &Facts{Engine: cause.Health{OK: true}, Now: now, SampledAt: now, Unsampled: moving(-marks.Step), Indexes: []Index{{Name: "products", Queues: 8, Owners: 1}}}
			c.arrange(f, &f.Indexes[0])
			v := Assess(f)
			helps := v.MoreIndexersHelp != nil && *v.MoreIndexersHelp
			if v.State != c.state || v.Bottleneck != c.stage || !strings.Contains(v.Sentence, c.words) || helps != c.moreIndexers {
				t.Fatalf("%s at %s, more indexers %v: %s", v.State, v.Bottleneck, helps, v.Sentence)
			}
			if len(f.Indexes[0].Jobs) == 0 && v.Shares[c.stage] != v.Lag {
				t.Fatalf("the shares are %v", v.Shares)
			}
		})
	}
}

func TestAStallBeforeTheFirstMeasurementHasNoLag(t *testing.T) {
	for _, unknown := range []bool{false, true} {
		x := Index{Name: "products", Stopped: "its key is gone"}
		x.Waits[marks.Read] = marks.Wait{Since: now.Add(-time.Second), MovedAt: now, Unknown: unknown}
		verdict := Assess(&Facts{Now: now, SampledAt: now, Indexes: []Index{x}})
		if found := verdict.Indexes[0]; found.State != report.Stalled || found.Measured == unknown {
			t.Errorf("with an unknown wait: %t, the finding is %+v", unknown, found)
		}
	}
}
