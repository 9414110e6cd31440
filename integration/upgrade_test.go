package integration

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/proxy"
	"tailrace/integration/recording"
	"tailrace/integration/servers"
)

const (
	upgradeParkedID = "orders_1:3"
	// upgradeCopied is how many rows of events, at least, lie before the cursor that the release stored.
	upgradeCopied = 100
)

// TestUpgradeFromTheLastRelease starts this build on what the binary of release 51aad2c left behind.
func TestUpgradeFromTheLastRelease(t *testing.T) {
	t.Parallel()
	for _, c := range upgradeCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := restoreRelease(t, c)
			front := p.ProxyTarget()
			indexes := realUpgradeIndexes(t, p)
			require.Len(t, indexes, len(upgradeIndexes))

			var tuned map[string]any
			require.NoError(t, yaml.Unmarshal([]byte(upgradeIndexes["prices"].rule), &tuned))
			tuned["settings"] = map[string]any{"refresh_interval": "900ms"} // it changes in place
			p.Set("indexes."+upgradePrefix+"prices", tuned)
			p.Start()
			requireUpgradeEqual(t, p)
			assert.Equal(t, "900ms", loadSettings(t, p, upgradePrefix+"prices")[0])
			written := writtenByIndex(front)
			copied := written["events"]
			for id := 1; id <= upgradeCopied; id++ {
				require.NotContains(t, copied, strconv.Itoa(id), "the unfinished copy started over")
			}
			assert.Contains(t, copied, strconv.Itoa(upgradeEvents))
			want := map[string][]string{
				"catalog":  {"1", "3", "4", "5", "7"},
				"prices":   {"sku-1", "sku-5"},
				"labels":   {"7"},
				"variants": {"10", "9"},
				"orders":   {"orders_1:4", "orders_2:2"},
				"events":   copied,
			}
			require.Equal(t, want, written, "only what has changed should be written")

			t.Log("the plain parent references that the release wrote are no difference")
			for _, index := range []string{"catalog", "variants"} {
				require.Regexp(t, `^[0-9a-f]{6}:\d+$`, parentReferences(t, p, upgradePrefix+index, "20")[0])
				p.Do("verify", upgradePrefix+index)
			}

			t.Log("a cascade finds documents by those references: products directly, and their variants through a chain")
			p.Database.Exec(t, "DELETE FROM brands WHERE id = 10")
			requireUpgradeEqual(t, p)
			want["catalog"] = []string{"1", "19", "20", "3", "4", "5", "7"}
			want["prices"] = []string{"sku-1", "sku-19", "sku-20", "sku-5"}
			want["variants"] = []string{"10", "37", "38", "39", "40", "9"}
			require.Equal(t, want, writtenByIndex(front))

			t.Log("a document that is written again gets sealed references")
			p.Database.Exec(t, "UPDATE products SET price = 98 WHERE id = 1")
			requireUpgradeEqual(t, p)
			assert.Regexp(t, sealedReference, parentReferences(t, p, upgradePrefix+"catalog", "1")[0])

			t.Log("the second start, on what this build has stored, copies nothing either")
			p.Stop()
			p.Start()
			requireUpgradeEqual(t, p)
			assert.Equal(t, want, writtenByIndex(front))
			assert.Equal(t, indexes, realUpgradeIndexes(t, p))
		})
	}
}

// restoreRelease returns a pipeline, not yet started, whose servers are as the release left them.
func restoreRelease(t *testing.T, c upgradeCase) *harness.Pipeline {
	t.Helper()
	saved := recording.Open(t, c.file())
	database := c.newDatabase(t)
	database.Exec(t, upgradeBacklog)
	database.Exec(t, upgradeUnread)
	if c.gtid { // the saved binlog brings its own
		database.Server.ResetBinlog(t)
	}
	saved.RestoreBinlog(database.Server)
	p := harness.NewTo(t, database, saved.RestoreIndexes(servers.Search(t)))
	configureUpgrade(t, p)
	if c.kafka {
		onKafka(p, servers.Kafka(t))
		p.Set("queue.name", saved.RestoreKafka(servers.Kafka(t)))
	} else {
		saved.RestoreDataDir(p.DataDir())
	}
	return p
}

func requireUpgradeEqual(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	p.RequireEqual(upgradeParkedID)
	for name, index := range upgradeIndexes {
		expected := &ruledIndex{Pipeline: p, query: index.query}
		differences, err := oracle.DiffStreams(expected.wanted, oracle.Index(p.Search, upgradePrefix+name), upgradeParkedID)
		require.NoError(t, err)
		require.Empty(t, differences, name)
	}
}

// writtenByIndex gives, in order, the ids of the documents that were written or deleted.
func writtenByIndex(front *proxy.Search) map[string][]string {
	written := map[string][]string{}
	for name := range upgradeIndexes {
		var ids []string
		for _, write := range front.Writes(upgradePrefix + name) {
			ids = append(ids, write.ID)
		}
		slices.Sort(ids)
		written[name] = slices.Compact(ids)
	}
	return written
}

func realUpgradeIndexes(t *testing.T, p *harness.Pipeline) []string {
	t.Helper()
	return strings.Fields(string(p.Search.Do(t, http.MethodGet, "/_cat/indices/"+upgradePrefix+"*?h=index&s=index&format=txt", "")))
}
