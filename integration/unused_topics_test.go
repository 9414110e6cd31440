package integration

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
	"tailrace/queue"
)

// joinAsOutsider subscribes as another program would, and leaves again. Its group stays.
func joinAsOutsider(t *testing.T, p *harness.Pipeline, group, topic string) error {
	t.Helper()
	client, err := queue.Dial("http://"+p.Listen(), "", nil)
	require.NoError(t, err)
	defer func() { assert.NoError(t, client.Close()) }()
	consumer, err := client.Subscribe(t.Context(), queue.Subscription{Group: group, Topic: topic, Listener: func(queue.Delivery) {}})
	if err != nil {
		return err
	}
	return consumer.Close(t.Context())
}

func TestUnusedTopicsAreRemovedAndLateConsumersAreToldWhy(t *testing.T) {
	t.Parallel()
	p, changed := counters(t, servers.MySQL(t), 10)
	harness.CreateCounters(t, p.Database, "audited", 10)
	removed := changed + "_removed"
	p.Set("indexes."+removed, map[string]any{"table": "audited"})
	p.Start()
	p.Wait()
	require.NoError(t, joinAsOutsider(t, p, "audit", topicOf(p, "audited")))
	restart := func() (topics string) {
		p.Stop()
		p.Start()
		p.RequireEqual()
		return p.Command("queue", "topics", "--json").Stdout
	}
	quoted := func(table string) string { return `"` + topicOf(p, table) + `"` }

	p.Set("indexes."+removed, nil)
	p.Set("indexes."+changed+".where", "id IS NOT NULL")
	topics := restart()
	assert.NotContains(t, topics, quoted("t"))
	assert.NotContains(t, topics, quoted("t.work"))
	assert.Contains(t, topics, quoted("audited"))
	assert.ErrorContains(t, joinAsOutsider(t, p, "late", topicOf(p, "t")), "now uses the topic "+topicOf(p, "t.where-"))
	assert.ErrorContains(t, joinAsOutsider(t, p, "late", topicOf(p, "audited")), "the removal of "+removed)
	assert.NoError(t, joinAsOutsider(t, p, "audit", topicOf(p, "audited")), "a group that exists may finish")

	askQueue(t, p, http.MethodDelete, "groups?group=audit", "")
	p.Set("indexes."+changed+".where", nil)
	changeCounters(t, p.Database, 1)
	topics = restart()
	assert.NotContains(t, topics, quoted("audited"))
	assert.NotContains(t, topics, topicOf(p, "t.where-"))
	assert.NoError(t, joinAsOutsider(t, p, "late", topicOf(p, "t")), "the topic is in use again")
	assert.ErrorContains(t, joinAsOutsider(t, p, "late", topicOf(p, "audited")), "the removal of "+removed)
}

func TestKafkaKeepsOnlyTheUnusedTopicsThatAreNotTailracesAlone(t *testing.T) {
	t.Parallel()
	cluster := servers.Kafka(t)
	admin := cluster.Admin(t)
	p, kept := counters(t, servers.MySQL(t), 10)
	onKafka(p, cluster)
	removed := []string{"plain", "audited", "premade"}
	for _, table := range removed {
		harness.CreateCounters(t, p.Database, table, 10)
		p.Set("indexes."+kept+"_"+table, map[string]any{"table": table})
	}
	_, err := admin.CreateTopic(t.Context(), 2, 1, nil, kafkaTopicOf(p, "premade"))
	require.NoError(t, err)
	p.Start()
	p.Wait()
	var offsets kadm.Offsets
	offsets.AddOffset(kafkaTopicOf(p, "audited"), 0, 0, -1)
	audit := servers.UniqueName("audit")
	p.Eventually("another program has a group", func() bool { return admin.CommitAllOffsets(t.Context(), audit, offsets) == nil })
	for _, table := range removed {
		p.Set("indexes."+kept+"_"+table, nil)
	}
	for range 2 {
		p.Stop()
		p.Start()
		p.RequireEqual()
	}

	for table, stays := range map[string]bool{"t": true, "t.work": true, "plain": false, "plain.work": false, "audited": true, "premade": true} {
		assert.Equal(t, stays, isInKafka(t, cluster, kafkaTopicOf(p, table)), table)
	}
	assert.Equal(t, 1, strings.Count(p.WholeLog(), "the group "+audit+" reads it"))
	assert.Equal(t, 1, strings.Count(p.WholeLog(), "no record of having created it"))
}

func TestARemovedIndexLeavesNoStateAndNoMetrics(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	m.AddIndex("{table: brands}")
	removed := m.addUncompared("{table: products, mapping: {title: {type: long}}}")
	m.Start()
	m.Wait()
	require.Len(t, m.Parked(), 3)
	// mentions lists the stored keys and the lines of metrics that name the index or its table.
	mentions := func() (found []string) {
		client, err := queue.Dial("http://"+m.Listen(), "", nil)
		require.NoError(t, err)
		defer func() { assert.NoError(t, client.Close()) }()
		state, err := client.State(t.Context(), "")
		require.NoError(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+m.Listen()+"/metrics", nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		metrics, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		for _, text := range slices.AppendSeq(strings.Split(string(metrics), "\n"), maps.Keys(state)) {
			if strings.Contains(text, removed) || strings.Contains(text, "products") {
				found = append(found, text)
			}
		}
		return found
	}
	harness.Mentions(t, strings.Join(mentions(), " "), "parked/", "mirror/", "tailrace_")

	m.Stop()
	m.Set("indexes."+removed, nil)
	m.Start()
	m.RequireEqual()
	assert.Equal(t, []string{"readers/" + topicOf(m.Pipeline, "products")}, mentions(), "only what tells a late consumer of the removal")
}
