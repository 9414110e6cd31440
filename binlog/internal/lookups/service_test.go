package lookups

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/internal/change"
	"tailrace/internal/stored"
)

// reader passes on the keys that it is asked to read again.
type reader struct {
	Reader
	reread chan []string
}

func (r reader) Reread(_ context.Context, _ *sequencer.Topic, keys []string) error {
	r.reread <- keys
	return nil
}

func TestLookupsAreReadAndThenFinished(t *testing.T) {
	s := sourcetest.New(t)
	require.NoError(t, s.Sequencer.AppendKeys(t.Context(), s.Topic, []string{"2", "1", "2"}, change.Record{Op: change.Reread}))
	r := reader{reread: make(chan []string, 3)}
	service := New(s.Log, s.Sequencer.Topics(), r, func(err error) { t.Error(err) }, zap.NewNop())
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- service.Run(ctx) }()

	assert.NoError(t, stored.Drain(ctx, s.Log, sequencer.WorkGroup(s.Topic.Name), sequencer.WorkTopic(s.Topic.Name)))
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	service.Wait()
	close(r.reread)
	var read []string
	for keys := range r.reread {
		read = append(read, keys...)
	}
	assert.Equal(t, []string{"1", "2"}, lists.Distinct(read))
}
