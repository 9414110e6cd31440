package stream

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/binlog/internal/statement"
)

func TestOffsetsPassFourGiB(t *testing.T) {
	for _, c := range []struct {
		offset uint64
		low    uint32
		want   uint64
	}{
		{4, 120, 120}, {500, 0, 500}, {500, 120, 500}, {4, 3 << 30, 3 << 30},
		{1<<32 - 10, 20, 1<<32 + 20}, {1<<32 + 20, 90, 1<<32 + 90}, {3 << 30, 0, 3 << 30},
	} {
		if got := widen(c.offset, c.low); got != c.want {
			t.Errorf("from %d, an event that ends at %d leads to %d, want %d", c.offset, c.low, got, c.want)
		}
	}
}

func TestAnUnknownXATransactionIsCopiedOnlyIfItCommits(t *testing.T) {
	s := sourcetest.New(t)
	d, err := newDecoder(t.Context(), Options{DB: s.DB, Log: s.Log, Sequencer: s.Sequencer, Tables: s.Tables, Sinks: s.Sinks})
	require.NoError(t, err)
	s.Locked(t, func(tx *sequencer.Tx) {
		require.NoError(t, d.resolvePrepared(t.Context(), tx, "x", false))
		assert.Nil(t, s.Sink.State().Pending)
		require.NoError(t, d.resolvePrepared(t.Context(), tx, "y", true))
		assert.True(t, s.Sink.State().Pending.All)
	})
}

func TestAStatementInAnotherDatabaseLeadsToAComparisonOnlyIfItMayReachOurs(t *testing.T) {
	for name, c := range map[string]struct {
		table    string
		accessed []string
		compares bool
	}{
		"it opened only its own":      {"inbox", []string{"other"}, false},
		"it opened ours too":          {"inbox", []string{"other", "shop"}, true},
		"the server does not say":     {"inbox", nil, true},
		"a heartbeat":                 {"rds_heartbeat2", nil, false},
		"a heartbeat that opens ours": {"heartbeat", []string{"other", "shop"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := sourcetest.New(t)
			d, err := newDecoder(t.Context(), Options{DB: s.DB, Log: s.Log, Sequencer: s.Sequencer, Tables: s.Tables, Sinks: s.Sinks})
			require.NoError(t, err)
			parsed := statement.Classify([]byte("INSERT INTO "+c.table+" VALUES (1)"), statement.Session{Database: "other"})
			s.Locked(t, func(tx *sequencer.Tx) { require.NoError(t, d.applyStatement(t.Context(), tx, parsed, c.accessed)) })
			assert.Equal(t, c.compares, s.Sink.State().Pending != nil)
		})
	}
}
