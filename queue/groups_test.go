package queue_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

// hereAndRemote runs a test with consumers in the broker's process, and with consumers behind HTTP.
func hereAndRemote(t *testing.T, queues int, run func(*testing.T, *machine, *queuetest.Kit)) {
	for _, where := range []string{"here", "remote"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, queue.Options{TransientPool: true})
			var q queue.Queue = m.Broker
			if where == "remote" {
				q = dial(t, m)
			}
			run(t, m, queuetest.NewKit(t, q, "t", queues))
		})
	}
}

func groupStatus(t *testing.T, m *machine, group string) queue.GroupStatus {
	groups, err := m.Groups(t.Context())
	require.NoError(t, err)
	for _, status := range groups {
		if status.Group == group {
			return status
		}
	}
	require.FailNow(t, "no such group", group)
	return queue.GroupStatus{}
}

func TestHandoverWaitsForTheOldOwner(t *testing.T) {
	hereAndRemote(t, 1, func(t *testing.T, m *machine, kit *queuetest.Kit) {
		old := kit.Listen(queue.Subscription{Name: "b", Lease: time.Hour})
		kit.Send("k", "first")
		held := old.Next()
		successor := kit.Listen(queue.Subscription{Name: "a"})
		kit.Send("k", "second")
		successor.Quiet()
		status := groupStatus(t, m, kit.Group)
		require.Equal(t, []string{"b"}, status.Idle)
		require.Equal(t, []int64{2, 1}, []int64{status.Backlog, int64(status.InFlight)})
		require.True(t, held.Held())
		held.Done()
		require.Equal(t, []string{"second"}, successor.Bodies(1))
	})
}

func TestHandoverFencesAnOwnerThatDoesNotLetGo(t *testing.T) {
	hereAndRemote(t, 1, func(t *testing.T, _ *machine, kit *queuetest.Kit) {
		old := kit.Listen(queue.Subscription{Name: "b", Lease: time.Second})
		kit.Send("k", "contested")
		stale := old.Next()
		again := kit.Listen(queue.Subscription{Name: "a"}).Next()
		require.False(t, stale.Held())
		require.Equal(t, []string{"contested"}, queuetest.Bodies(again))
		stale.Done()
		require.ErrorIs(t, old.Commit(t.Context()), queue.ErrLeaseLost)
		require.Zero(t, kit.Total().Finished)
		require.NoError(t, old.Commit(t.Context()), "the consumer goes on")
	})
}

func TestStrategySettingsReachTheBrokerAndGapsAreReported(t *testing.T) {
	hereAndRemote(t, 4, func(t *testing.T, m *machine, kit *queuetest.Kit) {
		kit.Listen(queue.Subscription{Name: "a", Allocation: queue.Allocation{Strategy: "config", Queues: []int{0, 2}}})
		kit.Listen(queue.Subscription{Name: "b", Allocation: queue.Allocation{Strategy: "config", Queues: []int{2, 9}}})
		status := groupStatus(t, m, kit.Group)
		require.Equal(t, []int{0, 2}, status.Consumers[0].Queues)
		require.Equal(t, []int{1, 3}, status.Unowned)
		require.Equal(t, []string{"b"}, status.Idle)

		for _, c := range []struct {
			queue.Subscription
			wanted error
		}{
			{queue.Subscription{Mode: "pop"}, queue.ErrConflict},
			{queue.Subscription{Filter: queue.Filter{Tags: "insert"}}, queue.ErrConflict},
			{queue.Subscription{Mode: "pull"}, queue.ErrInvalid},
			{queue.Subscription{Lease: time.Millisecond}, queue.ErrInvalid},
			{queue.Subscription{Allocation: queue.Allocation{Strategy: "nearby"}}, queue.ErrInvalid},
		} {
			c.Group, c.Topic, c.Listener = kit.Group, kit.Topic, queue.Delivery.Done
			_, err := kit.Subscribe(t.Context(), c.Subscription)
			require.ErrorIs(t, err, c.wanted)
		}
	})
}

