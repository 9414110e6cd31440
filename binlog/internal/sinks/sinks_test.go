package sinks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/binlog/internal/progress"
	"tailrace/internal/change"
	"tailrace/queue"
)

// Release 51aad2c stores this prefix. Do not edit it to make the test pass.
func TestReleasedPrefix(t *testing.T) { assert.Equal(t, "mirror/", statePrefix) }

func TestJobsSurviveARestartUnlessTheRuleChanges(t *testing.T) {
	broker, err := queue.Open(queue.Options{Dir: t.TempDir(), MaxDisk: 16 << 20})
	require.NoError(t, err)
	defer broker.Close()
	restart := func(rule, reason string) (*Registry, *Sink) {
		registry, err := Load(t.Context(), broker, []string{"topic"}, new(progress.Tracker), zap.NewNop())
		require.NoError(t, err)
		sink, _, err := registry.Add("index", "topic", rule, nil, change.Request{Reason: reason})
		require.NoError(t, err)
		require.NoError(t, sink.Save(t.Context()))
		require.NoError(t, broker.Commit(t.Context()))
		return registry, sink
	}
	restart("a", "first")
	_, sink := restart("a", "second")
	assert.Equal(t, "first", sink.State().Pending.Reason)
	registry, sink := restart("b", "third")
	assert.Equal(t, "third", sink.State().Pending.Reason)

	assert.True(t, registry.Group("topic").Active())
	registry.Remove("index")
	assert.False(t, registry.Group("topic").Active())
}
