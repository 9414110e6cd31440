package visibility_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/binlog/internal/upstream"
)

func TestABarrierOfAnotherConnectionIsNotWaitedFor(t *testing.T) {
	s := sourcetest.New(t)
	read := func(upstream.Conn) error { return nil }
	head, err := s.Waiter.ReadAfter(t.Context(), upstream.Barrier{Server: sourcetest.Head.Server}, read)
	require.NoError(t, err)
	assert.Equal(t, sourcetest.Head, head)

	for _, barrier := range []upstream.Barrier{{Server: "other"}, {Server: sourcetest.Head.Server, Transactions: 5}} {
		_, err := s.Waiter.ReadAfter(t.Context(), barrier, read)
		assert.ErrorIs(t, err, sequencer.ErrInvalidated)
	}
}
