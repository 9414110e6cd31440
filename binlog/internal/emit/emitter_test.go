package emit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
)

func image(s *sourcetest.Source, id, stock string) plan.Image {
	row := plan.Image{Cells: make([]value.Cell, 2), Encoder: s.Table.Outputs[0].Plan.Codecs}
	plan.Fill(row.Cells, []int{0, 1}, [][]byte{[]byte(id), []byte(stock)})
	return row
}

func TestAChangedKeyIsADeleteAndAWrite(t *testing.T) {
	s := sourcetest.New(t)
	e := New(s.Tables, s.DB.Charsets(), zap.NewNop())
	s.Locked(t, func(tx *sequencer.Tx) {
		require.NoError(t, e.applyRow(t.Context(), tx, s.Table, image(s, "1", "5"), image(s, "2", "5"), true))
		require.NoError(t, e.applyRow(t.Context(), tx, s.Table, image(s, "3", "5"), image(s, "3", "5"), true))
	})
	assert.ElementsMatch(t, []string{"delete 1", "update 2"}, s.Records(t))
}

func TestAnXATransactionAppendsNothingBeforeItsOutcome(t *testing.T) {
	s := sourcetest.New(t)
	e := New(s.Tables, s.DB.Charsets(), zap.NewNop())
	e.Transaction.XA = new(Prepared)
	s.Locked(t, func(tx *sequencer.Tx) {
		require.NoError(t, e.applyRow(t.Context(), tx, s.Table, plan.Image{}, image(s, "1", "5"), true))
		assert.True(t, tx.Empty())
	})
	assert.Equal(t, []Effect{{Topic: s.Topic.Name, Op: change.Reread, Key: "1"}}, e.Transaction.XA.Effects)
}

func TestARowAllocatesNothing(t *testing.T) {
	s := sourcetest.New(t)
	e := New(s.Tables, s.DB.Charsets(), zap.NewNop())
	ctx, before, after := t.Context(), image(s, "1", "5"), image(s, "1", "6")
	s.Locked(t, func(tx *sequencer.Tx) {
		var err error
		assert.Zero(t, testing.AllocsPerRun(1000, func() { err = e.applyRow(ctx, tx, s.Table, before, after, true) }))
		require.NoError(t, err)
	})
}
