package setup

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/binlog/internal/inspector"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/internal/stored"
)

func TestChangesThatTheLastRunMissedLeadToAComparison(t *testing.T) {
	s := sourcetest.New(t)
	require.NoError(t, stored.Put(t.Context(), s.Log, setupKey, storedSetup{Compare: "the binlog was off"}))
	require.NoError(t, s.Log.Commit(t.Context()))
	var inspections []inspector.Scope
	m, err := Open(t.Context(), Options{
		DB: s.DB, Log: s.Log, Resumes: true, Sinks: s.Sinks, Logger: zap.NewNop(),
		Inspect: func(scope inspector.Scope) { inspections = append(inspections, scope) },
	})
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, m.RepairMissed(t.Context(), nil, false))
	}
	assert.Equal(t, []inspector.Scope{inspector.AllTables}, inspections)
	assert.Equal(t, "the binlog was off", s.Sink.State().Pending.Reason)
}

func TestOnlyAnotherStartOfTheSameServerIsARestart(t *testing.T) {
	now := boot{Server: "a", At: 1000}
	assert.True(t, now.isRestartOf(boot{Server: "a", At: 940}))
	assert.False(t, now.isRestartOf(boot{Server: "a", At: 999}), "the time of one start may be read a second apart")
	assert.False(t, now.isRestartOf(boot{Server: "b", At: 940}), "GTIDs judge a failover")
	assert.False(t, now.isRestartOf(boot{}), "the last release stored none")
}
