package documents

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
	"tailrace/queue"
)

type fakeIndexes struct{ stages.IndexManager }

func (fakeIndexes) Lane(name string) (group, topic, sink string, err error) {
	if name != "products" {
		return "", "", "", indexer.ErrUnknownIndex
	}
	return "g", "t", "ours", nil
}

func (fakeIndexes) Rejected(context.Context, string, string) ([]uint64, error) {
	return []uint64{3}, nil
}

type fakeQueue []change.Record

func (q fakeQueue) Query(context.Context, string, []byte, int) (matches []queue.Match, err error) {
	for _, record := range q {
		matches = append(matches, queue.Match{Message: queue.Message{Body: append(record.AppendHead(nil), '}')}})
	}
	return matches, nil
}

func TestChangesLeaveOutThoseForAnotherIndex(t *testing.T) {
	var current stages.Current
	current.SetRunning(&stages.Running{Indexes: fakeIndexes{}})
	service := NewService(&current, fakeQueue{
		{Op: change.Delete, Version: 3, For: "ours"}, {Op: change.Delete, Version: 2, For: "theirs"}, {Op: change.Delete, Version: 1},
	})
	changes, err := service.Changes(t.Context(), "products", "7")
	require.NoError(t, err)
	op, lane := string(change.Delete), lagmon.Lane{Group: "g", Topic: "t"}
	assert.Equal(t, []lagmon.Change{{Op: op, Version: 3, Lane: lane, Rejected: true}, {Op: op, Version: 1, Lane: lane}}, changes)

	_, err = service.Changes(t.Context(), "other", "7")
	assert.ErrorIs(t, err, lagmon.ErrNotFound)
}
