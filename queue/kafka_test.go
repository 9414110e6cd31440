package queue_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/integration/servers"
	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

func newKafkaOptions(t testing.TB) queue.KafkaOptions {
	return queue.KafkaOptions{Brokers: servers.Kafka(t).Brokers, Name: servers.UniqueName("test"), Seat: "first"}
}

func followKafka(t testing.TB, options queue.KafkaOptions) *queue.Kafka {
	follower, err := queue.OpenKafka(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = follower.Close() })
	return follower
}

func leadKafka(t testing.TB, options queue.KafkaOptions) *queue.Kafka {
	leader, err := followKafka(t, options).Lead(t.Context(), options.Seat)
	require.NoError(t, err)
	t.Cleanup(func() { _ = leader.Close() })
	return leader
}

func TestKafkaConformance(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, func(t *testing.T) queuetest.Subject {
		options := newKafkaOptions(t)
		leader := leadKafka(t, options)
		return queuetest.Subject{Queue: leader, Kill: func() queue.Queue {
			leader.Crash()
			return leadKafka(t, options)
		}}
	})
}

func TestKafkaCarriesLargeMessagesInOrder(t *testing.T) {
	t.Parallel()
	options := newKafkaOptions(t)
	leader := leadKafka(t, options)
	kit := queuetest.NewKit(t, leader, "large", 1)
	large := string(bytes.Repeat([]byte("0123456789abcdefg"), 300_000))
	kit.Send("k", "before", "k", large, "k", large[1:], "k", "after")
	in := kit.Listen(queue.Subscription{})
	for _, d := range in.Hold(4) {
		for i, body := range queuetest.Bodies(d) {
			if body == "before" || body == large[1:] {
				d.Finish(i)
			}
		}
	}
	require.NoError(t, in.Commit(t.Context()))
	leader.Crash()
	kit.Queue = leadKafka(t, options)
	bodies := kit.Listen(queue.Subscription{}).Bodies(2)
	require.True(t, bodies[0] == large && bodies[1] == "after", "%.20q", bodies)
	kit.AwaitFinished()
}

func TestKafkaFencesTheLastSource(t *testing.T) {
	t.Parallel()
	options := newKafkaOptions(t)
	first := leadKafka(t, options)
	kit := queuetest.NewKit(t, first, "fenced", 1)
	kit.Send("k", "first")

	options.Seat = "second"
	standby := followKafka(t, options)
	briefly, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := standby.Lead(briefly, "second")
	require.ErrorIs(t, err, context.DeadlineExceeded, "a standby waits while the source lives")
	kit.Send("k", "still first")

	// Another holder of the transactional id, of whom the election knows nothing, leaves a transaction open.
	rival, err := kgo.NewClient(kgo.SeedBrokers(options.Brokers...), kgo.TransactionalID(options.Name+"-source"))
	require.NoError(t, err)
	defer rival.Close()
	require.NoError(t, rival.BeginTransaction())
	require.NoError(t, rival.ProduceSync(t.Context(),
		&kgo.Record{Topic: options.Name + ".fenced", Value: []byte("aborted"), Headers: []kgo.RecordHeader{{Key: "tailrace", Value: []byte("1 0")}}},
		&kgo.Record{Topic: options.Name + "-state", Key: []byte("s/position"), Value: []byte("1aborted")}).FirstErr())

	var batch queue.Batch
	batch.Add(kit.Route, []byte("k"), []byte("fenced"))
	batch.Put("position", []byte("fenced"))
	require.Error(t, first.Append(t.Context(), &batch))
	queuetest.Await(t, first.Failed())
	require.NoError(t, first.Close())

	second, err := standby.Lead(t.Context(), "second")
	require.NoError(t, err)
	defer second.Close()
	kit.Queue = second
	state, err := second.State(t.Context(), "")
	require.NoError(t, err)
	require.Empty(t, state)
	in := kit.Listen(queue.Subscription{})
	require.Equal(t, []string{"first", "still first"}, in.Bodies(2))
	kit.AwaitFinished()
	kit.Send("k", "second")
	require.Equal(t, []string{"second"}, in.Bodies(1))
}

func TestKafkaShowsStateAndProgressAcrossProcesses(t *testing.T) {
	t.Parallel()
	options := newKafkaOptions(t)
	source := queuetest.NewKit(t, leadKafka(t, options), "shared", 2)
	options.Seat = "second"
	indexer := *source
	indexer.Queue = followKafka(t, options)
	in := indexer.Listen(queue.Subscription{Name: "elsewhere"})
	for _, number := range queuetest.Numbers(0, 30) {
		var batch queue.Batch
		batch.Put("shape", []byte(number))
		batch.Add(source.Route, []byte(number), []byte(number))
		require.NoError(t, source.Append(t.Context(), &batch))
		total := source.Total()
		require.Less(t, total.Finished, total.Appended)

		d := in.Next()
		state, err := indexer.State(t.Context(), "shape")
		require.NoError(t, err)
		require.Equal(t, number, string(state["shape"]))
		batch.Reset()
		batch.Put("parked", []byte(number))
		require.NoError(t, indexer.Append(t.Context(), &batch))
		d.Done()

		source.AwaitFinished()
		state, err = source.State(t.Context(), "parked")
		require.NoError(t, err)
		require.Equal(t, number, string(state["parked"]))
	}
	queuetest.Eventually(t, "the owner is known", func() bool {
		offsets, err := source.Offsets(t.Context(), source.Group, source.Topic)
		return err == nil && offsets[0].Owner == "elsewhere"
	})
}

func TestKafkaRefusesWhatOnlyTheEmbeddedBrokerDoes(t *testing.T) {
	t.Parallel()
	follower := followKafka(t, newKafkaOptions(t))
	for word, s := range map[string]queue.Subscription{"pop": {Mode: "pop"}, "circle": {Allocation: queue.Allocation{Strategy: "circle"}}} {
		s.Group, s.Topic, s.Listener = "g", "t", func(queue.Delivery) {}
		_, err := follower.Subscribe(t.Context(), s)
		require.ErrorIs(t, err, queue.ErrInvalid)
		require.ErrorContains(t, err, word)
	}
}

func TestKafkaKeepsLargeEntriesOfState(t *testing.T) {
	t.Parallel()
	options := newKafkaOptions(t)
	leader := leadKafka(t, options)
	for _, size := range []int{3_000_000, 768 << 10, 768<<10 + 1, 0} {
		value := bytes.Repeat([]byte(" 123456"), size)[:size]
		var batch queue.Batch
		batch.Put("large", value)
		batch.Put("large/0000", []byte("beside"))
		require.NoError(t, leader.Append(t.Context(), &batch))
		state, err := followKafka(t, options).State(t.Context(), "")
		require.NoError(t, err)
		require.Len(t, state, 2)
		require.True(t, bytes.Equal(value, state["large"]), "%d bytes", size)
	}
}
