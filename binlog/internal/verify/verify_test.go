package verify

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

func TestMissingAndExtraDocumentsAreReported(t *testing.T) {
	s := sourcetest.New(t)
	s.DB.IDs, s.Index.IDs = []string{"1", "2"}, []string{"2", "8", "9"}
	reader := backfill.New(backfill.Options{DB: s.DB, Log: s.Log, Sequencer: s.Sequencer, Tables: s.Tables, Progress: s.Progress, Gate: new(pace.Gate)})
	report, err := New(s.DB, s.Sequencer, s.Waiter, reader).Verify(t.Context(), s.Sink, change.Verification{})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3}, []int{report.Missing, report.Extra, report.Remaining})
}
