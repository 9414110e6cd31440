package remote

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/queue/internal/group"
	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/wire"
)

func TestCommitSendsTheFinishedRangesOfADelivery(t *testing.T) {
	committed := make(chan wire.Renewal, 1)
	var acks []group.Ack // renewals come one at a time
	mux := http.NewServeMux()
	mux.Handle(wire.Prefix+"members", httpapi.Endpoint(func(*httpapi.Call) (any, error) {
		return wire.Joined{Member: 7, LeaseMs: 3_600_000}, nil
	}))
	mux.Handle(wire.Prefix+"members/7/receive", httpapi.Endpoint(func(c *httpapi.Call) (any, error) {
		if c.Count("after", 0) > 0 {
			<-c.Context().Done()
			return nil, c.Context().Err()
		}
		messages := make([]record.Message, 4)
		for i := range messages {
			messages[i] = record.Message{Route: &record.Route{Topic: "t"}, Offset: int64(i)}
		}
		return httpapi.Reply{ContentType: wire.DeliveriesType, Body: wire.EncodeDeliveries([]wire.Delivery{{ID: 1, Messages: messages}})}, nil
	}))
	mux.Handle(wire.Prefix+"members/7/ack", httpapi.Endpoint(func(c *httpapi.Call) (any, error) {
		var renewal wire.Renewal
		err := c.Decode(&renewal, wire.MaxRequestBytes)
		acks = append(acks, renewal.Acks...)
		if renewal.Commit {
			committed <- wire.Renewal{Acks: acks}
		}
		return wire.Renewed{}, err
	}))
	server := httptest.NewServer(mux)
	defer server.Close()
	address, err := url.Parse(server.URL)
	require.NoError(t, err)

	pool := NewPool(t.Context(), httpapi.NewClient(t.Context(), address, httpapi.Credentials{}))
	delivered := make(chan *Delivery, 1)
	consumer, err := pool.Subscribe(t.Context(), wire.Join{}, func(d *Delivery) { delivered <- d }, func(err error) { t.Error(err) })
	require.NoError(t, err)
	d := <-delivered
	for _, index := range []int{0, 1, 3} {
		d.Finish(index)
	}
	require.NoError(t, consumer.Commit(t.Context()))
	sent := (<-committed).Acks
	assert.Equal(t, group.Ack{Delivery: 1, Finished: [][2]int{{0, 2}, {3, 4}}}, sent[len(sent)-1])

	assert.True(t, d.Held())
	require.NoError(t, pool.Close(t.Context()))
	assert.False(t, d.Held())
}
