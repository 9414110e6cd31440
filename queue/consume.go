package queue

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/queue/internal/record"
)

const maxLadderSteps = 32

// Handling says how Consume treats messages. Only Handle is required.
type Handling struct {
	// Handle gets one message, which is valid until it returns. An error asks for another try.
	Handle func(context.Context, Message) error
	// Concurrent handles messages in any order, and sends a failed one to the group's retry topic so that the others go
	// on. Otherwise a key's messages are handled one at a time and in order, and a failed one is tried again in place.
	// That holds up its queue, or in the mode "pop" only the keys of its delivery.
	Concurrent bool
	// Workers is the most calls of Handle at once: 20 by default.
	Workers int
	// Ladder holds the waits before each retry, 32 at most. After the last a message goes to DeadLetterTopic. Nil means
	// 10 s, 30 s, 1 to 10 minutes in steps of one, 20 and 30 minutes, 1 and 2 hours.
	Ladder []time.Duration
	// Timeout ends the context of a call of Handle: after 15 minutes by default.
	Timeout time.Duration
}

// DeadLetterTopic names the topic of the messages that a group has given up on. Each has the properties OriginalTopic
// and Attempts. Like any topic, it keeps them beyond the retention only for a group.
func DeadLetterTopic(group string) string { return "%DLQ%" + group }

func defaultLadder() []time.Duration {
	ladder := []time.Duration{10 * time.Second, 30 * time.Second}
	for _, minutes := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 20, 30, 60, 120} {
		ladder = append(ladder, time.Duration(minutes)*time.Minute)
	}
	return ladder
}

// Consume subscribes and hands each message to a function, at least once, until ctx ends or the consumer stops.
// It takes the place of the subscription's Listener and OnError. It returns nil if ctx has ended.
func Consume(ctx context.Context, q Queue, subscription Subscription, handling Handling) error {
	if handling.Handle == nil || handling.Workers < 0 || handling.Timeout < 0 || len(handling.Ladder) > maxLadderSteps {
		return record.Invalid("Consume needs Handle, no negative setting, and a ladder of %d steps at most", maxLadderSteps)
	}
	if handling.Ladder == nil {
		handling.Ladder = defaultLadder()
	}
	handling.Timeout = cmp.Or(handling.Timeout, 15*time.Minute)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	h := &handler{
		Handling: handling, ctx: running, queue: q, subscription: subscription,
		workers: make(chan struct{}, cmp.Or(handling.Workers, 20)), lanes: map[lane][]Delivery{},
	}
	subscription.OnError = stop
	consumers, err := h.subscribe(subscription)
	if err != nil {
		stop(err)
	}
	<-running.Done()
	h.mu.Lock()
	h.stopped = true
	h.mu.Unlock()
	h.busy.Wait()
	if err = context.Cause(running); ctx.Err() != nil {
		err = nil
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	for _, consumer := range consumers {
		err = errors.Join(err, consumer.Close(closing))
	}
	return err
}

type handler struct {
	Handling
	ctx          context.Context
	queue        Queue
	subscription Subscription
	workers      chan struct{}
	busy         sync.WaitGroup

	mu      sync.Mutex
	lanes   map[lane][]Delivery // a lane has a goroutine while it is in here
	stopped bool
}

// A lane is a sequence of deliveries that are started in order.
type lane struct {
	retries bool
	queue   int
	alone   Delivery // in POP, where the broker keeps a key's deliveries apart
}

func (h *handler) subscribe(s Subscription) ([]Consumer, error) {
	s.Listener = func(d Delivery) {
		if s.Mode == "pop" {
			h.enqueue(lane{alone: d}, d)
		} else {
			h.enqueue(lane{queue: d.Queue()}, d)
		}
	}
	first, err := h.queue.Subscribe(h.ctx, s)
	if err != nil {
		return nil, err
	}
	consumers := []Consumer{first}
	if !h.Concurrent {
		return consumers, nil
	}
	if err := h.queue.EnsureTopic(h.ctx, h.retryTopic(), maxLadderSteps); err != nil {
		return consumers, err
	}
	retries, err := h.queue.Subscribe(h.ctx, Subscription{
		Group: s.Group, Topic: h.retryTopic(), Name: s.Name, Lease: s.Lease, Rate: s.Rate, FromOldest: true, OnError: s.OnError,
		Listener: func(d Delivery) { h.enqueue(lane{retries: true, queue: d.Queue()}, d) },
	})
	if err != nil {
		return consumers, err
	}
	return append(consumers, retries), nil
}

func (h *handler) enqueue(l lane, d Delivery) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopped {
		d.Abandon()
		return
	}
	waiting, running := h.lanes[l]
	if h.lanes[l] = append(waiting, d); !running {
		h.busy.Go(func() {
			for d := h.dequeue(l); d != nil; d = h.dequeue(l) {
				h.work(l, d)
			}
		})
	}
}

func (h *handler) dequeue(l lane) Delivery {
	h.mu.Lock()
	defer h.mu.Unlock()
	waiting := h.lanes[l]
	if len(waiting) == 0 {
		delete(h.lanes, l)
		return nil
	}
	h.lanes[l] = waiting[1:]
	return waiting[0]
}

// work starts a delivery's messages in order. Whoever is last with it releases it.
func (h *handler) work(l lane, d Delivery) {
	var users atomic.Int32
	users.Store(1)
	leave := func() {
		if users.Add(-1) == 0 {
			d.Abandon()
		}
	}
	defer leave()
	for i, message := range d.Messages() {
		t := task{handler: h, delivery: d, index: i, message: message}
		if l.retries && !t.resume(l.queue) || !t.acquire() {
			return
		}
		if !h.Concurrent {
			if !t.run() {
				return
			}
			continue
		}
		users.Add(1)
		h.busy.Go(func() {
			defer leave()
			t.run()
		})
	}
}
