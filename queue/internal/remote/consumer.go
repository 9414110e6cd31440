package remote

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

	"tailrace/queue/internal/group"
	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/wire"
)

const (
	// smallDelivery is what a consumer that holds nothing asks for while its pool is over maxHeldBytes.
	smallDelivery = 16
	retryInterval = 200 * time.Millisecond
	leaveTimeout  = 5 * time.Second
)

// A Consumer runs one session after another, each a membership under a lease.
type Consumer struct {
	pool     *Pool
	join     wire.Join
	listener func(*Delivery)
	onError  func(error)

	session    atomic.Pointer[session]
	lostFinish atomic.Bool // since the last Commit
	heldBytes  int         // under the pool's lock

	stop    context.CancelFunc
	stopped chan struct{}
}

func (r *Consumer) begin(ctx context.Context) error {
	var joined wire.Joined
	sent := time.Now()
	if err := r.pool.api.Post(ctx, "members", r.join, &joined); err != nil {
		return err
	}
	r.join.Replaces = joined.Member
	r.session.Store(startSession(r, joined, sent))
	return nil
}

func (r *Consumer) run(ctx context.Context) {
	defer close(r.stopped)
	for {
		err := r.receive(ctx, r.session.Load())
		if ctx.Err() != nil {
			return
		}
		// The broker may hand the old session's messages to others as soon as it sees the new one.
		r.session.Load().end()
		if errors.Is(err, group.ErrLeaseLost) {
			for err = r.begin(ctx); isTemporary(err) && notify.Sleep(ctx, retryInterval+rand.N(2*retryInterval)); {
				err = r.begin(ctx)
			}
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			r.onError(err)
			return
		}
	}
}

// receive hands deliveries to the listener until the session ends.
func (r *Consumer) receive(running context.Context, s *session) error {
	ctx, cancel := context.WithCancel(running)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	for after := uint64(0); ctx.Err() == nil; {
		query := url.Values{"after": {strconv.FormatUint(after, 10)}, "wait": {httpapi.PollWait.String()}, "limit": {strconv.Itoa(r.awaitRoom(ctx))}}
		data, err := r.pool.api.Send(ctx, httpapi.Request{Method: http.MethodPost, Path: s.path + "/receive", Query: query, Accept: wire.DeliveriesType, Wait: httpapi.PollWait})
		if ctx.Err() != nil || isTemporary(err) {
			notify.Sleep(ctx, retryInterval)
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
			after = delivery.ID
			if ctx.Err() == nil {
				s.deliver(delivery)
			}
		}
	}
	return group.ErrLeaseLost
}

// awaitRoom returns the limit for the next request, which is zero for none.
func (r *Consumer) awaitRoom(ctx context.Context) int {
	for {
		released := r.pool.released.Next()
		r.pool.mu.Lock()
		all, own := r.pool.heldBytes, r.heldBytes
		r.pool.mu.Unlock()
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

func (r *Consumer) hold(bytes int) {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.pool.heldBytes += bytes
	r.heldBytes += bytes
	if bytes < 0 {
		r.pool.released.Fire()
	}
}

// Commit stores the progress. It tries for as long as the lease lasts.
func (r *Consumer) Commit(ctx context.Context) error {
	s := r.session.Load()
	for s.needsCommit() && s.renew(ctx, true) != nil {
		if !notify.Sleep(ctx, retryInterval/4) {
			return ctx.Err()
		}
	}
	if r.lostFinish.Swap(false) {
		return fmt.Errorf("%w, and some messages that it finished may be delivered again", group.ErrLeaseLost)
	}
	return nil
}

// Close stores the progress and leaves the group.
func (r *Consumer) Close(ctx context.Context) (err error) {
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
		leaving, cancel := context.WithTimeout(ctx, leaveTimeout)
		defer cancel()
		_ = r.pool.api.Call(leaving, httpapi.Request{Method: http.MethodDelete, Path: s.path}, nil)
	}
	<-s.renewing
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	delete(r.pool.consumers, r)
	if errors.Is(err, group.ErrLeaseLost) {
		return nil
	}
	return err
}

// isTemporary reports whether trying again may help. A damaged broker restarts.
func isTemporary(err error) bool {
	return errors.Is(err, httpapi.ErrUnreachable) || errors.Is(err, record.ErrDamaged)
}
