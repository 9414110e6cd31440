//go:build clusters

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// These tests are long, and most start Kafka clusters of their own, so only `make test-kafka` runs them.

func TestKafkaLateWriteOfAFrozenIndexerDoesNoLastingHarm(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 100)
	onKafka(p, servers.Kafka(t))
	writeLate(t, p, index)
}

func TestKafkaCarriesARowAgainOnceItIsSmall(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 1)
	onKafka(p, servers.Kafka(t))
	p.Database.Exec(t, "ALTER TABLE t MODIFY note LONGBLOB; UPDATE t SET note = REPEAT('x', 2000000)")
	startEqual(p)
	changes := 0
	p.Eventually("a change travels with its row", func() bool {
		time.Sleep(5 * time.Second)
		p.Database.Exec(t, "UPDATE t SET n = n + 1, note = 'small'")
		p.RequireEqual()
		changes++
		return strings.Contains(p.Command("trace", index, "1").Stdout, "update")
	})
	require.Greater(t, changes, 1)
}

func TestKafkaWithTLSAndSASL(t *testing.T) {
	t.Parallel()
	files := servers.NewCertificates(t)
	cluster := servers.PrivateKafka(t, servers.KafkaOptions{TLS: files})
	p, _ := counters(t, servers.MySQL(t), 50)
	secure := map[string]any{"brokers": []string{cluster.Nodes[0].SecureAddr}, "tls": true}
	login := map[string]any{"user": servers.KafkaUser, "password": servers.KafkaPassword}
	secure["sasl"] = login
	p.Set("queue.kafka", secure)
	p.Refused("certificate", "queue.kafka.tls")

	secure["tls"] = map[string]any{"ca": files.CA}
	for round, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		login["mechanism"], login["password"] = mechanism, "a-wrong-password"
		p.Refused("SASL", "queue.kafka.sasl")
		check := harness.Launch(t, p.Dir, nil, harness.Binary(t), "check").Exit()
		require.Equal(t, 1, check.Code)
		harness.Mentions(t, check.Output(), "SASL", cluster.Nodes[0].SecureAddr)
		login["password"] = servers.KafkaPassword
		changeCounters(t, p.Database, round+1)
		startEqual(p)
		p.Stop()
	}

	// The embedded broker reaches a cluster with the login that is listed for it.
	p.Set("queue", map[string]any{"clusters": []any{secure}, "name": servers.UniqueName("moved")})
	startEqual(p)
	p.Do("queue", "migrate", "--all", "--to", cluster.Nodes[0].SecureAddr)
	changeCounters(t, p.Database, 4)
	p.RequireEqual()
	for _, password := range []string{servers.KafkaPassword, "a-wrong-password"} {
		require.NotContains(t, p.WholeLog(), password)
	}
	p.Stop()
	rotateKafkaPassword(t, cluster, files.CA)
}

// rotateKafkaPassword changes the password in Kafka first, and restarts the broker so that every connection needs it.
// That is also an outage of the queue, which only one of the two processes may report.
func rotateKafkaPassword(t *testing.T, cluster *servers.KafkaCluster, ca string) {
	t.Helper()
	const next = "the-next-kafka-password"
	p, _ := counters(t, servers.MySQL(t), 10)
	p.Set("queue.kafka", map[string]any{"brokers": []string{cluster.Nodes[0].SecureAddr}, "tls": map[string]any{"ca": ca}, "sasl": map[string]any{
		"mechanism": "scram-sha-256", "user": servers.KafkaUser, "password_file": p.WriteFile("kafka", servers.KafkaPassword),
	}})
	webhook, posted := receiveAlerts(t)
	p.Set("alerts", map[string]any{"webhook": webhook, "lag_over": "10s"})
	startEqual(p)
	standby := p.Twin()
	standby.Start()
	standby.Wait()
	altered, err := cluster.Admin(t).AlterUserSCRAMs(t.Context(), nil,
		[]kadm.UpsertSCRAM{{User: servers.KafkaUser, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: next}})
	require.NoError(t, err)
	require.NoError(t, altered.Error())
	cluster.Nodes[0].Kill()
	cluster.Nodes[0].Start(t)
	p.Eventually("the setting is named", func() bool {
		return strings.Contains(p.Log(), "queue.kafka.sasl.password_file") && strings.Contains(p.Status().Text, "queue.kafka.sasl.password_file")
	})
	p.Eventually("the outage is posted", func() bool { return len(posted()) > 0 })
	p.WriteFile("kafka", next)
	changeCounters(t, p.Database, 1)
	p.RequireEqual()
	standby.Wait()
	p.Eventually("its end is posted", func() bool { return len(posted()) > 1 })
	t.Log(posted())
	require.Len(t, posted(), 2)
	harness.Mentions(t, posted()[1], "Resolved: ")
}

