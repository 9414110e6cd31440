package queue_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

func TestPausedStagesShowInTheOffsets(t *testing.T) {
	for _, pool := range []bool{true, false} {
		for stage, wanted := range map[string]queue.Offsets{
			"commit":   {Appended: 2, Dispatched: 1, Pulled: 1, Finished: 1},
			"dispatch": {Appended: 2, Dispatched: 1, Pulled: 1, Finished: 1},
			"pull":     {Appended: 2, Dispatched: 2, Pulled: 1, Finished: 1},
		} {
			t.Run(fmt.Sprint(stage, " pool=", pool), func(t *testing.T) {
				broker := openReal(t, queue.Options{TransientPool: pool})
				kit := queuetest.NewKit(t, broker, "t", 1)
				in := kit.Listen(queue.Subscription{})
				kit.Send("k", "before")
				first := in.Next()
				require.NoError(t, broker.Pause(stage))
				kit.Send("k", "during")
				first.Done()
				require.NoError(t, in.Commit(t.Context()), "a commit waits for no stage")
				in.Quiet()
				queuetest.Eventually(t, "the stage shows", func() bool {
					log := broker.Log()
					return kit.Total() == wanted && (log.Committed < log.Wrote) == (stage == "commit")
				})
				require.NoError(t, broker.Resume(stage))
				require.Equal(t, []string{"during"}, in.Bodies(1))
			})
		}
	}
}

func TestPausedCommitFillsTheBuffersAndCloseStillFinishes(t *testing.T) {
	for _, pool := range []bool{true, false} {
		options := queue.Options{Dir: t.TempDir(), TransientPool: pool}
		broker := openReal(t, options)
		kit := queuetest.NewKit(t, broker, "t", 2)
		require.NoError(t, broker.Pause("commit"))
		done := flood(t, broker, 10_000)
		awaitWaiting(t, broker, "commit")
		accepted := kit.Total().Appended
		briefly, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		require.ErrorIs(t, broker.Commit(briefly), context.DeadlineExceeded)
		cancel()
		require.NoError(t, broker.Close())
		require.ErrorIs(t, queuetest.Await(t, done), queue.ErrClosed)
		kit.Queue = openReal(t, options)
		require.Equal(t, accepted, kit.Total().Dispatched)
	}
}

func TestWritersWaitForDispatch(t *testing.T) {
	broker := openReal(t, queue.Options{MaxDisk: 1024 * mebibyte})
	require.NoError(t, broker.EnsureTopic(t.Context(), "t", 1))
	require.NoError(t, broker.Pause("dispatch"))
	var batch queue.Batch
	batch.Add(&queue.Route{Topic: "t"}, nil, make([]byte, 8*mebibyte))
	for range 32 {
		require.NoError(t, broker.Append(t.Context(), &batch))
	}
	done := flood(t, broker, 1)
	awaitWaiting(t, broker, "dispatch")
	park(t, broker, 1)
	require.NoError(t, broker.Resume("dispatch"))
	require.NoError(t, queuetest.Await(t, done))
}

func TestSynchronousAppendsAreFlushedAndTimed(t *testing.T) {
	var timed atomic.Int32
	broker := openReal(t, queue.Options{SyncFlush: true, TransientPool: true})
	router := queue.NewRouter(broker, queue.RouterOptions{Source: true, OnAppend: func(time.Duration) { timed.Add(1) }})
	kit := queuetest.NewKit(t, broker, "t", 2)
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 5 {
				before := broker.Log().Wrote
				assert.NoError(t, router.Append(t.Context(), numberedBatch(0, 1)))
				assert.Greater(t, broker.Log().Flushed, before)
			}
		})
	}
	writers.Wait()
	require.EqualValues(t, 40, timed.Load())
	require.Len(t, kit.Listen(queue.Subscription{}).Bodies(40*perBatch), 40*perBatch)
}

