package integration

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
)

func TestLagAgreesWithAProbe(t *testing.T) {
	t.Parallel()
	p := newLagProbe(t, servers.MySQL(t).NewDatabase(t))
	startEqual(p.Pipeline)
	stop := p.load(p.Database)
	var excesses []time.Duration
	p.Eventually("there are 60 readings", func() bool {
		time.Sleep(70 * time.Millisecond)
		if status, excess := p.reading(); status.LagSeconds != nil {
			excesses = append(excesses, excess)
		}
		return len(excesses) == 60
	})
	slices.Sort(excesses)
	t.Logf("reported minus probed lag: least %v, median %v, most %v", excesses[0], excesses[30], excesses[59])
	if excesses[30] > time.Second {
		t.Error("lag reads over a second too high")
	}

	stop()
	p.Eventually("idle lag is 0, without a wait to force a refresh", func() bool {
		status, _ := p.reading()
		return status.State == report.OK && *status.LagSeconds == 0 && status.Bottleneck == nil
	})
}

func TestLagAfterARestartWithABacklog(t *testing.T) {
	t.Parallel()
	p := newLagProbe(t, servers.MySQL(t).NewDatabase(t))
	front := p.ProxyTarget()
	startEqual(p.Pipeline)
	p.load(p.Database)
	p.catchUp()
	front.Inject(proxy.EveryBulk(proxy.Fault{Status: http.StatusServiceUnavailable}))
	p.awaitBlame("index")
	p.Kill()
	time.Sleep(2 * time.Second)
	p.Start()
	p.awaitBlame("index")
	var history report.History
	var recorded int64
	p.Eventually("the history shows the stall", func() bool {
		lagGetJSON("http://"+p.Listen()+"/v1/history?range=1h", &history)
		last := len(history.Times) - 1
		recorded = history.Times[last]
		return history.Stages["index"][last] != nil && *history.Stages["index"][last] > 0
	})
	p.Stop()

	// The next process must not record into the same point.
	time.Sleep(time.Until(time.Unix(recorded+history.StepSeconds, 0)))
	p.Start()
	p.awaitBlame("index")
	lagGetJSON("http://"+p.Listen()+"/v1/history?range=1h", &history)
	if lag := history.Stages["index"][slices.Index(history.Times, recorded)]; lag == nil || *lag == 0 {
		t.Error("the history did not survive the restart")
	}
	front.Inject(nil)
	p.catchUp()
}

func TestLagWhileAServerIsUnreachable(t *testing.T) {
	t.Parallel()
	p := newLagProbe(t, servers.MySQL(t).NewDatabase(t))
	source, target := p.ProxySource(), p.ProxyTarget()
	startEqual(p.Pipeline)
	p.load(p.Database)
	requireProbesPass := func() {
		t.Helper()
		for _, path := range []string{"/healthz", "/readyz"} {
			if code, body := lagRequest("GET", "http://"+p.Listen()+path); code != http.StatusOK {
				t.Errorf("%s: %d %s", path, code, body)
			}
		}
	}

	target.Inject(proxy.Outage)
	p.awaitBlame("index")
	requireProbesPass()
	target.Inject(nil)
	p.catchUp()

	source.Down()
	if status := p.AwaitState("unknown"); status.LagSeconds != nil || status.Indexes[p.index].LagSeconds != nil {
		t.Errorf("an unknown lag has a number: %s", status.Text)
	}
	requireProbesPass()
	result := p.Command("wait", "--timeout", "1s")
	harness.Mentions(t, result.Stderr, "MySQL has not answered")
	if result.Code != 1 {
		t.Errorf("wait gave exit status %d", result.Code)
	}
	source.Up()
	p.catchUp()
}

