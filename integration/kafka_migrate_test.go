package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// migrateWithAKill holds the indexers so that the move cannot end, and kills the source after the cut.
func migrateWithAKill(t *testing.T, p *harness.Pipeline, restart func(), args ...string) {
	t.Helper()
	p.Wait()
	p.Do("pause", "index")
	p.WaitFails()
	migration := harness.Launch(t, p.Dir, p.Env, slices.Concat([]string{harness.Binary(t), "queue", "migrate", topicOf(p, "t")}, args)...)
	p.Eventually("the move is under way", func() bool {
		require.True(t, migration.Running(), migration.Log())
		return strings.Contains(migration.Log(), "left in the old broker")
	})
	p.Kill()
	restart()
	result := migration.Exit()
	require.Zero(t, result.Code, result.Output())
	p.Wait()
}

func countInKafka(t *testing.T, cluster *servers.KafkaCluster, topic string) (count int) {
	t.Helper()
	readKafka(t, cluster, topic, func(r *kgo.Record) {
		require.True(t, json.Valid(r.Value))
		count++
	})
	return count
}

func isInKafka(t *testing.T, cluster *servers.KafkaCluster, topic string) bool {
	t.Helper()
	topics, err := cluster.Admin(t).ListTopics(t.Context())
	require.NoError(t, err)
	return topics.Has(topic)
}

func TestKafkaMigrationThereAndBackWithKills(t *testing.T) {
	t.Parallel()
	cluster := servers.Kafka(t)
	p, index := counters(t, servers.MySQL(t), 500)
	harness.CreateCounters(t, p.Database, "stays", 500)
	other, front, random := p.AddIndex("{table: stays}"), p.ProxyTarget(), harness.Random(t)
	p.Set("consumer.invisible_time", remoteLease.String())
	stop, stopOther := harness.Churn(t, p.Database, "t", random), harness.Churn(t, p.Database, "stays", random)
	p.Start()
	remote := p.StartIndexer()
	p.Wait()

	nobody, err := servers.FreeAddr()
	require.NoError(t, err)
	harness.Mentions(t, p.Command("queue", "migrate", topicOf(p, "t"), "--to", nobody).Output(), nobody)
	harness.Mentions(t, p.Command("queue", "migrate", "no.such", "--to", cluster.Brokers[0]).Output(), "no.such", "queue topics")

	restart := func() { p.Start() }
	migrateWithAKill(t, p, restart, "--to", cluster.Brokers[0])
	require.False(t, isInKafka(t, cluster, kafkaTopicOf(p, "stays")))
	require.ErrorContains(t, joinAsOutsider(t, p, "late", topicOf(p, "t")), cluster.Brokers[0])
	require.Positive(t, countInKafka(t, cluster, kafkaTopicOf(p, "t")))
	migrateWithAKill(t, p, restart, "--to", "embedded")
	p.Wait()
	require.False(t, isInKafka(t, cluster, kafkaTopicOf(p, "t")), "Kafka keeps nothing after the move back")

	// Once all topics are in Kafka, the configuration can follow them.
	p.Do("queue", "migrate", "--all", "--to", cluster.Brokers[0])
	remote.Stop()
	p.Kill()
	onKafka(p, cluster)
	p.Start()
	p.Wait()
	stop()
	stopOther()
	p.RequireEqual()
	p.RequireForward(front, index)
	p.RequireForward(front, other)
	require.Equal(t, 2, strings.Count(p.WholeLog(), "the copy is done"), "only the first copies are made")
	require.NoDirExists(t, p.DataDir()+"/queue")
}
