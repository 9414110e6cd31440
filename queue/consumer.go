package queue

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"tailrace/queue/internal/group"
)

// Subscribe implements Queue.
func (b *Broker) Subscribe(ctx context.Context, subscription Subscription) (Consumer, error) {
	subscription, terms, err := subscription.withListener()
	if err != nil {
		return nil, err
	}
	c := &pushConsumer{listener: subscription.Listener, onError: subscription.OnError, running: true}
	terms.Wake = c.wake
	if c.member, err = b.join(ctx, subscription, terms); err != nil {
		return nil, err
	}
	go c.run()
	return c, nil
}

func (b *Broker) join(ctx context.Context, subscription Subscription, terms group.Terms) (*group.Member, error) {
	if terms.Replaces != 0 {
		// A consumer that comes back must not make a deleted group anew, and miss what came between.
		g, err := b.groups.Find(subscription.Group, subscription.Topic)
		if err != nil {
			return nil, err
		}
		return g.Join(terms)
	}
	g, created, err := b.groups.Ensure(ctx, subscription.Group, subscription.Topic, true)
	if err == nil && created && subscription.FromOldest {
		_, err = b.groups.Reset(ctx, g, time.Time{})
	}
	if err != nil {
		return nil, err
	}
	return g.Join(terms)
}

// A pushConsumer turns pulls into calls of a listener. It has a goroutine only while there is something to deliver:
// an empty pull parks with the hold service and ends it, and a wake-up starts another.
type pushConsumer struct {
	member   *group.Member
	listener func(Delivery)
	onError  func(error)

	mu      sync.Mutex
	running bool
	woken   bool // while running, so it must pull once more
	stopped bool
	idle    chan struct{} // for a Close that waits
}

func (c *pushConsumer) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running || c.stopped {
		c.woken = true
		return
	}
	c.running = true
	go c.run()
}

func (c *pushConsumer) run() {
	for more := true; more; {
		delivery, err := c.member.Take()
		if delivery != nil {
			c.listener(delivery)
			runtime.Gosched() // or a consumer that is far behind would keep a current one from a processor for 10 ms
		}
		if err != nil && !errors.Is(err, ErrClosed) {
			c.onError(err)
		}
		more = c.goOn(delivery != nil, err != nil)
	}
}

func (c *pushConsumer) goOn(delivered, failed bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = c.stopped || failed
	c.running, c.woken = !c.stopped && (delivered || c.woken), false
	if !c.running && c.idle != nil {
		close(c.idle)
		c.idle = nil
	}
	return c.running
}

func (c *pushConsumer) Commit(context.Context) error { return c.member.Commit() }

func (c *pushConsumer) Close(ctx context.Context) (err error) {
	c.mu.Lock()
	if c.stopped = true; c.running && c.idle == nil {
		c.idle = make(chan struct{})
	}
	idle := c.idle
	c.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if stored := c.member.Leave(); !errors.Is(stored, ErrClosed) {
		err = errors.Join(err, stored)
	}
	return err
}
