package resolver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/binlog/internal/statement"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/upstream"
)

func TestADefinitionFromBeforeAnotherDDLIsNotApplied(t *testing.T) {
	s := sourcetest.New(t)
	r := &Resolver{Sequencer: s.Sequencer, Tables: s.Tables, Waiter: s.Waiter, Progress: s.Progress}
	var round *tables.Round
	var barrier upstream.Barrier
	s.Locked(t, func(tx *sequencer.Tx) {
		s.Tables.Redefine(tx, s.Table, statement.Touch{}, false)
		round, barrier = s.Tables.BeginRound(tx), tx.Barrier()
		s.Tables.Redefine(tx, s.Table, statement.Touch{}, false)
	})
	require.NoError(t, r.apply(t.Context(), round, barrier))
	assert.True(t, s.Table.Pending())

	s.DB.Definition = sourcetest.Products()
	require.NoError(t, r.resolve(t.Context()))
	assert.False(t, s.Table.Pending())
	assert.Same(t, s.DB.Definition, s.Table.Definition)
	assert.Nil(t, s.Sink.State().Pending, "the table is as it was")
}
