package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/queue/internal/record"
	"tailrace/queue/internal/wire"
)

func serve(t *testing.T, handler http.Handler) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	base, err := url.Parse(server.URL)
	require.NoError(t, err)
	return NewClient(t.Context(), base, Credentials{})
}

func TestAnErrorKeepsItsIdentityAndItsText(t *testing.T) {
	client := serve(t, Endpoint(func(c *Call) (any, error) {
		which := c.Count("failure", -1)
		if which < 0 {
			return nil, errors.New("stopping")
		}
		return nil, fmt.Errorf("in the broker: %w", failures[which].err)
	}))
	for i, known := range failures {
		err := client.Get(t.Context(), "log", url.Values{"failure": {strconv.Itoa(i)}}, nil)
		assert.ErrorIs(t, err, known.err)
		assert.EqualError(t, err, "in the broker: "+known.err.Error())
	}
	assert.ErrorIs(t, client.Get(t.Context(), "log", nil, nil), ErrUnreachable)
}

func TestABodyIsReadStrictly(t *testing.T) {
	client := serve(t, WithBody(func(_ context.Context, topic wire.Topic) (any, error) { return topic.Queues, nil }))
	var queues int
	require.NoError(t, client.Post(t.Context(), "topics", wire.Topic{Queues: 3}, &queues))
	assert.Equal(t, 3, queues)
	assert.ErrorIs(t, client.Post(t.Context(), "topics", map[string]int{"quues": 3}, nil), record.ErrInvalid)
}
