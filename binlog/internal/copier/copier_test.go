package copier

import (
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

func TestRangesCoverEveryValue(t *testing.T) {
	assert.Equal(t, []string{"TRUE AND id < 40", "id >= 40 AND id < 70", "id >= 70"}, rangeFilters("id", big.NewInt(10), big.NewInt(101), 3))
}

func TestACopyRemovesWhatItHasNotWritten(t *testing.T) {
	s := sourcetest.New(t)
	s.DB.IDs, s.Index.IDs = []string{"1", "2"}, []string{"9"}
	reader := backfill.New(backfill.Options{DB: s.DB, Log: s.Log, Sequencer: s.Sequencer, Tables: s.Tables, Progress: s.Progress, Gate: new(pace.Gate)})
	c := &Copier{DB: s.DB, Sequencer: s.Sequencer, Reader: reader, Logger: zap.NewNop()}
	require.NoError(t, s.Sink.Schedule(t.Context(), jobs.Job{All: true}))
	run := s.Sink.Start(nil)
	_, err := c.Copy(t.Context(), s.Sink, run, []*plan.Plan{s.Table.Outputs[0].Plan}, 0)
	require.ErrorIs(t, err, jobs.ErrRedefined, "the index is not prepared for the table")

	run.Prepared = []*schema.Table{sourcetest.Products()}
	held, err := c.Copy(t.Context(), s.Sink, run, []*plan.Plan{s.Table.Outputs[0].Plan}, 0)
	require.NoError(t, err)
	assert.Zero(t, held)
	assert.EqualValues(t, 2, run.Done)
	assert.ElementsMatch(t, []string{"read 1", "read 2", "delete 9"}, s.Records(t))
}
