package integration

import (
	"net/http"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

func TestEngineFaultsKeepEqualAndForward(t *testing.T) {
	t.Parallel()
	always := func(fault proxy.Fault) func(*proxy.Request) proxy.Fault {
		return func(*proxy.Request) proxy.Fault { return fault }
	}
	for name, fault := range map[string]func(*proxy.Request) proxy.Fault{
		"429":        always(proxy.Fault{Status: http.StatusTooManyRequests}),
		"500":        always(proxy.Fault{Status: http.StatusInternalServerError}),
		"503":        always(proxy.Fault{Status: http.StatusServiceUnavailable}),
		"dropped":    always(proxy.Fault{Drop: true}),
		"lost reply": always(proxy.Fault{LoseReply: true}),
		"slow":       always(proxy.Fault{Delay: 300 * time.Millisecond}),
		"429 by item": func(request *proxy.Request) proxy.Fault {
			reject := map[int]bool{}
			for i := 0; i < len(request.Writes); i += 2 {
				reject[i] = true
			}
			return proxy.Fault{Reject: reject}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := harness.Random(t)
			p, index := counters(t, servers.MySQL(t), 1000)
			front := p.ProxyTarget()
			front.Inject(proxy.SomeBulks(split(random), 0.3, fault))
			stopChurn := harness.Churn(t, p.Database, "t", random)
			p.Start()
			p.Eventually("ten requests have met the fault", func() bool { return front.Faults() >= 10 })
			stopChurn()
			p.RequireEqual()
			p.RequireForward(front, index)
		})
	}
}

func TestRequestsShrinkToTheEnginesLimit(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 5000)
	front := p.ProxyTarget()
	front.Inject(proxy.LimitSize(4 << 10))
	startEqual(p)
	if front.Faults() == 0 {
		t.Error("no request was too large")
	}
}

func TestOutageIsReportedAndHealed(t *testing.T) {
	t.Parallel()
	// MySQL drops a reader that stays away for longer than this timeout.
	p, index := counters(t, servers.PrivateMySQL(t, servers.MySQLOptions{Flags: []string{"--net-write-timeout=2"}}), 1000)
	front := p.ProxyTarget()
	startEqual(p)
	front.Inject(proxy.Outage)
	changeCounters(t, p.Database, 1)
	changed := time.Now()
	stopChurn := harness.Churn(t, p.Database, "t", harness.Random(t))
	p.AwaitState("stalled")
	time.Sleep(3 * time.Second)
	trueLag := time.Since(changed).Seconds()
	const samplingStep = 1
	status := p.Status()
	if status.LagSeconds == nil || *status.LagSeconds < trueLag-samplingStep || status.Bottleneck == nil || *status.Bottleneck != "index" {
		t.Errorf("after %.1f s of outage: %s", trueLag, status.Text)
	}
	p.WaitFails()
	stopChurn()
	front.Inject(nil)
	p.RequireEqual()
	p.RequireForward(front, index)
	p.AwaitState("ok")
}

func TestClosedIndexIsWaitedFor(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 100)
	startEqual(p)
	name := p.RealIndex(index)
	p.Search.Do(t, http.MethodPost, "/"+name+"/_close", "")
	changeCounters(t, p.Database, 1)
	p.WaitFails()
	p.Search.Do(t, http.MethodPost, "/"+name+"/_open", "")
	p.RequireEqual()
}

func TestDeletedIndexIsBuiltAgain(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 100)
	startEqual(p)
	deleteIndex := func() {
		name := p.RealIndex(index)
		if name == "" {
			t.Fatalf("%s is no alias: a write has created it", index)
		}
		p.Search.Do(t, http.MethodDelete, "/"+name, "")
	}
	deleteIndex()
	p.Database.Exec(t, "UPDATE t SET n = 1 WHERE id = 1")
	p.RequireEqual()

	deleteIndex() // with no write to reveal it
	p.RequireEqual()

	p.Stop()
	writeAlias := p.RealIndex(index) + "-write"
	deleteIndex()
	p.Search.Do(t, http.MethodPut, "/"+writeAlias, "") // as a bulk request of only deletes does on Elasticsearch
	startEqual(p)
}

func TestParkedDocuments(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, `CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
		INSERT INTO t VALUES (1, '1'), (2, 'fixed later'), (3, 'deleted later'), (4, '4')`)
	p := harness.New(t, database)
	index := p.AddIndex("{table: t, mapping: {v: {type: integer}}}")
	p.Start()
	p.RequireEqual("2", "3")
	database.Exec(t, "UPDATE t SET v = 'retried later' WHERE id = 4; UPDATE t SET v = '11' WHERE id = 1")
	p.RequireEqual("2", "3", "4")
	harness.Mentions(t, p.Parked()[0].Reason, "pars", "integer")
	if status := p.AwaitState("degraded"); status.Indexes[index].Parked != 3 {
		t.Errorf("status does not count three: %s", status.Text)
	}
	p.WaitFails("--strict")

	p.Kill()
	p.Start()
	p.RequireEqual("2", "3", "4")

	database.Exec(t, "UPDATE t SET v = '2' WHERE id = 2; DELETE FROM t WHERE id = 3")
	p.RequireEqual("4")

	p.Command("parked", "retry") // the engine still refuses it
	p.RequireEqual("4")
	p.Search.Do(t, http.MethodPut, "/"+index+"/_mapping", `{"properties": {"v": {"type": "integer", "ignore_malformed": true}}}`)
	p.Do("parked", "retry")
	p.RequireEqual()
	p.Do("wait", "--strict")
	p.AwaitState("ok")
}

func TestTruncateClearsParkedDocuments(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'one')")
	p := harness.New(t, database)
	p.AddIndex("{table: t, mapping: {v: {type: integer}}}")
	p.Start()
	p.RequireEqual("1")
	database.Exec(t, "TRUNCATE t")
	p.RequireEqual()
}
