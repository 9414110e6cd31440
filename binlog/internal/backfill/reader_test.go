package backfill

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

func newReader(s *sourcetest.Source) *Reader {
	return New(Options{DB: s.DB, Log: s.Log, Sequencer: s.Sequencer, Tables: s.Tables, Progress: s.Progress, Gate: new(pace.Gate)})
}

func TestARowThatTheStreamDeletesDuringAReadStaysDeleted(t *testing.T) {
	s := sourcetest.New(t)
	s.DB.IDs = []string{"1", "2"}
	s.DB.OnRead = func() {
		s.Locked(t, func(tx *sequencer.Tx) {
			tx.AddChange(s.Topic, s.Table.Outputs[0].Plan, []byte("2"), &change.Record{Op: change.Delete})
		})
	}
	require.NoError(t, newReader(s).Reread(t.Context(), s.Topic, []string{"1", "2", "3"}))
	assert.ElementsMatch(t, []string{"read 1", "delete 2", "delete 3"}, s.Records(t))
}

func TestAnInvalidatedPageIsReadAgain(t *testing.T) {
	s := sourcetest.New(t)
	s.DB.IDs = []string{"1"}
	s.DB.OnRead = func() {
		s.DB.IDs, s.DB.OnRead = nil, nil
		s.Locked(t, s.Topic.InvalidateWindows)
	}
	require.NoError(t, newReader(s).Reread(t.Context(), s.Topic, []string{"1"}))
	assert.Equal(t, []string{"delete 1"}, s.Records(t))
}
