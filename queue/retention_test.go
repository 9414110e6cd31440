package queue_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

func directoryBytes(t *testing.T, dir string) (total int64) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}

// A flood appends so many batches of 100 small messages in the background.
func flood(t *testing.T, broker *queue.Broker, batches int) <-chan error {
	done := make(chan error, 1)
	go func() {
		var batch queue.Batch
		var err error
		route := &queue.Route{Topic: "t"}
		for n := 0; n < batches*100 && err == nil; n++ {
			if batch.Add(route, fmt.Append(nil, "key", n%10), fmt.Append(nil, n)); batch.Len() == 100 {
				err = broker.Append(t.Context(), &batch)
				batch.Reset()
			}
		}
		done <- err
	}()
	return done
}

func awaitWaiting(t *testing.T, broker *queue.Broker, reason string) {
	t.Helper()
	queuetest.Eventually(t, "appends wait for "+reason, func() bool { return broker.Log().Waiting == reason })
}

func park(t *testing.T, q queue.Queue, entries int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), queuetest.Patience)
	defer cancel()
	for n := range entries {
		var batch queue.Batch
		batch.Put(fmt.Sprint("parked/", n), make([]byte, 100))
		require.NoError(t, q.Append(ctx, &batch))
	}
}

func TestAtTheCapAppendsWaitAndNothingUnconsumedIsDeleted(t *testing.T) {
	options := queue.Options{Dir: t.TempDir(), MaxDisk: 2 * mebibyte, TransientPool: true}
	broker := openReal(t, options)
	kit := queuetest.NewKit(t, broker, "t", 4)
	done := flood(t, broker, 1000)
	queuetest.Eventually(t, "the group holds the log at its cap", func() bool {
		log := broker.Log()
		return log.Waiting == "cap" && log.HeldBy == kit.Group && log.Flushed == log.Wrote
	})
	park(t, broker, 300)
	require.LessOrEqual(t, directoryBytes(t, options.Dir), options.MaxDisk)

	var bodies []string
	for in := kit.Listen(queue.Subscription{}); len(bodies) < 100_000; {
		d := in.Next()
		bodies = append(bodies, queuetest.Bodies(d)...)
		d.Done()
		require.LessOrEqual(t, broker.Log().DiskBytes, options.MaxDisk)
	}
	require.NoError(t, queuetest.Await(t, done))
	queuetest.RequireOrderPerKey(t, bodies, 100_000, 10)
	require.NoError(t, broker.Close())
	require.Equal(t, directoryBytes(t, options.Dir), broker.Log().DiskBytes)
	parked, err := openReal(t, options).State(t.Context(), "parked/")
	require.NoError(t, err)
	require.Len(t, parked, 300, "state outlives retention")
}

func TestFullDiskWaitsAndLeavesRoomToAcknowledgeAndPark(t *testing.T) {
	m := newMachine(t, queue.Options{MaxDisk: 8 * mebibyte})
	m.disk.SetCapacity(2 * mebibyte)
	kit := queuetest.NewKit(t, m.Broker, "t", 1)
	done := flood(t, m.Broker, 600)
	awaitWaiting(t, m.Broker, "disk")
	park(t, m.Broker, 300)
	in := kit.Listen(queue.Subscription{})
	first := in.Next()
	for i := range first.Messages() { // enough to fill the journal, which must then be written anew
		first.Finish(len(first.Messages()) - 1 - i)
		require.NoError(t, in.Commit(t.Context()))
	}
	got := queuetest.Bodies(first)
	first.Done()
	require.Equal(t, queuetest.Numbers(0, 60_000), append(got, in.Bodies(60_000-len(got))...))
	require.NoError(t, queuetest.Await(t, done))
	require.NoError(t, m.Err())
}

func TestAppendGoesOnWhenAnotherProgramFreesTheDisk(t *testing.T) {
	m := newMachine(t, queue.Options{MaxDisk: 8 * mebibyte})
	m.disk.SetCapacity(mebibyte / 4)
	done := make(chan error)
	go func() { done <- m.EnsureTopic(t.Context(), "t", 1) }()
	require.NoError(t, queuetest.Await(t, done))
	appended := flood(t, m.Broker, 1)
	awaitWaiting(t, m.Broker, "disk")
	m.disk.SetCapacity(8 * mebibyte)
	require.NoError(t, queuetest.Await(t, appended))
}

