package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func isActiveSource(p *harness.Pipeline) bool {
	code, metrics := lagRequest(http.MethodGet, "http://"+p.Listen()+"/metrics")
	return code == http.StatusOK && !strings.Contains(metrics, "tailrace_standby 1")
}

func awaitStandby(p *harness.Pipeline) {
	p.Eventually("it stands by", func() bool {
		_, metrics := lagRequest(http.MethodGet, "http://"+p.Listen()+"/metrics")
		return strings.Contains(metrics, "tailrace_standby 1") && strings.Contains(p.Log(), "standing by")
	})
}

// takeOver strikes the active source, and returns once a later change is searchable through the standby.
func takeOver(t *testing.T, standby *harness.Pipeline, fault string, strike func()) {
	t.Helper()
	awaitStandby(standby)
	standby.Wait()
	struck := time.Now()
	strike()
	standby.Database.Exec(t, "UPDATE t SET n = n + 1 WHERE id < 20")
	standby.Eventually("the standby is elected", func() bool { return isActiveSource(standby) })
	elected := time.Since(struck)
	standby.Wait()
	t.Logf("after %s, a standby was elected in %.1f s, and had caught up in %.1f s", fault, elected.Seconds(), time.Since(struck).Seconds())
}

func TestKafkaStandbyTakesOverAndFencesAFrozenSource(t *testing.T) {
	t.Parallel()
	first, index := counters(t, servers.MySQL(t), 1000)
	onKafka(first, servers.Kafka(t))
	first.Set("token", "the-token")
	front := first.ProxyTarget()
	second := first.Twin()
	stop := harness.Churn(t, first.Database, "t", harness.Random(t))
	first.Start()
	first.Wait()
	second.Start()
	awaitStandby(second)
	require.Contains(t, second.AwaitState("ok", "behind").Indexes, index, "a standby shows the source's status")
	code, _ := lagRequest(http.MethodGet, "http://"+second.Listen()+"/v1/parked")
	require.Equal(t, http.StatusUnauthorized, code)

	alarmed := func() bool {
		_, metrics := lagRequest(http.MethodGet, "http://"+second.Listen()+"/metrics")
		return strings.Contains(metrics, `tailrace_state{state="unknown"} 1`)
	}
	second.Eventually("its metrics raise no alarm", func() bool { return !alarmed() })

	takeOver(t, second, "a freeze", func() {
		first.Freeze()
		require.True(t, alarmed())
		require.Equal(t, "unknown", second.Status().State)
	})
	first.Thaw()
	first.Eventually("it knows that it was replaced", func() bool { return !isActiveSource(first) })
	takeOver(t, first, "SIGTERM", second.Stop)
	stop()
	first.RequireEqual()
	first.RequireForward(front, index)
	require.NotContains(t, second.WholeLog(), "a copy is owed")
}

// The subtests are rounds on one cluster, so -run can pick some. The promises are checked after the last.
func TestKafkaClusterSurvivesEachFault(t *testing.T) {
	longKafkaTest(t)
	cluster := servers.PrivateKafka(t, servers.KafkaOptions{Nodes: 3})
	first, index := counters(t, servers.MySQL(t), 2000)
	onKafka(first, cluster)
	front := first.ProxyTarget()
	sources := []*harness.Pipeline{first, first.Twin()}
	indexers := []*harness.Pipeline{first.Twin(), first.Twin(), first.Twin()}
	for _, source := range sources {
		source.Start("--role", "source")
	}
	for _, indexer := range indexers {
		indexer.Start("--role", "indexer")
	}
	stop := harness.Churn(t, first.Database, "t", harness.Random(t))
	first.Wait()
	rideOut := func(what string) {
		struck := time.Now()
		time.Sleep(500 * time.Millisecond)
		first.Wait()
		t.Logf("after %s, search had caught up in %.1f s", what, time.Since(struck).Seconds())
	}
	roles := func() (active, standby *harness.Pipeline) {
		first.Eventually("one source is active", func() bool { return isActiveSource(sources[0]) != isActiveSource(sources[1]) })
		at := slices.IndexFunc(sources, isActiveSource)
		return sources[at], sources[1-at]
	}
	t.Run("sources", func(*testing.T) {
		for range sources {
			active, standby := roles()
			takeOver(t, standby, "a kill", active.Kill)
			active.Start("--role", "source")
		}
		for range sources {
			active, standby := roles()
			takeOver(t, standby, "a freeze", active.Freeze)
			active.Thaw()
		}
	})
	t.Run("indexers", func(*testing.T) {
		for i, indexer := range indexers {
			indexer.Kill()
			rideOut(fmt.Sprint("killing indexer ", i))
			indexer.Start("--role", "indexer")
		}
		for i, indexer := range indexers {
			first.Eventually("each indexer has queues", func() bool {
				return strings.Count(first.Command("queue", "groups", "--json").Stdout, `"remote": true`) == len(indexers)+1
			})
			indexer.Freeze()
			rideOut(fmt.Sprint("freezing indexer ", i))
			indexer.Thaw()
		}
	})
	t.Run("nodes killed", func(*testing.T) {
		for i, node := range cluster.Nodes {
			cluster.AwaitInSync(t)
			node.Kill()
			rideOut(fmt.Sprint("killing node ", i))
			node.Start(t)
		}
	})
	t.Run("nodes frozen", func(*testing.T) {
		for i, node := range cluster.Nodes {
			cluster.AwaitInSync(t)
			node.Freeze()
			rideOut(fmt.Sprint("freezing node ", i))
			node.Thaw()
		}
	})
	stop()
	first.RequireEqual()
	first.RequireForward(front, index)
	for _, p := range slices.Concat(sources, indexers) {
		require.True(t, p.Running())
		require.NotContains(t, p.WholeLog(), "a copy is owed")
	}
}
