package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// loadSettings gives an index's refresh interval and replicas, or nothing while it does not exist.
func loadSettings(t *testing.T, p *harness.Pipeline, index string) (refreshAndReplicas [2]string) {
	t.Helper()
	var found map[string]struct{ Settings map[string]any }
	harness.Must(t, json.Unmarshal(p.Search.Do(t, http.MethodGet, "/"+index+"-*/_settings?flat_settings=true", ""), &found))
	for _, each := range found {
		refreshAndReplicas[0], _ = each.Settings["index.refresh_interval"].(string)
		refreshAndReplicas[1], _ = each.Settings["index.number_of_replicas"].(string)
	}
	return refreshAndReplicas
}

func newLargeLoad(t *testing.T, rule string) (p *harness.Pipeline, index string) {
	t.Helper()
	database := servers.MySQL(t).NewDatabase(t)
	harness.CreateCounters(t, database, "t", 15_000)
	database.Exec(t, "ANALYZE TABLE t")
	p = harness.New(t, database)
	return p, p.AddIndex(rule)
}

func TestFirstLoadGetsItsSettingsBack(t *testing.T) {
	t.Parallel()
	for name, loseDisk := range map[string]bool{"after a kill": false, "after a lost data directory": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, index := newLargeLoad(t, "{table: t, settings: {number_of_replicas: 2, refresh_interval: 700ms}}")
			p.Set("source.copy_rate", 100)
			p.Start()
			p.Eventually("refreshes and replicas are off", func() bool { return loadSettings(t, p, index) == [2]string{"-1", "0"} })
			p.WaitFails()
			p.Kill()
			if loseDisk {
				harness.Must(t, os.RemoveAll(p.DataDir()))
			}
			p.Set("source.copy_rate", 1_000_000)
			startEqual(p)
			require.Equal(t, [2]string{"700ms", "2"}, loadSettings(t, p, index))
		})
	}
}

func TestFirstLoadOfATableThatIsBeingWrittenTurnsItsSettingsOff(t *testing.T) {
	t.Parallel()
	p, index := newLargeLoad(t, "{table: t}")
	p.Set("source.copy_rate", 100)
	front := p.ProxyTarget()
	front.Inject(func(request *proxy.Request) (fault proxy.Fault) {
		if strings.HasSuffix(request.URL.Path, "/_count") {
			fault.Status = http.StatusServiceUnavailable
		}
		return fault
	})
	p.Start()
	p.Eventually("the copy asks whether the index is empty", func() bool { return front.Faults() > 0 })
	p.Database.Exec(t, "INSERT INTO t (id, n) VALUES (15001, 0)")
	p.Eventually("the live change has arrived", func() bool { return p.Count(index, `{"match_all": {}}`) == 1 })
	front.Inject(nil)
	p.Eventually("refreshes and replicas are off", func() bool { return loadSettings(t, p, index) == [2]string{"-1", "0"} })
}

func TestFirstLoadEndsOnlyOnceTheEngineHasToldOfItsReplicas(t *testing.T) {
	t.Parallel()
	p, index := newLargeLoad(t, "{table: t}")
	front := p.ProxyTarget()
	answerHealth := func(status int) {
		front.Inject(func(request *proxy.Request) (fault proxy.Fault) {
			if strings.HasPrefix(request.URL.Path, "/_cluster/health/") {
				fault.Status = status
			}
			return fault
		})
	}
	answerHealth(http.StatusServiceUnavailable)
	p.Start()
	p.Eventually("it has asked", func() bool { return front.Faults() > 0 })
	require.Equal(t, [2]string{"", "1"}, loadSettings(t, p, index))
	p.WaitFails()
	answerHealth(http.StatusForbidden) // a user without the privilege is not kept waiting
	p.RequireEqual()
}
