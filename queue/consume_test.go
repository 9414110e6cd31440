package queue_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

type attempt struct {
	body, topic string
	at          time.Time
}

// consume runs Consume until the test ends, with a handler that fails each body as often as failures says.
func consume(t *testing.T, kit *queuetest.Kit, handling queue.Handling, failures map[string]int) <-chan attempt {
	attempts, turn, ended := make(chan attempt, 100), make(chan struct{}, 1), make(chan error)
	handling.Handle = func(_ context.Context, m queue.Message) error {
		turn <- struct{}{}
		defer func() { <-turn }()
		attempts <- attempt{string(m.Body), m.Topic, time.Now()}
		if failures[string(m.Body)]--; failures[string(m.Body)] >= 0 {
			return errors.New("not now")
		}
		return nil
	}
	go func() {
		ended <- queue.Consume(t.Context(), kit.Queue, queue.Subscription{Group: kit.Group, Topic: kit.Topic}, handling)
	}()
	t.Cleanup(func() { require.NoError(t, <-ended) })
	return attempts
}

func requireDeadLetter(t *testing.T, m *machine, group, body, attempts string) {
	var dead queue.PullResult
	queuetest.Eventually(t, "there is a dead letter", func() bool {
		dead, _ = m.Pull(t.Context(), queue.PullRequest{Topic: queue.DeadLetterTopic(group), Since: time.Unix(0, 0)})
		return len(dead.Messages) > 0
	})
	require.Equal(t, []string{body}, bodiesOf(dead.Messages))
	require.Equal(t, map[string]string{"OriginalTopic": "t", "Attempts": attempts}, dead.Messages[0].Properties)
}

func TestOrderlyListenerRetriesInPlace(t *testing.T) {
	hereAndRemote(t, 1, func(t *testing.T, m *machine, kit *queuetest.Kit) {
		kit.Send("k", "flaky", "k", "hopeless", "k", "fine")
		attempts := consume(t, kit, queue.Handling{Ladder: []time.Duration{0, 10 * time.Millisecond}}, map[string]int{"flaky": 1, "hopeless": 99})
		for _, wanted := range []string{"flaky", "flaky", "hopeless", "hopeless", "hopeless", "fine"} {
			require.Equal(t, wanted, queuetest.Await(t, attempts).body)
		}
		kit.AwaitFinished()
		requireDeadLetter(t, m, kit.Group, "hopeless", "3")
	})
}

func TestConcurrentListenerClimbsTheLadder(t *testing.T) {
	hereAndRemote(t, 1, func(t *testing.T, m *machine, kit *queuetest.Kit) {
		kit.Send("k", "hopeless")
		ladder := []time.Duration{50 * time.Millisecond, 200 * time.Millisecond}
		attempts := consume(t, kit, queue.Handling{Concurrent: true, Ladder: ladder}, map[string]int{"hopeless": 99})
		last := queuetest.Await(t, attempts)
		for _, wait := range ladder {
			next := queuetest.Await(t, attempts)
			require.Equal(t, "t", next.topic)
			require.GreaterOrEqual(t, next.at.Sub(last.at), wait)
			last = next
		}
		requireDeadLetter(t, m, kit.Group, "hopeless", "3")
		require.Empty(t, attempts)
	})
}

func TestConcurrentListenerGoesOnPastAFailure(t *testing.T) {
	hereAndRemote(t, 1, func(t *testing.T, m *machine, kit *queuetest.Kit) {
		kit.Send("k", "failing", "k", "fine")
		consume(t, kit, queue.Handling{Concurrent: true, Ladder: []time.Duration{time.Hour}}, map[string]int{"failing": 1})
		kit.AwaitFinished()
		waiting, err := m.Query("%RETRY%"+kit.Group+"%t", []byte("k"), 0)
		require.NoError(t, err)
		require.Equal(t, []string{"failing"}, bodiesOf(waiting))
	})
}

func TestConsumeReturnsWhyItStopped(t *testing.T) {
	kit := queuetest.NewKit(t, openReal(t, queue.Options{}), "t", 1)
	kit.Send("k", "any")
	err := queue.Consume(t.Context(), kit.Queue, queue.Subscription{Group: kit.Group, Topic: "t"}, queue.Handling{
		Handle: func(ctx context.Context, _ queue.Message) error { return kit.DeleteTopic(ctx, "t") },
	})
	require.ErrorIs(t, err, queue.ErrNotFound)
}
