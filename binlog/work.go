package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// workLanes hold what a feed's work topic has delivered. Lookups and large fan-outs take the slow lane, so that they
// do not hold up single rows.
type workLanes struct{ quick, slow lane }

// A lane handles its parcels in order, on a goroutine that exists only while there are some.
type lane struct {
	mu      sync.Mutex
	waiting []parcel
	busy    bool
	cancel  context.CancelCauseFunc // of the attempt under way
	waits   cause.Tracker
}

// A parcel is the unfinished part of a delivery.
type parcel struct {
	delivery queue.Delivery
	items    []workItem
}

type workItem struct {
	index int // in the delivery
	op    change.Op
	tap   int
	key   string
}

func (l *lane) post(background *sync.WaitGroup, p parcel, handle func([]parcel)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting = append(l.waiting, p); l.busy {
		return
	}
	l.busy = true
	background.Go(func() {
		for parcels := l.take(); parcels != nil; parcels = l.take() {
			handle(parcels)
		}
	})
}

func (l *lane) take() []parcel {
	l.mu.Lock()
	defer l.mu.Unlock()
	parcels := l.waiting
	l.waiting, l.busy = nil, parcels != nil
	return parcels
}

func (l *lane) interrupt(why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancel != nil {
		l.cancel(why)
	}
}

var errStarved = errors.New("the log is full of reads that wait for room in it")

// A workConsumer is the subscription to one feed's work topic.
type workConsumer struct {
	queue.Consumer
	stopped atomic.Bool // by itself, as when its group was deleted
}

func (s *Source) subscribeToWork(ctx context.Context, f *feed) (consumer *workConsumer, err error) {
	consumer = new(workConsumer)
	consumer.Consumer, err = s.log.Subscribe(ctx, queue.Subscription{
		Group: WorkGroup(f.Topic), Topic: WorkTopic(f.Topic), OnError: func(error) { consumer.stopped.Store(true) },
		Listener: func(d queue.Delivery) {
			f.work.quick.post(&s.background, parcel{delivery: d}, func(parcels []parcel) { s.doQuickWork(ctx, f, parcels) })
		},
	})
	return consumer, err
}

func closeWorkConsumers(ctx context.Context, consumers ...*workConsumer) {
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, consumer := range consumers {
		_ = consumer.Close(closing) // progress that is not stored is only done twice
	}
}

// renewWorkConsumers replaces those that have stopped. They are in the order of the feeds.
func (s *Source) renewWorkConsumers(ctx context.Context, consumers []*workConsumer) {
	for i, old := range consumers {
		if !old.stopped.Load() {
			continue
		}
		fresh, err := s.subscribeToWork(ctx, s.feeds[i])
		if err != nil {
			s.warnOf("subscribing to " + WorkTopic(s.feeds[i].Topic))(err)
			continue
		}
		closeWorkConsumers(ctx, old)
		consumers[i] = fresh
	}
}

// consumeWork makes the reads that changes have asked for, until the context ends.
func (s *Source) consumeWork(ctx context.Context) (err error) {
	var consumers []*workConsumer
	defer func() { closeWorkConsumers(ctx, consumers...) }()
	for _, f := range s.feeds {
		consumer, err := s.subscribeToWork(ctx, f)
		if err != nil {
			return err
		}
		consumers = append(consumers, consumer)
	}
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		}
		s.renewWorkConsumers(ctx, consumers)
		if group := s.starvedGroup(); group != "" {
			for _, f := range s.feeds {
				if WorkGroup(f.Topic) == group {
					f.work.quick.interrupt(errStarved)
					f.work.slow.interrupt(errStarved)
				}
			}
		}
	}
}

// starvedGroup names the group that keeps a full log from making room.
func (s *Source) starvedGroup() string {
	if log := s.log.Log(); log.Waiting == "cap" || log.Waiting == "disk" {
		return log.HeldBy
	}
	return ""
}

