package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
