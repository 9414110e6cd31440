package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func TestKafkaConnectionsDoNotGrowWithIndexes(t *testing.T) {
	t.Parallel()
	// The limit holds for any number of indexes. One connection for each of these 24 consumers would exceed it.
	const tables, limit = 8, 35
	cluster, database := servers.Kafka(t), servers.MySQL(t).NewDatabase(t)
	p := harness.New(t, database)
	onKafka(p, cluster)
	for n := range tables {
		harness.CreateCounters(t, database, fmt.Sprint("t", n), 20)
		for range 2 { // these two read the same partitions
			p.AddIndex(fmt.Sprintf("{table: t%d}", n))
		}
	}
	startEqual(p)
	for n := range tables {
		database.Exec(t, fmt.Sprintf("UPDATE t%d SET n = n + 1", n))
	}
	p.RequireEqual()

	connections, err := cluster.ConnectionsFrom(p.PID())
	require.NoError(t, err)
	t.Logf("%d connections", connections)
	require.Positive(t, connections)
	require.LessOrEqual(t, connections, limit)
}
