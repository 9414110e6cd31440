package inspector

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sourcetest"
)

func TestAnUnloggedDDLLeadsToAComparison(t *testing.T) {
	s := sourcetest.New(t)
	in := New(s.DB, s.Sequencer, s.Tables, s.Progress, zap.NewNop())
	s.DB.Definition = sourcetest.Products()
	s.DB.Definition.Columns[1].Name = "renamed"
	_, err := in.inspectOnce(t.Context(), ReopenedTables)
	require.NoError(t, err)
	assert.False(t, s.Table.Pending(), "the table has no new id")

	s.Locked(t, func(tx *sequencer.Tx) { in.NoteTableID(tx, s.Table, 42) })
	_, err = in.inspectOnce(t.Context(), ReopenedTables)
	require.NoError(t, err)
	assert.True(t, s.Table.Pending())
	assert.True(t, s.Sink.State().Pending.Compare)
}