func TestQueryFindsAKeyNewestFirstInEveryPlace(t *testing.T) {
	broker := openReal(t, queue.Options{MaxDisk: 8 * mebibyte})
	kit := queuetest.NewKit(t, broker, "t", 4)
	queuetest.NewKit(t, broker, "other", 4).Send("\xffwanted", "in another topic")
	for n := range 4 {
		kit.Send("\xffwanted", fmt.Sprint("filed ", n))
		kit.SendNumbers(0, 6000, 500)
	}
	queuetest.Eventually(t, "all is dispatched", func() bool { return broker.Log().Dispatched == broker.Log().Wrote })
	require.NoError(t, broker.Pause("dispatch"))
	kit.Send("\xffwanted", "waiting 0", "\xffwanted", "waiting 1")

	matches, err := dial(t, broker.Handler()).Query(t.Context(), "t", []byte("\xffwanted"), 0)
	require.NoError(t, err)
	require.Equal(t, []string{"waiting 1", "waiting 0", "filed 3", "filed 2", "filed 1", "filed 0"}, bodiesOf(matches))
	topics, err := broker.Topics(t.Context())
	require.NoError(t, err)
	status := topics[1].Queues[matches[0].Queue]
	require.Equal(t, []int64{matches[0].Offset + 1, matches[1].Offset}, []int64{status.Appended, status.Dispatched})
	require.True(t, status.LastWrite.Equal(matches[0].StoredAt))
	matches, err = broker.Query("t", []byte("\xffwanted"), 3)
	require.NoError(t, err)
	require.Len(t, matches, 3)
}

func TestFlowControlByBytesAndBySpan(t *testing.T) {
	broker := openReal(t, queue.Options{MaxDisk: 256 * mebibyte})
	kit := queuetest.NewKit(t, broker, "bytes", 1)
	for range 20 {
		kit.Send("k", string(make([]byte, mebibyte)))
	}
	kit.Listen(queue.Subscription{})
	queuetest.Eventually(t, "bytes hold pulls back", func() bool { return kit.Total().Throttled })
	require.EqualValues(t, 16, kit.Total().Pulled)

	kit = queuetest.NewKit(t, broker, "t", 1)
	stuck := make(chan queue.Delivery, 1)
	kit.Listen(queue.Subscription{Listener: func(d queue.Delivery) {
		if d.Messages()[0].Offset == 0 {
			stuck <- d
		} else {
			d.Done()
		}
	}})
	require.NoError(t, queuetest.Await(t, flood(t, broker, 1400)))
	queuetest.Eventually(t, "the span holds pulls back", func() bool { return kit.Total().Throttled })
	require.EqualValues(t, 128<<10, kit.Total().Pulled)
	(<-stuck).Done()
	kit.AwaitFinished()
}

func TestStuckSubscriptionsShareOneCapAndStopNobody(t *testing.T) {
	broker := openReal(t, queue.Options{MaxDisk: 256 * mebibyte})
	kit := queuetest.NewKit(t, broker, "t", 8)
	kit.SendNumbers(0, 50_000, 1000)
	queuetest.Eventually(t, "all is dispatched", func() bool { return kit.Total().Dispatched == 50_000 })
	for n := range 45 {
		kit.Listen(queue.Subscription{Group: fmt.Sprint("stuck", n), FromOldest: true})
	}
	inFlight := func() (total int) {
		groups, err := broker.Groups(t.Context())
		require.NoError(t, err)
		for _, group := range groups {
			total += group.InFlight
		}
		return total
	}
	queuetest.Eventually(t, "the cap is reached", func() bool { return inFlight() >= 160<<10 })
	kit.Listen(queue.Subscription{Listener: func(d queue.Delivery) { d.Done() }})
	kit.AwaitFinished()
	require.Less(t, inFlight(), 190<<10)
}

func TestWarmBatchDoesNotAllocate(t *testing.T) {
	var batch queue.Batch
	routes := []*queue.Route{{Topic: "a", Properties: map[string]string{"p": "1"}}, {Topic: "b"}}
	key, body := []byte("key"), make([]byte, 600)
	require.True(t, batch.Empty())
	require.Zero(t, testing.AllocsPerRun(5, func() {
		batch.Reset()
		for n := range 1000 {
			batch.Add(routes[n%2], key, body[:100], body[100:])
		}
		batch.Put("position", key)
	}))
	require.Equal(t, 1000, batch.Len())
	require.Less(t, batch.Size(), 1000*645, "a route is stored once")
}
