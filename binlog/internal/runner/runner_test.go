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