func TestLagOnALateReplica(t *testing.T) {
	t.Parallel()
	primary := servers.PrivateMySQL(t, servers.MySQLOptions{GTID: true})
	replica := servers.PrivateMySQL(t, servers.MySQLOptions{GTID: true})
	replica.ReplicateFrom(t, primary)
	written := primary.NewDatabase(t)
	p := newLagProbe(t, written)
	p.Set("source.url", written.URLAt(replica.Addr))
	if primary.IsMariaDB() {
		primary.Exec(t, "GRANT SLAVE MONITOR ON *.* TO "+written.User)
	}
	replica.AwaitReplica(t, primary)
	startEqual(p.Pipeline)

	delay := "CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 6"
	if replica.IsMariaDB() {
		delay = "CHANGE MASTER TO MASTER_DELAY = 6"
	}
	replica.Exec(t, "STOP REPLICA; "+delay+"; START REPLICA")
	stop := p.load(written)
	// The replica counts in whole seconds, which is too coarse for the probe's check.
	var status report.Status
	p.Eventually("the replica's delay shows as read lag", func() bool {
		status = report.Status{}
		return lagGetJSON("http://"+p.Listen()+"/v1/status", &status) && status.LagSeconds != nil && *status.Stages[0].LagSeconds > 4
	})
	harness.Mentions(t, status.Diagnosis, "replica that is itself")
	stop()
	p.RequireEqual()

	replica.Exec(t, "SET GLOBAL read_only = 1; STOP REPLICA")
	harness.Mentions(t, p.AwaitState("unknown").Text, "cannot tell its own delay")
}

func TestLagTraceFollowsADocument(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 10)
	startEqual(p)
	newest := func() (change report.Change) {
		var trace report.Trace
		result := p.Command("trace", index, "7", "--json")
		if err := json.Unmarshal([]byte(result.Stdout), &trace); err != nil || len(trace.Changes) == 0 {
			t.Fatalf("trace gave %s", result.Output())
		}
		return trace.Changes[0]
	}
	copied := newest().Version

	p.Do("pause", "pull")
	p.Database.Exec(t, "UPDATE t SET n = 1 WHERE id = 7")
	p.Eventually("the change waits at pull", func() bool {
		change := newest()
		return change.Version > copied && change.Summary == "Waits at pull." && !change.Stages[2].By.IsZero()
	})
	resumed := time.Now()
	p.Do("resume", "pull")
	p.Wait()
	for i, passage := range newest().Stages {
		if !passage.Passed || passage.By.IsZero() || passage.By.After(resumed) != (i >= 3) {
			t.Errorf("%+v, with pull resumed at %v", passage, resumed)
		}
	}
	harness.Mentions(t, p.Command("trace", index, "7").Stdout, "dispatch", "Searchable at most")
	harness.Mentions(t, p.Command("trace", index, "4711").Stdout, "no change")
}

func TestLagAccessRules(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 1)
	expect := func(want int, method, path string, headers ...string) {
		t.Helper()
		if code, body := lagRequest(method, "http://"+p.Listen()+path, headers...); code != want {
			t.Errorf("%s %s with %q: got %d, want %d: %s", method, path, headers, code, want, body)
		}
	}
	guarded := func(want int, headers ...string) {
		t.Helper()
		expect(want, "GET", "/v1/trace?id=1&index="+index, headers...)
		expect(want, "GET", "/v1/parked", headers...)
		expect(want, "POST", "/v1/resume/read", headers...)
	}
	startEqual(p)
	guarded(http.StatusOK)
	guarded(http.StatusForbidden, "Origin", "http://shop.example")
	guarded(http.StatusForbidden, "Host", "shop.example")
	p.Stop()

	p.Set("token", "a-token-for-this-test")
	startEqual(p)
	guarded(http.StatusUnauthorized)
	guarded(http.StatusUnauthorized, "Authorization", "Bearer another")
	guarded(http.StatusOK, "Authorization", "Bearer a-token-for-this-test")
	for _, path := range []string{"/", "/v1/status", "/metrics"} {
		expect(http.StatusOK, "GET", path)
	}
}
