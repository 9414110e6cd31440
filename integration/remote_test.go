package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
	"tailrace/queue"
)

const remoteLease = 2 * time.Second

func eachMode(t *testing.T, test func(t *testing.T, p *harness.Pipeline, index string)) {
	t.Helper()
	for _, mode := range []string{"push", "pop"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p, index := counters(t, servers.MySQL(t), 1000)
			p.Set("token", "a-token-for-the-indexers")
			p.Set("consumer.mode", mode)
			p.Set("consumer.invisible_time", remoteLease.String())
			test(t, p, index)
		})
	}
}

func TestIndexersJoinDieAndHang(t *testing.T) {
	t.Parallel()
	eachMode(t, func(t *testing.T, p *harness.Pipeline, index string) {
		t.Helper()
		random, front := harness.Random(t), p.ProxyTarget()
		// Slow answers leave each indexer with writes in hand when its fault strikes.
		front.Inject(proxy.EveryBulk(proxy.Fault{Delay: 30 * time.Millisecond}))
		stopChurn := harness.Churn(t, p.Database, "t", random)
		p.Start("--role", "source")
		indexers := []*harness.Process{p.StartIndexer()}
		p.Wait()
		indexers = append(indexers, p.StartIndexer(), p.StartIndexer())
		for i := range indexers {
			time.Sleep(time.Duration(300+random.IntN(500)) * time.Millisecond)
			indexers[i].Freeze()
			p.Wait() // the others take over what it holds
			indexers[i].Thaw()
			victim := random.IntN(len(indexers))
			if i == 0 {
				indexers[victim].Stop()
			} else {
				indexers[victim].Kill()
			}
			indexers[victim] = p.StartIndexer()
		}
		p.Kill()
		p.Start("--role", "source")
		p.Wait()
		stopChurn()
		p.RequireEqual()
		p.RequireForward(front, index)
		for i, indexer := range indexers {
			if !indexer.Running() {
				t.Errorf("indexer %d ended by itself: %s", i, indexer.Log())
			}
		}
	})
}

func TestIndexersKeepToTheirRooms(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 100)
	p.Set("queue.queues", 6)
	p.Set("consumer", map[string]any{"allocate": "nearby", "room": "east", "queue_rooms": "east, east, west", "within": "circle"})
	p.Start("--role", "source")
	east := p.StartIndexer()
	p.Env = []string{"TAILRACE_CONSUMER_ROOM=west"}
	west := p.StartIndexer()
	ownersAre := func(owners ...*harness.Process) {
		p.Eventually("each queue has its owner", func() bool {
			var queues []report.Queue
			right := lagGetJSON(fmt.Sprintf("http://%s/v1/queues?index=%s", p.Listen(), index), &queues)
			for i, owner := range owners {
				right = right && (owner == nil && queues[i].Owner == "" || owner != nil && strings.Contains(queues[i].Owner, fmt.Sprintf(":%d#", owner.PID())))
			}
			return right
		})
	}
	ownersAre(east, east, west, east, east, west)
	p.RequireEqual()

	east.Stop()
	west.Stop()
	p.Env = []string{"TAILRACE_CONSUMER_ALLOCATE=room", "TAILRACE_CONSUMER_ROOMS=west"}
	west = p.StartIndexer()
	ownersAre(nil, nil, west, nil, nil, west)
}

func TestBrokerTakesAnAppendOverTheLimitOfOtherRoutes(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 1)
	startEqual(p)
	client, err := queue.Dial("http://"+p.Listen(), "", nil)
	harness.Must(t, err)
	defer client.Close()
	var batch queue.Batch
	batch.Put("another program's", make([]byte, 3<<20))
	harness.Must(t, client.Append(t.Context(), &batch))
}

func TestControlsSayTryAgainWhileStarting(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 1)
	nobody, err := servers.FreeAddr()
	harness.Must(t, err)
	p.Set("source.url", p.Database.URLAt(nobody))
	p.Start()
	p.AwaitState("unknown")
	for _, route := range []string{"POST pause/read", "POST resume/index", "GET parked", "POST parked/retry", "GET trace?index=a&id=1"} {
		method, path, _ := strings.Cut(route, " ")
		if code, body := lagRequest(method, "http://"+p.Listen()+"/v1/"+path); code != http.StatusServiceUnavailable {
			t.Errorf("%s answers %d: %s", route, code, body)
		}
	}
}