func TestPopDelaysOnlyTheKeysThatAreHeld(t *testing.T) {
	hereAndRemote(t, 1, func(t *testing.T, m *machine, kit *queuetest.Kit) {
		in := kit.Listen(queue.Subscription{Mode: "pop"})
		kit.Send("slow", "slow 0")
		slow := in.Next()
		kit.Send("slow", "slow 1", "quick", "quick 0", "slow", "slow 2")
		require.Equal(t, []string{"quick 0"}, in.Bodies(1))
		require.NoError(t, in.Commit(t.Context()))
		require.Zero(t, kit.Total().Finished)
		require.EqualValues(t, 3, groupStatus(t, m, kit.Group).Backlog)
		in.Quiet()
		slow.Abandon()
		require.Equal(t, []string{"slow 0", "slow 1", "slow 2"}, in.Bodies(3))
		kit.AwaitFinished()
	})
}

func TestPopSharesOneQueueAmongConsumers(t *testing.T) {
	hereAndRemote(t, 1, func(t *testing.T, m *machine, kit *queuetest.Kit) {
		const total, oneConsumersLimit = 20_000, 16 << 10
		queuetest.NewKit(t, m.Broker, "t", 1).SendNumbers(0, total, total)
		kit.Listen(queue.Subscription{Mode: "pop"}).Hold(oneConsumersLimit)
		require.Equal(t, queuetest.Numbers(oneConsumersLimit, total), kit.Listen(queue.Subscription{Mode: "pop"}).Bodies(total-oneConsumersLimit))
	})
}

// A referee has consumers finish or abandon deliveries at random, and checks that no key is in two at once.
type referee struct {
	t      *testing.T
	mu     sync.Mutex
	random *rand.Rand
	holder map[string]queue.Delivery
	bodies []string
}

func (r *referee) listener(exclusive bool) func(queue.Delivery) {
	return func(d queue.Delivery) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !exclusive {
			r.bodies = append(r.bodies, queuetest.Bodies(d)...)
			time.AfterFunc(time.Duration(r.random.IntN(2000))*time.Microsecond, d.Done)
			return
		}
		for _, m := range d.Messages() {
			assert.True(r.t, r.holder[string(m.Key)] == nil || r.holder[string(m.Key)] == d, "%s is in two deliveries", m.Key)
			r.holder[string(m.Key)] = d
		}
		time.AfterFunc(time.Duration(r.random.IntN(2000))*time.Microsecond, func() { r.settle(d) })
	}
}

func (r *referee) settle(d queue.Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	finished := len(d.Messages())
	if r.random.IntN(20) == 0 {
		finished = r.random.IntN(finished)
	}
	for i, m := range d.Messages() {
		if delete(r.holder, string(m.Key)); i < finished {
			r.bodies = append(r.bodies, string(m.Body))
			d.Finish(i)
		}
	}
	d.Abandon()
}

func TestOrderPerKeyWhileConsumersJoinAndTheTopicGrows(t *testing.T) {
	for _, mode := range []string{"push", "pop"} {
		t.Run(mode, func(t *testing.T) {
			hereAndRemote(t, 1, func(t *testing.T, m *machine, kit *queuetest.Kit) {
				const total, keys = 12_000, 2000
				r := &referee{t: t, random: rand.New(rand.NewPCG(1, 2)), holder: map[string]queue.Delivery{}}
				for n := 0; n < total; n += 100 {
					if n%3000 == 0 {
						name := fmt.Sprint("c", 9-n/3000)
						kit.Listen(queue.Subscription{Name: name, Mode: mode, Listener: r.listener(mode == "pop")})
					}
					if n%4000 == 3900 {
						require.NoError(t, m.Grow(t.Context(), "t", 2+n/2000))
					}
					kit.SendNumbers(n, n+100, keys)
				}
				kit.AwaitFinished()
				r.mu.Lock()
				defer r.mu.Unlock()
				queuetest.RequireOrderPerKey(t, r.bodies, total, keys)
			})
		})
	}
}

