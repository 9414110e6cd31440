package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
)

// onKafka changes nothing but `queue:`.
func onKafka(p *harness.Pipeline, cluster *servers.KafkaCluster) {
	p.Set("queue.kafka.brokers", cluster.Brokers)
}

func topicOf(p *harness.Pipeline, table string) string { return p.Database.Name + "." + table }

func kafkaTopicOf(p *harness.Pipeline, table string) string {
	return "tailrace-" + p.Database.Name + "." + topicOf(p, table)
}

// readKafka visits all that is committed in a topic, as any other client would.
func readKafka(t *testing.T, cluster *servers.KafkaCluster, topic string, visit func(*kgo.Record)) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	listed, err := cluster.Admin(t).ListCommittedOffsets(ctx, topic)
	require.NoError(t, err)
	require.NoError(t, listed.Error())
	ends := map[int32]int64{}
	for partition, end := range listed[topic] {
		if end.Offset > 0 {
			ends[partition] = end.Offset
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Brokers...), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	require.NoError(t, err)
	defer client.Close()
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				visit(record)
			}
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
		}
	}
}

func TestKafkaKillsKeepEqualAndForward(t *testing.T) {
	t.Parallel()
	killTwentyTimes(t, servers.MySQL(t), func(p *harness.Pipeline) { onKafka(p, servers.Kafka(t)) })
}

func TestKafkaServesEveryCommand(t *testing.T) {
	t.Parallel()
	p, index := counters(t, servers.MySQL(t), 300)
	onKafka(p, servers.Kafka(t))
	withoutSpotChecks(p)
	p.Set("indexes."+index+".mapping.note", map[string]any{"type": "keyword"})
	front := p.ProxyTarget()
	startEqual(p)

	var status report.Status
	require.NoError(t, json.Unmarshal([]byte(p.AwaitState("ok").Text), &status))
	var hidden []string
	for _, stage := range status.Stages {
		if stage.Hidden {
			hidden = append(hidden, stage.Name)
		}
	}
	require.Equal(t, []string{"commit", "dispatch"}, hidden)
	harness.Mentions(t, p.Command("check").Output(), servers.Kafka(t).Brokers[0]+" answers")
	harness.Mentions(t, p.Command("pause", "commit").Output(), "embedded broker")
	code, page := lagRequest(http.MethodGet, "http://"+p.Listen()+"/")
	require.Equal(t, http.StatusOK, code, page)

	p.Do("pause", "index")
	p.Database.Exec(t, "UPDATE t SET n = 5 WHERE id = 7")
	p.WaitFails()
	require.Equal(t, "index", *p.AwaitState("behind", "stalled").Bottleneck)
	p.Do("resume", "index")
	p.RequireEqual()
	harness.Mentions(t, p.Command("trace", index, "7").Output(), "update", "Searchable")
	harness.Mentions(t, p.Command("queue", "groups").Output(), topicOf(p, "t"))

	// A keyword takes 32 KiB at most.
	p.Database.Exec(t, "ALTER TABLE t MODIFY note TEXT; UPDATE t SET note = REPEAT('x', 40000) WHERE id = 8")
	p.RequireEqual("8")
	requireNoRecopy(t, p, front, index, func() {
		p.Kill()
		p.Start()
		p.RequireEqual("8")
		p.Database.Exec(t, "UPDATE t SET note = 'short' WHERE id = 8")
	})

	front.Inject(proxy.EveryBulk(proxy.Fault{Status: http.StatusBadGateway}))
	p.Database.Exec(t, "UPDATE t SET n = n + 1 WHERE id = 10")
	troubled := func() bool { return regexp.MustCompile(`"problem": ?"[^"]*502`).MatchString(p.Status().Text) }
	p.Eventually("the status names the engine's answer", troubled)
	p.Kill()
	front.Inject(nil)
	startEqual(p)
	p.Eventually("the dead writer's error is forgotten", func() bool { return !troubled() })

	p.Search.Do(t, http.MethodDelete, "/"+index+"/_doc/9?refresh=true", "")
	runVerify(t, p, 1, index)
	p.Do("verify", index, "--repair")
	first := p.RealIndex(index)
	p.Do("reindex", index)
	require.NotEqual(t, first, p.RealIndex(index))
	changeCounters(t, p.Database, 1)
	p.RequireEqual()
	p.Stop()
	require.NoDirExists(t, p.DataDir())

	latest := map[string]string{}
	readKafka(t, servers.Kafka(t), kafkaTopicOf(p, "t"), func(r *kgo.Record) {
		var body struct {
			Op  string
			Row json.RawMessage
		}
		require.NoError(t, json.Unmarshal(r.Value, &body))
		require.Contains(t, r.Headers, kgo.RecordHeader{Key: "op", Value: []byte(body.Op)})
		latest[string(r.Key)] = body.Op + " " + string(body.Row)
	})
	require.Equal(t, `update {"id":7,"n":6,"note":"row 7"}`, latest["7"])
	require.Equal(t, "delete ", latest["1"])
}