func TestLateWriteOfAFrozenIndexerDoesNoLastingHarm(t *testing.T) {
	t.Parallel()
	eachMode(t, writeLate)
}

// writeLate lets a frozen indexer's write reach the engine when that has forgotten the delete.
func writeLate(t *testing.T, p *harness.Pipeline, index string) {
	t.Helper()
	withoutSpotChecks(p) // they may find the returned document, and remove it in the place of the thawed indexer
	p.Set("indexes."+index+".settings", map[string]any{"gc_deletes": "0s"})
	front := p.ProxyTarget()
	p.Start("--role", "source")
	frozen := p.StartIndexer()
	p.RequireEqual()

	release := make(chan struct{})
	front.Inject(proxy.NextBulks(proxy.Fault{Hold: release}))
	p.Database.Exec(t, "UPDATE t SET n = 1 WHERE id = 7")
	p.Eventually("the write is held", func() bool { return front.Faults() == 1 })
	frozen.Freeze()
	p.StartIndexer()
	p.Database.Exec(t, "DELETE FROM t WHERE id = 7")
	p.RequireEqual()
	time.Sleep(time.Second) // the engine's clock is coarse
	close(release)
	found := func() bool { return p.Count(index, `{"ids": {"values": ["7"]}}`) == 1 }
	p.Eventually("the late write brings the document back", found)
	frozen.Thaw()
	p.Eventually("the document is removed again", func() bool { return !found() })
	p.RequireEqual()
}

func TestStatusAndParkingCoverRemoteIndexers(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 100)
	p.Set("indexes."+index+".mapping", map[string]any{"note": map[string]any{"type": "integer"}})
	p.Database.Exec(t, "UPDATE t SET note = id")
	front := p.ProxyTarget()
	p.Start("--role", "source")
	blames := func(stage string) (status harness.Status) {
		p.Eventually("status names "+stage, func() bool {
			status = p.Status()
			return status.Bottleneck != nil && *status.Bottleneck == stage
		})
		return status
	}
	harness.Mentions(t, blames("pull").Text, "indexer")
	p.WaitFails()

	p.StartIndexer()
	p.StartIndexer()
	p.Database.Exec(t, "UPDATE t SET note = 'no number' WHERE id = 5")
	p.RequireEqual("5")
	p.Eventually("two indexers own queues", func() bool {
		var queues []report.Queue
		owners := map[string]bool{}
		lagGetJSON(fmt.Sprintf("http://%s/v1/queues?index=%s", p.Listen(), index), &queues)
		for _, queue := range queues {
			owners[queue.Owner] = true
		}
		return len(owners) >= 2 && !owners[""]
	})

	front.Inject(proxy.EveryBulk(proxy.Fault{Status: 503}))
	p.Database.Exec(t, "UPDATE t SET note = 5 WHERE id = 5")
	p.Eventually("status gives the engine's answer", func() bool { return strings.Contains(blames("index").Text, "answered 503") })
	front.Inject(nil)
	p.RequireEqual()
}

func TestAnIndexerThatReadsAnotherServerWritesNothing(t *testing.T) {
	t.Parallel()
	database := servers.MySQL(t).NewDatabase(t)
	other, err := servers.PrivateMySQL(t, servers.MySQLOptions{}).CreateDatabase(database.Name)
	harness.Must(t, err)
	harness.CreateCounters(t, database, "t", 20)
	harness.CreateCounters(t, other, "t", 10)
	p := harness.New(t, database)
	index := p.AddIndex(`{table: t, where: "note LIKE '%'"}`)
	p.Start("--role", "source")
	wrong := p.Twin()
	wrong.Set("source.url", other.URL())
	wrong.Set("queue.url", "http://"+p.Listen())
	wrong.Start("--role", "indexer")
	p.Eventually("the status names the indexer's server", func() bool { return strings.Contains(p.Status().Text, other.Server.Addr) })
	p.WaitFails()
	if count := p.Count(index, harness.MatchAll); count > 0 {
		t.Errorf("the index has %d documents", count)
	}
	wrong.Stop()
	p.StartIndexer()
	p.RequireEqual()
}
