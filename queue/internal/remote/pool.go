// Package remote consumes from a broker in another process. Its consumers outlast the broker's restarts and the
// network's faults, and stop acting on their messages before the broker can give those to another consumer.
package remote

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/wire"
)

// maxHeldBytes caps the deliveries of all the consumers in a pool.
const maxHeldBytes = 64 << 20

// A Pool holds the consumers of one client, which share a limit on memory.
type Pool struct {
	api      *httpapi.Client
	open     context.Context
	released notify.Signal // a delivery's memory

	mu        sync.Mutex
	consumers map[*Consumer]struct{}
	heldBytes int
}

// NewPool makes a Pool, whose consumers stop when open ends.
func NewPool(open context.Context, api *httpapi.Client) *Pool {
	return &Pool{api: api, open: open, consumers: map[*Consumer]struct{}{}}
}

// Subscribe joins a group, and fails if the broker is unreachable now. Later the consumer joins again by itself.
// onError is told why, if it stops before Close.
func (p *Pool) Subscribe(ctx context.Context, join wire.Join, listener func(*Delivery), onError func(error)) (*Consumer, error) {
	consumer := &Consumer{pool: p, join: join, listener: listener, onError: onError, stopped: make(chan struct{})}
	if err := consumer.begin(ctx); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var running context.Context
	running, consumer.stop = context.WithCancel(p.open)
	p.consumers[consumer] = struct{}{}
	go consumer.run(running)
	return consumer, nil
}

// Close closes every consumer, and returns the first error.
func (p *Pool) Close(ctx context.Context) (err error) {
	p.mu.Lock()
	consumers := slices.Collect(maps.Keys(p.consumers))
	p.mu.Unlock()
	for _, consumer := range consumers {
		err = cmp.Or(err, consumer.Close(ctx))
	}
	return err
}