func TestKafkaEmbeds(t *testing.T) {
	t.Parallel()
	const products = 60
	x := newShop(t, servers.MySQL(t), products)
	onKafka(x.Pipeline, servers.Kafka(t))
	stop := churnShop(x, harness.Random(t), products, nil)
	x.Start()
	x.Wait()
	time.Sleep(time.Second)
	stop()
	x.requireRight("changes to every table")
}

func TestKafkaCarriesALargeRowAsItsKey(t *testing.T) {
	t.Parallel()
	const large = "REPEAT(SHA2(RAND(), 256), 30000)"
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, "CREATE TABLE t (id INT PRIMARY KEY, n INT, data LONGBLOB); INSERT INTO t VALUES (1, 0, "+large+"), (2, 0, 'a'), (3, 0, 'b')")
	p := harness.New(t, database)
	index, front := p.AddIndex("{table: t}"), p.ProxyTarget()
	onKafka(p, servers.Kafka(t))
	startEqual(p)

	// The writer reads row 2 as it is after several changes, whose images the stream has yet to meet.
	p.Do("pause", "index")
	database.Exec(t, "UPDATE t SET n = 1, data = "+large+" WHERE id = 2")
	p.Eventually("the key is in Kafka", func() bool { return strings.Contains(p.Command("trace", index, "2").Stdout, "rebuild") })
	p.Do("pause", "read")
	time.Sleep(time.Second)
	database.Exec(t, "UPDATE t SET n = 2, data = 'small' WHERE id = 2; DELETE FROM t WHERE id = 1")
	database.Exec(t, "UPDATE t SET data = "+large+" WHERE id = 3; UPDATE t SET n = 3, data = "+large+" WHERE id = 2")
	written := len(front.Writes(index))
	p.Do("resume", "index")
	p.Eventually("the row is written", func() bool { return len(front.Writes(index)) > written })
	p.Kill()
	p.Start()
	p.RequireEqual()
	database.Exec(t, "ALTER TABLE t ADD extra INT DEFAULT 4; UPDATE t SET n = 4")
	p.RequireEqual()
	for _, write := range front.Writes(index) {
		require.NotContains(t, string(write.Source), `"n":2`, "row 2 went back from n = 3")
	}

	keys := 0
	readKafka(t, servers.Kafka(t), kafkaTopicOf(p, "t"), func(r *kgo.Record) {
		require.Less(t, len(r.Value), 1000)
		require.True(t, json.Valid(r.Value))
		keys += bytes.Count(r.Value, []byte(`"op":"rebuild"`))
	})
	require.GreaterOrEqual(t, keys, 3)
}

func TestKafkaRetentionIsHealedByACopy(t *testing.T) {
	t.Parallel()
	cluster := servers.Kafka(t)
	p, index := counters(t, servers.MySQL(t), 300)
	onKafka(p, cluster)
	indexer := p.Twin()
	p.Start("--role", "source")
	indexer.Start("--role", "indexer")
	p.RequireEqual()
	indexer.Stop()

	changeCounters(t, p.Database, 1)
	changedAt := time.Now()
	p.Eventually("the changes are in Kafka", func() bool { return strings.Contains(p.Command("trace", index, "--", "-1").Stdout, "insert") })
	admin := cluster.Admin(t)
	ends, err := admin.ListEndOffsets(t.Context(), kafkaTopicOf(p, "t"))
	require.NoError(t, err)
	deleted, err := admin.DeleteRecords(t.Context(), ends.Offsets())
	require.NoError(t, err)
	require.NoError(t, deleted.Error())
	p.WaitFails()

	p.Do("pause", "copy")
	indexer.Start("--role", "indexer")
	p.Eventually("a copy is pending", func() bool { return strings.Contains(p.Status().Text, "Kafka removed changes") })
	waited := time.Since(changedAt).Seconds()
	require.GreaterOrEqual(t, *p.Status().LagSeconds, waited-0.5)
	p.Do("resume", "copy")
	indexer.RequireEqual() // through the source

	// A deleted topic loses them too.
	indexer.Stop()
	changeCounters(t, p.Database, 2)
	p.Eventually("the changes are in Kafka", func() bool { return strings.Contains(p.Command("trace", index, "--", "-2").Stdout, "insert") })
	_, err = admin.DeleteTopic(t.Context(), kafkaTopicOf(p, "t"))
	require.NoError(t, err)
	indexer.Start("--role", "indexer")
	p.RequireEqual()
}
