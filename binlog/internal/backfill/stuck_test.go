package backfill

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/sinks"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

// A timedIndex settles at a given moment, unless it fails. Until then its backlog falls only if it moves.
type timedIndex struct {
	change.Sink
	searchableAt time.Time
	moves        bool
	failure      error
}

func (x timedIndex) MakeSearchable(ctx context.Context) error {
	if x.failure != nil {
		return x.failure
	}
	return pace.Sleep(ctx, time.Until(x.searchableAt))
}

func (x timedIndex) Backlog(context.Context) (int64, error) {
	if x.moves {
		return int64(time.Until(x.searchableAt).Seconds()), nil
	}
	return 1, nil
}

func settle(ctx context.Context, sink *sinks.Sink) error { return sink.Index.MakeSearchable(ctx) }

func sinkOf(name string, index timedIndex) *sinks.Sink { return &sinks.Sink{Name: name, Index: index} }

func TestOnlyAnIndexThatStandsStillBesideAReadyOneIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tracker stuckSinks
		after := time.Now().Add
		healthy := sinkOf("healthy", timedIndex{searchableAt: after(time.Minute)}) // the whole engine is down until then
		slow := sinkOf("slow", timedIndex{searchableAt: after(2 * time.Minute), moves: true})
		blocked := sinkOf("blocked", timedIndex{searchableAt: after(time.Hour)})
		for range 2 {
			ready, stuck, err := tracker.await(t.Context(), []*sinks.Sink{blocked, slow, healthy}, settle)
			require.NoError(t, err)
			assert.Equal(t, []*sinks.Sink{slow, healthy}, ready)
			assert.Equal(t, []*sinks.Sink{blocked}, stuck)
		}
		assert.Less(t, time.Since(after(2*time.Minute)), stuckAfter, "an index that is known to be stuck is not waited for again")
	})
}

func TestAnIndexThatFailsIsTriedAgainBeforeItIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tracker stuckSinks
		errClosed := errors.New("the index is closed")
		healthy, closed := sinkOf("healthy", timedIndex{}), sinkOf("closed", timedIndex{failure: errClosed})
		_, _, err := tracker.await(t.Context(), []*sinks.Sink{closed, healthy}, settle)
		require.ErrorIs(t, err, errClosed)
		time.Sleep(stuckAfter)
		_, stuck, err := tracker.await(t.Context(), []*sinks.Sink{closed, healthy}, settle)
		require.NoError(t, err)
		assert.Equal(t, []*sinks.Sink{closed}, stuck)
		_, _, err = tracker.await(t.Context(), []*sinks.Sink{closed}, settle)
		assert.ErrorIs(t, err, errClosed, "it holds up no other index")
	})
}
