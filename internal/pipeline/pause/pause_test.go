package pause

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/pace"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
	"tailrace/queue"
)

func TestPauseReachesLocalAndRemoteStages(t *testing.T) {
	broker, err := queue.Open(queue.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	defer broker.Close()
	log := queue.NewRouter(broker, queue.RouterOptions{})
	var current stages.Current
	var reading, indexing, remote pace.Gate
	controller := NewController(&current, log, &indexing)
	require.ErrorIs(t, controller.Pause("read"), lagmon.ErrStarting)

	current.SetRunning(&stages.Running{Reading: &reading})
	require.ErrorIs(t, controller.Pause("refresh"), lagmon.ErrBadRequest)
	assert.False(t, controller.Any())

	require.NoError(t, controller.Pause("read"))
	since := controller.Paused()["read"]
	require.NoError(t, controller.Pause("read"))
	assert.True(t, reading.Paused())
	assert.Equal(t, map[string]time.Time{"read": since}, controller.Paused())

	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel()
	following.Go(func() { assert.ErrorIs(t, Follow(ctx, log, &remote), context.Canceled) })
	require.NoError(t, controller.Pause("index"))
	assert.True(t, indexing.Paused())
	require.Eventually(t, remote.Paused, time.Minute, time.Millisecond)

	require.NoError(t, errors.Join(controller.Resume("index"), controller.Resume("read")))
	assert.False(t, controller.Any() || reading.Paused() || indexing.Paused())
	require.Eventually(t, func() bool { return !remote.Paused() }, time.Minute, time.Millisecond)
}
