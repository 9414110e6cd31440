//go:build pin

package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/recording"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
)

// `make pin-release` runs the tests in this file with the release's binary. They write testdata/release.

// transient matches the fields and metrics that are there only at some moments. Unit tests in lagmon pin those.
var transient = regexp.MustCompile(`latency\.p\d+_seconds$|\.by$|\.problem$|tailrace_catch_up_seconds`)

func TestPinInterface(t *testing.T) {
	lines := slices.DeleteFunc(listInterface(t), transient.MatchString)
	require.NoError(t, os.WriteFile(interfaceFile, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

func TestPinUnfinishedWork(t *testing.T) {
	for _, c := range upgradeCases {
		t.Run(c.name, func(t *testing.T) {
			const queueName = "recorded"
			p := harness.New(t, c.newDatabase(t))
			configureUpgrade(t, p)
			if c.kafka {
				onKafka(p, servers.Kafka(t))
				p.Set("queue.name", queueName)
			}
			t.Cleanup(func() {
				for _, index := range realUpgradeIndexes(t, p) {
					p.Search.Do(t, http.MethodDelete, "/"+index, "")
				}
			})
			leaveUnfinishedWork(t, p)

			saved := recording.New(t)
			saved.SaveIndexes(p.Search, upgradePrefix)
			saved.SaveBinlog(p.Database.Server)
			if c.kafka {
				saved.SaveKafka(servers.Kafka(t), queueName)
			} else {
				saved.SaveDataDir(p.DataDir())
			}
			saved.Write(c.file())
		})
	}
}

// leaveUnfinishedWork stops the pipeline with a parked document, an unfinished copy, a backlog and unread binlog.
func leaveUnfinishedWork(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	const events = upgradePrefix + "events"
	front := p.ProxyTarget()
	p.Set("indexes."+events, nil)
	p.Start()
	p.RequireEqual(upgradeParkedID)
	p.Stop()

	p.Set("indexes."+events+".table", "events")
	p.Set("source.copy_rate", 50)
	p.Start()
	p.Eventually("the copy is under way", func() bool { return len(front.Writes(events)) >= 2*upgradeCopied })
	p.Do("pause", "copy")

	front.Inject(proxy.EveryBulk(proxy.Fault{Status: http.StatusServiceUnavailable}))
	p.Database.Exec(t, upgradeBacklog)
	p.Eventually("the changes wait in the queue", func() bool {
		var status report.Status
		require.NoError(t, json.Unmarshal([]byte(p.Status().Text), &status))
		return status.Indexes[upgradePrefix+"catalog"].Backlog > 0 && status.Indexes[upgradePrefix+"orders"].Backlog > 0
	})
	p.Stop()
	require.Less(t, len(front.Writes(events)), upgradeEvents-upgradeCopied, "the copy should be far from its end")
	p.Database.Exec(t, upgradeUnread)
}
