// Package queuetest is the conformance suite that every queue.Queue must pass, and the tools that it is written with.
package queuetest

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/queue"
)

// Patience bounds a wait for something that must happen. It is long, so that tests hold on a loaded machine.
const Patience = time.Minute

// A Kit is a queue with one topic and one group on it.
type Kit struct {
	queue.Queue
	T            testing.TB
	Topic, Group string
	Route        *queue.Route
}

// NewKit ensures the topic and the group, which are named after name.
func NewKit(t testing.TB, q queue.Queue, name string, queues int) *Kit {
	k := &Kit{Queue: q, T: t, Topic: name, Group: name + "-group", Route: &queue.Route{Topic: name}}
	require.NoError(t, q.EnsureTopic(t.Context(), k.Topic, queues))
	require.NoError(t, q.EnsureGroup(t.Context(), k.Group, k.Topic))
	return k
}

// Eventually fails the test unless the condition comes true.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

// Send appends one batch of pairs of a key and a body.
func (k *Kit) Send(keysAndBodies ...string) {
	k.T.Helper()
	var batch queue.Batch
	for i := 0; i < len(keysAndBodies); i += 2 {
		batch.Add(k.Route, []byte(keysAndBodies[i]), []byte(keysAndBodies[i+1]))
	}
	require.NoError(k.T, k.Append(k.T.Context(), &batch))
}

// SendNumbers appends one batch whose bodies are the numbers from first up to end, spread over so many keys.
func (k *Kit) SendNumbers(first, end, keys int) {
	k.T.Helper()
	var pairs []string
	for n := first; n < end; n++ {
		pairs = append(pairs, fmt.Sprint("key", n%keys), strconv.Itoa(n))
	}
	k.Send(pairs...)
}

// Total sums the group's offsets over the queues, and checks their order.
func (k *Kit) Total() (total queue.Offsets) {
	k.T.Helper()
	list, err := k.Offsets(k.T.Context(), k.Group, k.Topic)
	require.NoError(k.T, err)
	for _, o := range list {
		require.True(k.T, o.Finished <= o.Pulled && o.Pulled <= o.Dispatched && o.Dispatched <= o.Appended, "%+v", o)
		total.Appended, total.Dispatched = total.Appended+o.Appended, total.Dispatched+o.Dispatched
		total.Pulled, total.Finished = total.Pulled+o.Pulled, total.Finished+o.Finished
		total.Throttled = total.Throttled || o.Throttled
	}
	return total
}

// AwaitFinished waits until the group has finished all that was appended.
func (k *Kit) AwaitFinished() {
	k.T.Helper()
	Eventually(k.T, "all is finished", func() bool {
		total := k.Total()
		return total.Finished == total.Appended
	})
}

// An Inbox is a consumer that keeps its deliveries for the test.
type Inbox struct {
	queue.Consumer
	Deliveries chan queue.Delivery
	Errors     chan error
	t          testing.TB

	mu  sync.Mutex
	all []queue.Delivery
}

// Listen subscribes, to the kit's topic and group unless others are given, until the test ends.
func (k *Kit) Listen(s queue.Subscription) *Inbox {
	k.T.Helper()
	in := &Inbox{Deliveries: make(chan queue.Delivery, 1<<12), Errors: make(chan error, 1), t: k.T}
	if s.Group == "" {
		s.Group = k.Group
	}
	if s.Topic == "" {
		s.Topic = k.Topic
	}
	if s.Listener == nil {
		s.Listener = func(d queue.Delivery) {
			in.mu.Lock()
			in.all = append(in.all, d)
			in.mu.Unlock()
			in.Deliveries <- d
		}
	}
	s.OnError = func(err error) { in.Errors <- err }
	var err error
	in.Consumer, err = k.Subscribe(k.T.Context(), s)
	require.NoError(k.T, err)
	k.T.Cleanup(func() { _ = in.Stop() })
	return in
}

// Stop closes the consumer, and abandons whatever the test has not released.
func (in *Inbox) Stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	err := in.Close(ctx)
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, d := range in.all {
		d.Abandon()
	}
	return err
}

// Await returns the next value of a channel.
func Await[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		require.FailNow(t, "waited in vain on a channel")
	}
	return value
}

// Next waits for a delivery.
func (in *Inbox) Next() queue.Delivery {
	in.t.Helper()
	return Await(in.t, in.Deliveries)
}

// Hold waits for deliveries with exactly so many messages in all, and leaves them unfinished.
func (in *Inbox) Hold(messages int) (held []queue.Delivery) {
	in.t.Helper()
	for messages > 0 {
		held = append(held, in.Next())
		messages -= len(held[len(held)-1].Messages())
	}
	require.Zero(in.t, messages, "more messages came than were expected")
	return held
}

// Bodies waits for exactly so many messages, finishes them, and returns their bodies.
func (in *Inbox) Bodies(messages int) (bodies []string) {
	in.t.Helper()
	for len(bodies) < messages {
		d := in.Next()
		bodies = append(bodies, Bodies(d)...)
		d.Done()
	}
	require.Len(in.t, bodies, messages)
	return bodies
}

// Quiet fails if a delivery comes soon.
func (in *Inbox) Quiet() {
	in.t.Helper()
	select {
	case d := <-in.Deliveries:
		require.Failf(in.t, "a delivery came", "%.20q", Bodies(d))
	case <-time.After(100 * time.Millisecond):
	}
}

// Bodies copies a delivery's bodies.
func Bodies(d queue.Delivery) (bodies []string) {
	for _, m := range d.Messages() {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

// Numbers lists the bodies that SendNumbers makes.
func Numbers(first, end int) (bodies []string) {
	for n := first; n < end; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

// RequireOrderPerKey checks bodies that SendNumbers made from zero on: all are there once, and each key's in order.
func RequireOrderPerKey(t testing.TB, bodies []string, end, keys int) {
	t.Helper()
	require.Len(t, bodies, end)
	seen := make([]int, keys)
	for _, body := range bodies {
		n, err := strconv.Atoi(body)
		require.NoError(t, err)
		require.Equal(t, seen[n%keys], n/keys, "message %d is out of turn", n)
		seen[n%keys]++
	}
}
