package integration

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// BenchmarkParkedDocuments measures what a full list of parked documents costs: the peak memory while they are parked,
// listed, retried, copied again and reloaded, and the CPU for a mended row against the same update with none parked.
func BenchmarkParkedDocuments(b *testing.B) {
	b.Run("embedded", func(b *testing.B) { benchmarkParkedDocuments(b, func(*harness.Pipeline) {}) })
	b.Run("kafka", func(b *testing.B) {
		benchmarkParkedDocuments(b, func(p *harness.Pipeline) { onKafka(p, servers.Kafka(b)) })
	})
}

func benchmarkParkedDocuments(b *testing.B, chooseQueue func(*harness.Pipeline)) {
	b.Helper()
	const rows, changes, memoryLimit = 100_000, 200, 100 << 20
	for b.Loop() {
		x := newParkedIndex(b, servers.MySQL(b), parkedRules["the engine rejects a row"], rows)
		chooseQueue(x.Pipeline)
		var most int64
		step := func(name string, parked int, run func()) time.Duration {
			peak, before := x.WatchMemory(), x.CPU()
			run()
			x.Wait()
			memory, cpu := peak(), x.CPU()-before
			most = max(most, memory)
			b.Logf("%s: %d MiB, %s of CPU", name, memory>>20, cpu)
			require.Equal(b, parked, x.Status().Indexes[x.name].Parked)
			return cpu
		}
		oneByOne := func(statement string) func() {
			return func() {
				for id := 1; id <= changes; id++ {
					x.Database.Exec(b, fmt.Sprintf(statement, id))
					time.Sleep(10 * time.Millisecond) // so that each change is a batch of its own
				}
			}
		}
		x.Start()
		step("the first copy", rows, func() {})
		step("a retry and a resync", rows, func() {
			x.Do("parked", "retry")
			x.Wait()
			x.Do("resync", x.name)
		})
		x.Stop()
		x.Start()
		step("a restart, a trace and the whole list", rows, func() {
			x.Wait()
			x.Do("trace", x.name, "7")
			x.Do("parked", "list", "--limit", strconv.Itoa(rows))
		})
		mending := step("mending rows", rows-changes, oneByOne("UPDATE t SET n = '1' WHERE id = %d"))
		step("deleting parents", rows-10*changes, oneByOne("DELETE FROM p WHERE id = %d"))
		x.Database.Exec(b, "TRUNCATE t; INSERT INTO t SELECT i, NULL, '1' FROM "+harness.Sequence(changes))
		step("TRUNCATE", 0, func() {})
		updating := step("updating rows", 0, oneByOne("UPDATE t SET n = '2' WHERE id = %d"))

		b.ReportMetric(float64(most>>20), "MiB")
		b.ReportMetric(float64(mending)/float64(updating), "mend/update")
		require.Less(b, most, int64(memoryLimit))
	}
}
