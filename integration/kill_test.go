package integration

import (
	"math/rand/v2"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

func TestKillsKeepEqualAndForward(t *testing.T) {
	t.Parallel()
	for name, pool := range map[string]bool{"pool on": true, "pool off": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			killTwentyTimes(t, servers.PrivateMySQL(t, servers.MySQLOptions{GTID: !pool}), func(p *harness.Pipeline) { p.Set("queue.transient_pool", pool) })
		})
	}
}

func killTwentyTimes(t *testing.T, server *servers.MySQLServer, configure func(*harness.Pipeline)) {
	t.Helper()
	const (
		rows, copyRate        = 20000, 2000
		kills, killsInCopy    = 20, 8
		engineRemembersDelete = 2 * time.Second
	)
	random := harness.Random(t)
	p, index := counters(t, server, rows)
	configure(p)
	p.Set("source.copy_rate", copyRate)
	p.Set("indexes."+index+".settings", map[string]any{"gc_deletes": engineRemembersDelete.String()})
	front := p.ProxyTarget()
	stopChurn := harness.Churn(t, p.Database, "t", random)

	p.Start()
	for kill := range kills {
		if kill == killsInCopy {
			p.Wait()
		}
		written := len(front.Writes(index))
		// Every fourth kill may strike during start-up and recovery.
		if kill%4 != 3 {
			p.Eventually("more is written", func() bool { return len(front.Writes(index)) > written })
		}
		time.Sleep(time.Duration(random.Int64N(int64(400 * time.Millisecond))))
		if !p.Running() {
			t.Fatalf("tailrace ended by itself before kill %d", kill+1)
		}
		p.Kill()
		if kill == 0 && len(front.Writes(index)) >= rows {
			t.Fatal("the copy was over before the first kill")
		}
		// Only after this long can a replayed write bring a deleted document back.
		if kill%3 == 0 {
			time.Sleep(engineRemembersDelete + 200*time.Millisecond)
		}
		p.Start()
	}
	stopChurn()
	p.RequireEqual()
	p.RequireForward(front, index)
}

func TestFreezesAndStopsKeepEqualAndForward(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 2000)
	p.Set("queue.flush", "sync")
	front := p.ProxyTarget()
	stopChurn := harness.Churn(t, p.Database, "t", harness.Random(t))
	p.Start()
	for range 2 {
		p.Wait()
		p.Freeze()
		time.Sleep(2 * time.Second)
		p.Thaw()
		p.Wait()
		p.Stop()
		p.Start()
	}
	stopChurn()
	p.RequireEqual()
	p.RequireForward(front, index)
}

func TestRestartDoesNotCopyAgain(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.PrivateMySQL(t, servers.MySQLOptions{}), 500)
	front := p.ProxyTarget()
	startEqual(p)
	requireNoRecopy(t, p, front, index, func() {
		p.Stop()
		p.Start()
		p.Wait()
		p.Kill()
		p.Start()
	})
}

// requireNoRecopy checks that an event, and one changed row after it, cost few writes. The table has hundreds of rows.
func requireNoRecopy(t *testing.T, p *harness.Pipeline, front *proxy.Search, index string, event func()) {
	t.Helper()
	const few = 10
	before := len(front.Writes(index))
	event()
	p.Database.Exec(t, "UPDATE t SET n = n + 1 WHERE id = 100")
	p.RequireEqual()
	if cost := len(front.Writes(index)) - before; cost > few {
		t.Errorf("%d documents were written for one changed row", cost)
	}
}

// split gives another goroutine a generator of its own.
func split(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }
