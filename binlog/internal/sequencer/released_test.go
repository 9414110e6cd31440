package sequencer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	s := &Sequencer{log: broker, topics: []*Topic{{Name: "shop.products"}}}
	require.NoError(t, s.openTopics(t.Context()))
	state, err := broker.State(t.Context(), "feed/")
	require.NoError(t, err)
	assert.Equal(t, map[string][]byte{"feed/shop.products": []byte(`{"v":1,"value":true}`)}, state)
}

func TestReleasedPosition(t *testing.T) {
	storedtest.RoundTrip[Checkpoint](t, `{"v":1,"value":{
		"server":"3e11fa47-71ca-11e1-9e33-c80aa9429562","file":"binlog.000042","offset":4294967400,
		"gtids":"3e11fa47-71ca-11e1-9e33-c80aa9429562:1-77","events":3,"file_born":1798171000,"anchor":1570,"anchor_sum":3735928559,
		"version":1798171200000001,"caught_up":"2026-12-01T09:30:00.000000123+13:45"}}`)
}
