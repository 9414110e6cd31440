package binlog

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/upstream"
)

func TestCallersFindAProblemError(t *testing.T) {
	internal := &upstream.ProblemError{Cause: "the binlog is off", Fix: "turn it on"}
	for _, err := range []error{internal, fmt.Errorf("starting: %w", internal)} {
		var problem *ProblemError
		require.ErrorAs(t, exportError(err), &problem)
		assert.Equal(t, "turn it on", problem.Fix)
		assert.EqualError(t, exportError(err), err.Error())
	}
	assert.Equal(t, io.EOF, exportError(io.EOF))
	assert.NoError(t, exportError(nil))
}