func TestGrowthHoldsNewMessagesUntilTheOldAreFinished(t *testing.T) {
	m := newMachine(t, queue.Options{})
	kit := queuetest.NewKit(t, m.Broker, "t", 1)
	kit.SendNumbers(0, 100, 20)
	require.ErrorIs(t, m.Grow(t.Context(), "missing", 4), queue.ErrNotFound)
	require.NoError(t, dial(t, m).Grow(t.Context(), "t", 4))
	require.ErrorIs(t, m.Grow(t.Context(), "t", 3), queue.ErrInvalid)
	kit.SendNumbers(100, 200, 20)
	kit.Queue = m.kill()

	in := kit.Listen(queue.Subscription{})
	old := in.Next()
	require.Equal(t, queuetest.Numbers(0, 100), queuetest.Bodies(old))
	in.Quiet()
	old.Done()
	in.Hold(100)
	kit.Queue = m.kill()
	require.EqualValues(t, 100, kit.Total().Finished, "the old messages cannot come again after the new")

	var bodies []string
	for request := (queue.PullRequest{Topic: "t", Since: time.Unix(0, 0), Limit: 7}); len(bodies) < 200; {
		result, err := m.Pull(t.Context(), request)
		require.NoError(t, err)
		bodies, request.Cursor = append(bodies, bodiesOf(result.Messages)...), result.Cursor
	}
	queuetest.RequireOrderPerKey(t, bodies, 200, 20)
}

func TestResetToATime(t *testing.T) {
	hereAndRemote(t, 1, func(t *testing.T, m *machine, kit *queuetest.Kit) {
		in := kit.Listen(queue.Subscription{})
		kit.Send("k", "early")
		between := time.Now()
		kit.Send("k", "late")
		in.Bodies(2)
		kit.Send("k", "held")
		held := in.Next()
		offsets, err := dial(t, m).Reset(t.Context(), kit.Group, "t", between)
		require.NoError(t, err)
		require.Equal(t, []int64{1}, offsets)
		require.Equal(t, []string{"late", "held"}, in.Bodies(2))
		queuetest.Eventually(t, "the old delivery is taken back", func() bool { return !held.Held() })
	})
}

func TestRateLimit(t *testing.T) {
	hereAndRemote(t, 2, func(t *testing.T, _ *machine, kit *queuetest.Kit) {
		kit.SendNumbers(0, 300, 10)
		start := time.Now()
		kit.Listen(queue.Subscription{Rate: 400}).Bodies(300)
		require.Greater(t, time.Since(start), 450*time.Millisecond, "102 at once, and the rest at 400 a second")
	})
}

func TestDeletingAGroupStopsItsConsumers(t *testing.T) {
	hereAndRemote(t, 1, func(t *testing.T, _ *machine, kit *queuetest.Kit) {
		in := kit.Listen(queue.Subscription{})
		require.NoError(t, kit.DeleteGroup(t.Context(), kit.Group))
		require.ErrorIs(t, queuetest.Await(t, in.Errors), queue.ErrNotFound)
		require.NoError(t, in.Stop())
	})
}

func TestOutsideGroupExpiresAndSaysSo(t *testing.T) {
	m := newMachine(t, queue.Options{GroupExpiry: time.Millisecond})
	kit := queuetest.NewKit(t, m.Broker, "t", 1)
	forgotten := queue.Subscription{Group: "forgotten", Topic: "t", Listener: queue.Delivery.Done}
	require.NoError(t, kit.Listen(forgotten).Stop())
	kit.Send("k", "unread")
	queuetest.Eventually(t, "it has expired", func() bool { return groupStatus(t, m, "forgotten").Expired })
	require.False(t, groupStatus(t, m, kit.Group).Expired)

	m.options.GroupExpiry = time.Hour
	kit.Queue = m.kill()
	_, err := dial(t, m).Subscribe(t.Context(), forgotten)
	require.ErrorIs(t, err, queue.ErrGroupExpired)
	_, err = m.Reset(t.Context(), "forgotten", "t", time.Time{})
	require.NoError(t, err)
	kit.Queue = m.kill()
	require.Equal(t, []string{"unread"}, kit.Listen(queue.Subscription{Group: "forgotten"}).Bodies(1))
}

func TestForgottenGroupCannotStopThePipeline(t *testing.T) {
	m := newMachine(t, queue.Options{MaxDisk: mebibyte})
	kit := queuetest.NewKit(t, m.Broker, "t", 2)
	require.NoError(t, kit.Listen(queue.Subscription{Group: "forgotten"}).Stop())
	kit.Listen(queue.Subscription{Listener: queue.Delivery.Done})
	done := flood(t, m.Broker, 400)
	queuetest.Eventually(t, "it is named", func() bool { return m.Log().Waiting == "cap" && m.Log().HeldBy == "forgotten" })
	require.NoError(t, queuetest.Await(t, done))
	kit.AwaitFinished()
	require.True(t, groupStatus(t, m, "forgotten").Expired)
	m.kill()
}
