package queue

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"tailrace/queue/internal/allocate"
	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/wire"
)

const (
	// maxHeldBytes caps the deliveries of all a client's consumers. Above it, one that holds nothing gets a small one.
	maxHeldBytes  = 64 << 20
	smallDelivery = 16
	retryInterval = 200 * time.Millisecond
)

// A remoteConsumer runs one session after another, each a membership under a lease.
type remoteConsumer struct {
	client       *Client
	subscription Subscription
	join         wire.Join

	session    atomic.Pointer[session]
	lostFinish atomic.Bool // since the last Commit
	heldBytes  int         // under the client's lock

	stop    context.CancelFunc
	stopped chan struct{}
}

// Subscribe implements Queue. It fails if the broker is unreachable now. Later the consumer joins again by itself,
// for as long as its group exists.
func (c *Client) Subscribe(ctx context.Context, subscription Subscription) (Consumer, error) {
	s, terms, err := subscription.withListener()
	if err != nil {
		return nil, err
	}
	consumer := &remoteConsumer{client: c, subscription: s, stopped: make(chan struct{}), join: wire.Join{
		Group: s.Group, Topic: s.Topic, Name: s.Name, Mode: s.Mode, Allocation: allocate.Settings(s.Allocation),
		LeaseMs: int32(terms.Lease.Milliseconds()), Tags: s.Filter.Tags, SQL: s.Filter.SQL, Rate: s.Rate, FromOldest: s.FromOldest,
	}}
	if err := consumer.begin(ctx); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var running context.Context
	running, consumer.stop = context.WithCancel(c.open)
	c.consumers[consumer] = struct{}{}
	go consumer.run(running)
	return consumer, nil
}

func (r *remoteConsumer) begin(ctx context.Context) error {
	var joined wire.Joined
	sent := time.Now()
	if err := r.client.api.Post(ctx, "members", r.join, &joined); err != nil {
		return err
	}
	r.join.Replaces = joined.Member
	r.session.Store(startSession(r, joined, sent))
	return nil
}

func (r *remoteConsumer) run(ctx context.Context) {
	defer close(r.stopped)
	for {
		err := r.receive(ctx, r.session.Load())
		if ctx.Err() != nil {
			return
		}
		// The broker may hand the old session's messages to others as soon as it sees the new one.
		r.session.Load().end()
		if errors.Is(err, ErrLeaseLost) {
			for err = r.begin(ctx); passing(err) && sleep(ctx, retryInterval+rand.N(2*retryInterval)); {
				err = r.begin(ctx)
			}
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			r.subscription.OnError(err)
			return
		}
	}
}

// receive hands deliveries to the listener until the session ends.
func (r *remoteConsumer) receive(running context.Context, s *session) error {
	ctx, cancel := context.WithCancel(running)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	for after := uint64(0); ctx.Err() == nil; {
		query := url.Values{"after": {strconv.FormatUint(after, 10)}, "wait": {pollWait.String()}, "limit": {strconv.Itoa(r.awaitRoom(ctx))}}
		data, err := r.client.api.Send(ctx, httpapi.Request{Method: http.MethodPost, Path: s.path + "/receive", Query: query, Accept: wire.DeliveriesType, Wait: pollWait})
		if ctx.Err() != nil || passing(err) {
			sleep(ctx, retryInterval)
			continue
		}
		if err != nil {
			return err
		}
		deliveries, err := wire.DecodeDeliveries(data)
		if err != nil {
			return err
		}
		for _, delivery := range deliveries {
			if after = delivery.ID; ctx.Err() == nil {
				s.deliver(delivery)
			}
		}
	}
	return ErrLeaseLost
}

// awaitRoom returns the limit for the next request, which is zero for none.
func (r *remoteConsumer) awaitRoom(ctx context.Context) int {
	for c := r.client; ; {
		released := c.released.Next()
		c.mu.Lock()
		all, own := c.heldBytes, r.heldBytes
		c.mu.Unlock()
		if all < maxHeldBytes {
			return 0
		}
		if own == 0 || ctx.Err() != nil {
			return smallDelivery
		}
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
}

func (r *remoteConsumer) hold(bytes int) {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	r.client.heldBytes += bytes
	if r.heldBytes += bytes; bytes < 0 {
		r.client.released.Fire()
	}
}

// Commit tries for as long as the lease lasts.
func (r *remoteConsumer) Commit(ctx context.Context) error {
	s := r.session.Load()
	for s.needsCommit() && s.renew(ctx, true) != nil {
		if !sleep(ctx, retryInterval/4) {
			return ctx.Err()
		}
	}
	if r.lostFinish.Swap(false) {
		return fmt.Errorf("%w, and some messages that it finished may be delivered again", ErrLeaseLost)
	}
	return nil
}

func (r *remoteConsumer) Close(ctx context.Context) (err error) {
	r.stop()
	select {
	case <-r.stopped:
	case <-ctx.Done():
	}
	s := r.session.Load()
	if s.needsCommit() {
		err = s.renew(ctx, true)
	}
	if s.end() && err == nil {
		// Should this fail, the lease runs out by itself.
		leaving, cancel := context.WithTimeout(ctx, closeTimeout)
		defer cancel()
		_ = r.client.api.Call(leaving, httpapi.Request{Method: http.MethodDelete, Path: s.path}, nil)
	}
	<-s.renewing
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	if delete(r.client.consumers, r); errors.Is(err, ErrLeaseLost) {
		return nil
	}
	return err
}
