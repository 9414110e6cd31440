package queue_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/integration/servers"
	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

func TestKafkaStuckGroupDelaysNoOtherOnItsPartition(t *testing.T) {
	t.Parallel()
	const messages = 100
	options := newKafkaOptions(t)
	kit := queuetest.NewKit(t, leadKafka(t, options), "shared", 1)
	late, stuck := *kit, *kit
	late.Group, stuck.Group = "late", "stuck"
	require.NoError(t, kit.EnsureGroup(t.Context(), late.Group, kit.Topic))
	require.NoError(t, kit.EnsureGroup(t.Context(), stuck.Group, kit.Topic))
	current, held := kit.Listen(queue.Subscription{}), stuck.Listen(queue.Subscription{})
	padding := strings.Repeat(" ", 400<<10)
	for _, number := range queuetest.Numbers(0, messages) {
		kit.Send("k", number+padding)
		require.Equal(t, number, strings.TrimSpace(current.Bodies(1)[0]))
	}
	queuetest.Eventually(t, "the stuck group is held back", func() bool { return stuck.Total().Throttled })

	for _, in := range []*queuetest.Inbox{late.Listen(queue.Subscription{}), held} {
		for i, body := range in.Bodies(messages) {
			require.Equal(t, queuetest.Numbers(i, i+1)[0], strings.TrimSpace(body))
		}
	}
	stuck.AwaitFinished()
	queuetest.Eventually(t, "Kafka's own tools see the group's offset", func() bool {
		commits, err := servers.Kafka(t).Admin(t).FetchOffsets(t.Context(), options.Name+".stuck")
		commit, _ := commits.Lookup(options.Name+".shared", 0)
		return err == nil && commit.At >= stuck.Total().Appended
	})
}

// The last release's consumers are kgo's own group members, and meet this one's during an upgrade.
func TestKafkaSharesAGroupWithTheLastRelease(t *testing.T) {
	t.Parallel()
	options := newKafkaOptions(t)
	kit := queuetest.NewKit(t, leadKafka(t, options), "mixed", 4)
	var theirs atomic.Int64
	count := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, moved map[string][]int32) {
			theirs.Add(int64(sign * len(moved[options.Name+".mixed"])))
		}
	}
	joinReleased := func() *kgo.Client {
		client, err := kgo.NewClient(kgo.SeedBrokers(options.Brokers...), kgo.ConsumerGroup(options.Name+"."+kit.Group),
			kgo.ConsumeTopics(options.Name+".mixed"), kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.DisableAutoCommit(),
			kgo.HeartbeatInterval(queuetest.Patience/200), kgo.OnPartitionsAssigned(count(1)), kgo.OnPartitionsRevoked(count(-1)))
		require.NoError(t, err)
		t.Cleanup(client.Close)
		return client
	}
	awaitShare := func(want int64) {
		queuetest.Eventually(t, "the partitions are shared", func() bool {
			offsets, err := kit.Offsets(t.Context(), kit.Group, kit.Topic)
			require.NoError(t, err)
			var ours int64
			for _, o := range offsets {
				if o.Owner == "new" {
					ours++
				}
			}
			return ours == want && theirs.Load() == 4-want
		})
	}

	// Each kind leads the group in turn.
	released := joinReleased()
	awaitShare(0)
	in := kit.Listen(queue.Subscription{Name: "new"})
	awaitShare(2)
	released.Close()
	kit.SendNumbers(0, 100, 20)
	queuetest.RequireOrderPerKey(t, in.Bodies(100), 100, 20)
	joinReleased()
	awaitShare(2)
}
