package integration

import (
	"net/http"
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
	require.NotContains(t, second.WholeLog(), "scheduled a copy")
}