// attempt does work until it succeeds. Work that holds the oldest segment of a full log can never append, so it is
// given up for a copy, which takes no room to remember. The result is false when the source is stopping.
func (s *Source) attempt(ctx context.Context, f *feed, l *lane, work func(context.Context) error) bool {
	working, cancel := context.WithCancelCause(l.waits.Track(ctx))
	defer cancel(nil)
	defer cause.Attempted(working, nil) // work that is given up no longer fails
	l.mu.Lock()
	l.cancel = cancel
	l.mu.Unlock()
	if s.starvedGroup() == WorkGroup(f.Topic) {
		cancel(errStarved)
	}
	err := s.persist(working, "reading rows again for "+f.Topic, func() error {
		if err := working.Err(); err != nil || !f.active.Load() || s.awaitsFailingCopy(f) {
			return err
		}
		return work(working)
	})
	if err != nil && ctx.Err() == nil {
		err = s.owe(ctx, f, debt{Reason: errStarved.Error(), Stale: true, All: true})
	}
	return err == nil
}

func (s *Source) doQuickWork(ctx context.Context, f *feed, parcels []parcel) {
	keysByTap := make([][]string, len(f.Taps))
	for i := range parcels {
		var record change.Record
		for index, message := range parcels[i].delivery.Messages() {
			if err := record.Parse(message.Body); err != nil || record.Tap >= len(f.Taps) {
				s.fail(fmt.Errorf("the topic %s at offset %d: %w", message.Topic, message.Offset, errors.Join(change.ErrMalformed, err)))
				release(parcels, false)
				return
			}
			item := workItem{index, record.Op, record.Tap, record.RawKey(message.Key)}
			if parcels[i].items = append(parcels[i].items, item); item.op == change.Reread {
				keysByTap[item.tap] = append(keysByTap[item.tap], item.key)
			}
		}
	}
	large := make([]bool, len(f.Taps))
	done := s.attempt(ctx, f, &f.work.quick, func(ctx context.Context) (err error) {
		if err := s.refresh(ctx, f, distinct(keysByTap[0])); err != nil {
			return err
		}
		for tap := 1; tap < len(f.Taps) && err == nil; tap++ {
			large[tap], err = s.fanOut(ctx, f, tap, distinct(keysByTap[tap]), false)
		}
		return err
	})
	if !done {
		release(parcels, false)
		return
	}
	for _, p := range parcels {
		p.items = slices.DeleteFunc(p.items, func(item workItem) bool {
			finished := item.op == change.Reread && !large[item.tap]
			if finished {
				p.delivery.Finish(item.index)
			}
			return finished
		})
		if len(p.items) == 0 {
			p.delivery.Done()
		} else {
			f.work.slow.post(&s.background, p, func(parcels []parcel) { s.doSlowWork(ctx, f, parcels) })
		}
	}
}

func (s *Source) doSlowWork(ctx context.Context, f *feed, parcels []parcel) {
	keysOf := func(op change.Op, tap int) (keys []string) {
		for _, p := range parcels {
			for _, item := range p.items {
				if item.op == op && (item.tap == tap || op == change.Cascade) {
					keys = append(keys, item.key)
				}
			}
		}
		return distinct(keys)
	}
	release(parcels, s.attempt(ctx, f, &f.work.slow, func(ctx context.Context) error {
		if err := s.lookUp(ctx, f, keysOf(change.Cascade, 0)); err != nil {
			return err
		}
		for tap := range f.Taps {
			if err := s.followParents(ctx, f, tap, keysOf(change.Follow, tap)); err != nil {
				return err
			}
			if _, err := s.fanOut(ctx, f, tap, keysOf(change.Reread, tap), true); err != nil {
				return err
			}
		}
		return nil
	}))
}

func release(parcels []parcel, done bool) {
	for _, p := range parcels {
		if done {
			p.delivery.Done()
		} else {
			p.delivery.Abandon()
		}
	}
}

func distinct(keys []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// awaitWork returns once the stream has passed the present head and the reads that it asked for are made.
func (s *Source) awaitWork(ctx context.Context, f *feed) error {
	if err := s.awaitHead(ctx); err != nil {
		return err
	}
	if _, err := s.settledPlans(ctx, f); err != nil {
		return err
	}
	return stored.Drain(ctx, s.log, WorkGroup(f.Topic), WorkTopic(f.Topic))
}
