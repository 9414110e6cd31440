package pipeline

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"tailrace/queue"
)

func TestRunTogetherEndsWithItsFirstTask(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := runTogether(ctx,
		func(running context.Context) error {
			<-running.Done()
			return running.Err()
		},
		func(running context.Context) error {
			assert.NoError(t, running.Err(), "tasks must outlast the caller's context, to drain")
			return errRestart
		})
	assert.ErrorIs(t, err, errRestart)
}

func TestOnlyACurableFailureOfTheQueueRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &process{Options: Options{Logger: zap.NewNop()}}
		for _, curable := range []error{queue.ErrDeposed, queue.ErrDamaged} {
			err := p.afterFailure(t.Context(), curable)
			assert.ErrorIs(t, err, errRestart)
			assert.ErrorIs(t, err, curable)
		}
		for _, final := range []error{queue.ErrKafkaRefused, queue.ErrNewerFormat, queue.ErrInvalid} {
			assert.Equal(t, final, p.afterFailure(t.Context(), final))
		}
	})
}
