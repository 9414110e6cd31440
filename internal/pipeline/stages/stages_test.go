package stages

import (
	"testing"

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

	current.SetStarting("starting: waiting for MySQL")
	_, err = current.Get()
	assert.EqualError(t, err, "starting: waiting for MySQL")
	assert.ErrorIs(t, err, lagmon.ErrStarting)
}
