package operation

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"tailrace/indexer"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pipeline/stages"
)

// scheduledIndexes has a stalled index, one whose first two verifies fail, and a healthy one.
type scheduledIndexes struct {
	stages.IndexManager
	verified map[string]int
}

func (scheduledIndexes) Names() []string { return []string{"stalled", "flaky", "healthy"} }

func (scheduledIndexes) StatusOf(name string) indexer.Status {
	if name == "stalled" {
		return indexer.Status{Live: name, Jobs: []change.Job{{Problem: "a column is gone"}}}
	}
	return indexer.Status{Live: name}
}

func (s scheduledIndexes) Verify(_ context.Context, name string, _ change.Verification) (change.Report, error) {
	s.verified[name]++
	if name == "flaky" && s.verified[name] <= 2 {
		return change.Report{}, errors.New("no answer")
	}
	return change.Report{}, nil
}

func TestAScheduledVerifyThatFailsIsShownAndTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loops cause.Loops
		ctx, cancel := context.WithCancel(loops.Watch(t.Context()))
		indexes, ended := scheduledIndexes{verified: map[string]int{}}, make(chan error)
		go func() {
			ended <- VerifyOnSchedule(ctx, indexes, config.Verify{Every: time.Hour}, new(time.Now()), zap.NewNop())
		}()

		time.Sleep(time.Hour + firstRetry/2)
		if failing := loops.Failing(); assert.Len(t, failing, 1) {
			assert.Equal(t, "the scheduled verify of flaky", failing[0].Name)
		}
		time.Sleep(10 * firstRetry)
		assert.Empty(t, loops.Failing())
		cancel()
		assert.ErrorIs(t, <-ended, context.Canceled)
		assert.Equal(t, map[string]int{"flaky": 3, "healthy": 1}, indexes.verified)
	})
}
