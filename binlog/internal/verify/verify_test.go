package verify

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/sequencer"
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

// scrollFails is an index whose first search for extra documents fails after it has listed them.
type scrollFails struct {
	*sourcetest.Index
	failed   bool
	compared int
}

func (x *scrollFails) Compare(ctx context.Context, rows []change.Row) ([]change.Difference, error) {
	x.compared += len(rows)
	return x.Index.Compare(ctx, rows)
}

func (x *scrollFails) Older(ctx context.Context, version uint64, visit func([]string) error) error {
	if err := x.Index.Older(ctx, version, visit); err != nil || x.failed {
		return err
	}
	x.failed = true
	return sequencer.ErrInvalidated
}

func TestAnInterruptedComparisonGoesOnWhereItStopped(t *testing.T) {
	s := sourcetest.New(t)
	s.DB.IDs, s.Index.IDs = []string{"1", "2"}, []string{"1", "2", "9"}
	index := &scrollFails{Index: s.Index}
	s.Sink.Index = index
	reader := backfill.New(backfill.Options{DB: s.DB, Log: s.Log, Sequencer: s.Sequencer, Tables: s.Tables, Progress: s.Progress, Gate: new(pace.Gate)})
	v, run := New(s.DB, s.Sequencer, s.Waiter, reader), &jobs.Run{Job: *jobs.Comparison("a test")}

	require.ErrorIs(t, v.Repair(t.Context(), s.Sink, run), sequencer.ErrInvalidated)
	require.NoError(t, v.Repair(t.Context(), s.Sink, run))
	assert.Equal(t, 2, index.compared)
	assert.Equal(t, []string{"delete 9"}, s.Records(t))
}
