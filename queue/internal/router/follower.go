package router

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// A Consumer is a running subscription in one broker.
type Consumer interface {
	Commit(ctx context.Context) error
	Close(ctx context.Context) error
}

// A Subscription is what the router needs to know of a consumer in order to move it.
type Subscription struct {
	Group, Topic string
	// Start subscribes in one broker. That consumer calls stopped, once, if it ends before Close.
	Start func(ctx context.Context, backend Backend, stopped func(error)) (Consumer, error)
	// OnError is told why the consumer has stopped for good. It may be nil.
	OnError func(error)
}

// A follower is a consumer that goes where its topic goes.
type follower struct {
	directory    *directory
	fault        *notify.Fault
	logger       *zap.Logger
	subscription Subscription
	stopped      chan error // why the present consumer has stopped
	end          context.CancelFunc
	ended        chan struct{}

	subscribing notify.Lock
	present     Consumer
	broker      Backend
}

// wanted gives the broker to read, and whether the topic is on its way from there.
func (f *follower) wanted() (broker Backend, moving bool) {
	return f.directory.table.Load().ReadsFrom(f.subscription.Topic)
}

func (f *follower) subscribe(ctx context.Context) error {
	broker, _ := f.wanted()
	stopped := make(chan error, 1)
	// The listener may be called before Start returns. Without the lock, its work could commit through the old consumer.
	if err := f.subscribing.Lock(ctx); err != nil {
		return err
	}
	defer f.subscribing.Unlock()
	consumer, err := f.subscription.Start(ctx, broker, func(err error) { stopped <- err })
	if err == nil {
		f.present, f.broker, f.stopped = consumer, broker, stopped
	}
	return err
}

func (f *follower) follow(life context.Context) error {
	for awaitingMove := false; ; {
		changed := f.directory.changed.Next()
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
		case <-f.fault.Done():
			if errors.Is(f.fault.Err(), store.ErrClosed) {
				return f.present.Close(life)
			}
			return f.fault.Err()
		case <-changed:
		case err := <-f.stopped:
			// A move deletes the old groups shortly before it is stored as done.
			if !f.directory.source && f.directory.refresh(life) != nil {
				return err
			}
			broker, moving = f.wanted()
			if broker == f.broker && !moving {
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
		if err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, record.ErrInvalid) || life.Err() != nil {
			if errors.Is(err, record.ErrInvalid) {
				f.logger.Error("a consumer cannot follow its topic", zap.String("group", f.subscription.Group), zap.Error(err))
			}
			return err
		}
		select {
		case <-life.Done():
		case <-f.fault.Done():
			return f.fault.Err()
		case <-time.After(pollInterval):
		}
	}
}

func (f *follower) Commit(ctx context.Context) error {
	if err := f.subscribing.Lock(ctx); err != nil {
		return err
	}
	present := f.present
	f.subscribing.Unlock()
	return present.Commit(ctx)
}

func (f *follower) Close(ctx context.Context) error {
	f.end()
	<-f.ended
	return f.present.Close(ctx)
}
