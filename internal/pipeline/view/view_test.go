package view

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer"
	"tailrace/internal/cause"
	"tailrace/internal/pipeline/progress"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
)

type fakeSource struct{ stages.Source }

func (fakeSource) Lookups(string) cause.Report { return cause.Report{} }

type fakeIndexes struct{ stages.IndexManager }

func (fakeIndexes) Status() []indexer.Status {
	return []indexer.Status{{Name: "products", Group: "g", Topic: "t", Trouble: "a remote writer's error"}}
}

type fakeWriters struct{}

func (fakeWriters) Status(string) (indexer.WriterStatus, bool) {
	return indexer.WriterStatus{Written: 7, Problem: "this writer's error"}, true
}

func TestViewBeforeAndAfterTheStart(t *testing.T) {
	var current stages.Current
	view := New(Options{Stages: &current, Writers: fakeWriters{}, Progress: progress.NewCounter(nil, fakeWriters{}, false), Failures: new(Failures)})
	current.SetStarting("starting: waiting for MySQL")
	_, ready := view.Indexes()
	assert.False(t, ready)
	assert.Equal(t, lagmon.Reader{Problem: "starting: waiting for MySQL", BytesBehind: -1}, view.Reader())

	current.SetRunning(&stages.Running{Source: fakeSource{}, Indexes: fakeIndexes{}})
	view.SetUnusable(map[string]string{"products": "it is closed"})
	indexes, ready := view.Indexes()
	require.True(t, ready)
	require.Len(t, indexes, 1)
	assert.Equal(t, lagmon.Lane{Group: "g", Topic: "t"}, indexes[0].Documents)
	assert.Equal(t, "this writer's error", indexes[0].Problem)
	assert.Equal(t, "it is closed", indexes[0].Unusable)
	assert.EqualValues(t, 7, indexes[0].Written)
}
