package queue

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
)

// A follower is a consumer that goes where its topic goes.
type follower struct {
	router       *Router
	subscription Subscription
	stopped      chan error // why the present consumer has stopped
	end          context.CancelFunc
	ended        chan struct{}

	mu      sync.Mutex
	present Consumer
	broker  Queue
}

// Subscribe implements Queue.
func (r *Router) Subscribe(ctx context.Context, subscription Subscription) (Consumer, error) {
	if !r.options.Source {
		if err := r.refresh(ctx); err != nil {
			return nil, err
		}
	}
	f := &follower{router: r, subscription: subscription, ended: make(chan struct{})}
	if err := f.subscribe(ctx); err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	f.end = end
	r.working.Go(func() {
		defer close(f.ended)
		if err := f.follow(life); err != nil && life.Err() == nil && subscription.OnError != nil {
			subscription.OnError(err)
		}
	})
	return f, nil
}

// wanted gives the broker to read, and whether the topic is on its way from there.
func (f *follower) wanted() (broker Queue, moving bool) {
	table := f.router.table.Load()
	p := table.placements[f.subscription.Topic]
	return f.router.broker(table, p.reading()), p.From != nil
}

func (f *follower) subscribe(ctx context.Context) error {
	broker, _ := f.wanted()
	s, stopped := f.subscription, make(chan error, 1)
	s.OnError = func(err error) { stopped <- err }
	f.mu.Lock() // the listener may be called at once, and its work may commit
	defer f.mu.Unlock()
	consumer, err := broker.Subscribe(ctx, s)
	if err == nil {
		f.present, f.broker, f.stopped = consumer, broker, stopped
	}
	return err
}

func (f *follower) follow(life context.Context) error {
	r := f.router
	for awaitingMove := false; ; {
		changed := r.changed.Next()
		broker, moving := f.wanted()
		if broker != f.broker || awaitingMove && !moving {
			if err := f.switchOver(life); err != nil {
				return err
			}
			awaitingMove = false
			continue
		}
		select {
		case <-life.Done():
			return nil
		case <-r.fault.Done():
			if errors.Is(r.fault.Err(), ErrClosed) {
				return f.present.Close(life)
			}
			return r.fault.Err()
		case <-changed:
		case err := <-f.stopped:
			// A move deletes the old groups shortly before it is stored as done.
			if !r.options.Source && r.refresh(life) != nil {
				return err
			}
			if broker, moving = f.wanted(); broker == f.broker && !moving {
				return err
			}
			awaitingMove = true
		}
	}
}

func (f *follower) switchOver(life context.Context) error {
	closing, cancel := context.WithTimeout(life, time.Second)
	defer cancel()
	_ = f.present.Close(closing) // it has finished all that it could be given
	for {
		err := f.subscribe(life)
		if err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, ErrInvalid) || life.Err() != nil {
			if errors.Is(err, ErrInvalid) {
				f.router.options.Logger.Error("a consumer cannot follow its topic", zap.String("group", f.subscription.Group), zap.Error(err))
			}
			return err
		}
		select {
		case <-life.Done():
		case <-f.router.fault.Done():
			return f.router.fault.Err()
		case <-time.After(tendEvery):
		}
	}
}

func (f *follower) Commit(ctx context.Context) error {
	f.mu.Lock()
	present := f.present
	f.mu.Unlock()
	return present.Commit(ctx)
}

func (f *follower) Close(ctx context.Context) error {
	f.end()
	<-f.ended
	return f.present.Close(ctx)
}
