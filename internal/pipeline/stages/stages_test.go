package stages

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/lagmon"
)

func TestCurrentSaysWhatTheStartWaitsFor(t *testing.T) {
	var current Current
	_, err := current.Get()
	assert.EqualError(t, err, "starting")

	running := new(Running)
	current.SetRunning(running)
	got, err := current.Get()
	require.NoError(t, err)
	assert.Same(t, running, got)

	synctest.Test(t, func(t *testing.T) {
		var current Current
		current.SetRunning(running)
		current.Withdraw()
		current.SetStarting("starting: waiting for MySQL")
		got, _ = current.Get()
		assert.Same(t, running, got, "a quick replacement does not show")
		_, _, _, err = current.Hold(t.Context())
		assert.EqualError(t, err, "starting: waiting for MySQL")
		assert.ErrorIs(t, err, lagmon.ErrStarting)
	})
}

func TestWorkThatAReplacementInterruptsEndsFirstAndIsDoneAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var current Current
		old, next, ended := new(Running), new(Running), false
		current.SetRunning(old)
		outcome := make(chan error)
		go func() {
			outcome <- current.Use(t.Context(), func(ctx context.Context, running *Running) error {
				if running == old {
					<-ctx.Done()
					time.Sleep(time.Second)
					ended = true
				}
				return ctx.Err()
			})
		}()
		synctest.Wait()
		current.Withdraw()
		assert.True(t, ended)
		current.SetRunning(next)
		assert.NoError(t, <-outcome)
	})
}
