package sequencer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/change"
	"tailrace/internal/stored"
	"tailrace/internal/stored/storedtest"
	"tailrace/queue"
)

// These expectations are what release 51aad2c stores. Do not edit them to make a test pass.

func TestReleasedKeys(t *testing.T) {
	assert.Equal(t, []string{"position", "large/"}, []string{positionKey, largePrefix})
}

func TestReleasedTopicKeys(t *testing.T) {
	broker, err := queue.Open(queue.Options{Dir: t.TempDir(), MaxDisk: 16 << 20})
	require.NoError(t, err)
	defer broker.Close()
	s := &Sequencer{log: broker, topics: []*Topic{{Name: "shop.products", Spec: new(change.TopicSpec)}}}
	require.NoError(t, s.openTopics(t.Context()))
	state, err := broker.State(t.Context(), "feed/")
	require.NoError(t, err)
	assert.Equal(t, map[string][]byte{"feed/shop.products": []byte(`{"v":1,"value":true}`)}, state)
}

func TestATopicKeepsTheWayItChoosesQueues(t *testing.T) {
	broker, err := queue.Open(queue.Options{Dir: t.TempDir(), MaxDisk: 16 << 20})
	require.NoError(t, err)
	defer broker.Close()
	require.NoError(t, stored.Put(t.Context(), broker, "feed/released", true))
	for range 2 {
		built := &change.TopicSpec{KeysOnly: true}
		topics := []*Topic{{Name: "released", Spec: built}, {Name: "released-not", Spec: built}, {Name: "flat", Spec: new(change.TopicSpec)}}
		require.NoError(t, (&Sequencer{log: broker, topics: topics}).openTopics(t.Context()))
		assert.Equal(t, []bool{false, true, false}, []bool{topics[0].inRuns, topics[1].inRuns, topics[2].inRuns})
	}
}

func TestReleasedPosition(t *testing.T) {
	storedtest.RoundTrip[Checkpoint](t, `{"v":1,"value":{
		"server":"3e11fa47-71ca-11e1-9e33-c80aa9429562","file":"binlog.000042","offset":4294967400,
		"gtids":"3e11fa47-71ca-11e1-9e33-c80aa9429562:1-77","events":3,"file_born":1798171000,"anchor":1570,"anchor_sum":3735928559,
		"version":1798171200000001,"caught_up":"2026-12-01T09:30:00.000000123+13:45"}}`)
}