func TestBatchesLargerThanTheCap(t *testing.T) {
	inEveryMode(t, func(t *testing.T, options queue.Options) {
		options.MaxDisk = mebibyte
		broker := openReal(t, options)
		kit := queuetest.NewKit(t, broker, "t", 2)
		in := kit.Listen(queue.Subscription{})
		for _, size := range []int{10, 3 * mebibyte, 3 * mebibyte, 10, 3 * mebibyte} {
			body := strings.Repeat("x", size)
			kit.Send("k", body)
			require.True(t, in.Bodies(1)[0] == body)
		}
		queuetest.Eventually(t, "the directory is under its cap again", func() bool { return broker.Log().DiskBytes <= mebibyte })
	})
}

func TestLargestBody(t *testing.T) {
	kit := queuetest.NewKit(t, openReal(t, queue.Options{TransientPool: true}), "t", 1)
	half := make([]byte, queue.MaxBodyBytes/2)
	var batch queue.Batch
	batch.Add(kit.Route, nil, half, half, []byte("!"))
	require.ErrorIs(t, kit.Append(t.Context(), &batch), queue.ErrTooLarge)
	batch.Reset()
	batch.Add(kit.Route, nil, half, half)
	require.NoError(t, kit.Append(t.Context(), &batch))
	require.Equal(t, queue.MaxBodyBytes, len(kit.Listen(queue.Subscription{}).Next().Messages()[0].Body))
}

func TestAgeDeletesOnlyWhatIsFinishedAndHeldMessagesStayReadable(t *testing.T) {
	options := queue.Options{Dir: t.TempDir(), Retention: 20 * time.Millisecond}
	broker := openReal(t, options)
	kit := queuetest.NewKit(t, broker, "t", 1)
	start, err := broker.Pull(t.Context(), queue.PullRequest{Topic: "t"})
	require.NoError(t, err)
	kit.Send("k", "old")
	held := kit.Listen(queue.Subscription{}).Next()
	queuetest.Eventually(t, "retention has met the group", func() bool { return broker.Log().HeldBy == kit.Group })
	time.Sleep(5 * options.Retention)
	require.NotEmpty(t, files(t, options, "*.log"))

	held.Finish(0)
	queuetest.Eventually(t, "the log is empty", func() bool { return len(files(t, options, "0*")) == 0 })
	pulled, err := broker.Pull(t.Context(), queue.PullRequest{Topic: "t", Cursor: start.Cursor})
	require.NoError(t, err)
	require.EqualValues(t, 1, pulled.Missed)
	require.NoError(t, broker.Close())
	require.True(t, bytes.Equal([]byte("old"), held.Messages()[0].Body))

	kit.Queue = openReal(t, options)
	kit.Send("k", "new")
	require.EqualValues(t, 1, kit.Listen(queue.Subscription{}).Next().Messages()[0].Offset)
}

func TestIdleTopicsCostNoGoroutineNoFileAndNoGrowth(t *testing.T) {
	options := queue.Options{Dir: t.TempDir(), MaxDisk: 256 * mebibyte}
	broker := openReal(t, options)
	goroutines := runtime.NumGoroutine()
	for n := range 2000 {
		kit := queuetest.NewKit(t, broker, fmt.Sprint("t", n), 8)
		for _, group := range []string{kit.Group, "second"} {
			_, err := broker.Subscribe(t.Context(), queue.Subscription{Group: group, Topic: kit.Topic, Listener: func(d queue.Delivery) { d.Done() }})
			require.NoError(t, err)
		}
		kit.Send("k", "one message")
	}
	queuetest.Eventually(t, "all is at rest", func() bool {
		return runtime.NumGoroutine() <= goroutines && broker.Log().Flushed == broker.Log().Wrote && len(files(t, options, "spare")) == 1
	})
	before := broker.Log()
	time.Sleep(500 * time.Millisecond)
	require.Equal(t, before.DiskBytes, directoryBytes(t, options.Dir))
	require.Equal(t, before.Wrote, broker.Log().Wrote)
	require.Less(t, len(files(t, options, "*")), 10)
}