func TestKafkaThatIsDownIsWaitedFor(t *testing.T) {
	t.Parallel()
	cluster := servers.PrivateKafka(t, servers.KafkaOptions{})
	p, index := counters(t, servers.MySQL(t), 500)
	onKafka(p, cluster)
	front := p.ProxyTarget()
	node := cluster.Nodes[0]
	node.Kill()
	p.Start()
	p.Eventually("the status names the cause", func() bool { return strings.Contains(p.Status().Text, node.Addr) })
	require.Equal(t, "unknown", p.Status().State)
	node.Start(t)
	stop := harness.Churn(t, p.Database, "t", harness.Random(t))
	p.Wait()
	outlast := func(outage time.Duration, strike, repair func()) {
		strike()
		time.Sleep(outage)
		status := p.Status()
		require.True(t, status.LagSeconds == nil || *status.LagSeconds > outage.Seconds()-1, status.Text)
		require.Regexp(t, `"diagnosis": ?"[^"]*Kafka`, status.Text)
		repair()
		repaired := time.Now()
		p.Wait()
		t.Logf("after an outage of %s, search had caught up in %.1f s", outage, time.Since(repaired).Seconds())
	}
	outlast(5*time.Second, node.Freeze, node.Thaw)
	outlast(35*time.Second, node.Kill, func() { node.Start(t) })
	stop()
	p.RequireEqual()
	p.RequireForward(front, index)
}

// The subtests are rounds on one cluster, so -run can pick some. The promises are checked after the last.
func TestKafkaClusterSurvivesEachFault(t *testing.T) {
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
		require.NotContains(t, p.WholeLog(), "scheduled a copy")
	}
}

func TestKafkaMigrationBetweenClusters(t *testing.T) {
	t.Parallel()
	home, away := servers.Kafka(t), servers.PrivateKafka(t, servers.KafkaOptions{})
	p, index := counters(t, servers.MySQL(t), 500)
	onKafka(p, home)
	front := p.ProxyTarget()
	stop := harness.Churn(t, p.Database, "t", harness.Random(t))
	p.Start()
	p.Wait()
	standby := p.Twin()
	standby.Start()
	awaitStandby(standby)

	migrateWithAKill(t, p, func() {
		standby.Eventually("the standby is elected", func() bool { return isActiveSource(standby) })
		p.Start()
	}, "--to", away.Brokers[0])
	takeOver(t, p, "a freeze", standby.Freeze)
	standby.Thaw()
	require.False(t, isInKafka(t, home, kafkaTopicOf(p, "t")))
	require.Positive(t, countInKafka(t, away, kafkaTopicOf(p, "t")))

	harness.Mentions(t, p.Command("queue", "migrate", topicOf(p, "t"), "--to", "embedded").Output(), "no embedded broker")
	standby.Do("queue", "migrate", topicOf(p, "t"), "--to", home.Brokers[0])
	away.Nodes[0].Kill()
	p.Wait()
	stop()
	p.RequireEqual()
	p.RequireForward(front, index)
	require.NotContains(t, p.WholeLog()+standby.WholeLog(), "scheduled a copy")
}
