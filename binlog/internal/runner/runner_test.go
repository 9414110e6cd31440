package runner

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// blockingCopier hands over the reason of each copy, which then lasts until it is cancelled.
type blockingCopier chan string

func (c blockingCopier) Copy(ctx context.Context, _ *sinks.Sink, run *jobs.Run, _ []*plan.Plan, _ uint64) (int, error) {
	c <- run.Reason
	<-ctx.Done()
	return 0, ctx.Err()
}

func TestARestartCancelsTheRunningCopy(t *testing.T) {
	s := sourcetest.New(t)
	started := make(blockingCopier)
	r := New(Options{Sinks: s.Sinks, Sequencer: s.Sequencer, Copier: started, Logger: zap.NewNop()})
	require.NoError(t, r.Start(t.Context()))
	for _, reason := range []string{"first", "second"} {
		require.NoError(t, s.Sink.Schedule(t.Context(), jobs.Job{Reason: reason, All: true, Restart: true}))
		assert.Equal(t, reason, <-started)
	}

	require.NoError(t, r.Remove(t.Context(), s.Sink.Name))
	r.Wait()
	assert.Empty(t, s.Sinks.All())
}

// overwrittenIndex needs a copy above its ceiling, and hands over what each call of Prepare is told.
type overwrittenIndex struct {
	sourcetest.Index
	told chan []change.Request
}

var copyAboveCeiling = change.Request{Reason: "overwritten", Overwritten: true}

func (x *overwrittenIndex) Prepare(_ context.Context, _ []*schema.Table, scheduled []change.Request) (uint64, error) {
	x.told <- scheduled
	if len(scheduled) == 0 {
		return 0, &change.JobNeededError{Request: copyAboveCeiling}
	}
	return 0, nil
}

func TestAJobThatPrepareAsksForIsScheduledBeforeTheCopy(t *testing.T) {
	s := sourcetest.New(t)
	index, started := &overwrittenIndex{told: make(chan []change.Request, 4)}, make(blockingCopier)
	s.Sink.Index = index
	r := New(Options{Sinks: s.Sinks, Sequencer: s.Sequencer, Copier: started, Logger: zap.NewNop()})
	require.NoError(t, r.Start(t.Context()))
	for range 2 { // once a copy has begun, the earlier request no longer counts
		require.NoError(t, s.Sink.Schedule(t.Context(), jobs.Job{All: true, Restart: true}))
		<-started
		assert.Empty(t, <-index.told)
		assert.Equal(t, []change.Request{copyAboveCeiling}, <-index.told)
		assert.True(t, s.Sink.State().Run.Overwritten)
	}
	require.NoError(t, r.Remove(t.Context(), s.Sink.Name))
	r.Wait()
}
