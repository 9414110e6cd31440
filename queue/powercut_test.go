package queue_test

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/disk/simdisk"
	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

// The workload's messages are numbered from zero, and each batch stores how many there are.
const (
	perBatch = 6
	batches  = 36
)

// promises are what the broker had said when the power went.
type promises struct {
	acknowledged        int
	finished, committed map[int]bool
}

type powerCut struct {
	disk *simdisk.Disk
	promises
}

func numberedBatch(first, padding int) *queue.Batch {
	batch, route := new(queue.Batch), &queue.Route{Topic: "t"}
	for n := first; n < first+perBatch; n++ {
		batch.Add(route, []byte(strconv.Itoa(n)), fmt.Appendf(nil, "%0*d", padding, n))
	}
	batch.Put("count", []byte(strconv.Itoa(first+perBatch)))
	return batch
}

func numberOf(t testing.TB, m queue.Message) int {
	n, err := strconv.Atoi(string(m.Body))
	assert.NoError(t, err)
	assert.Equal(t, strconv.Itoa(n), string(m.Key))
	return n
}

// runWorkload writes more than the cap, so that segments are rolled, indexed, snapshotted and deleted.
func runWorkload(t *testing.T, options queue.Options, cuts chan<- powerCut) {
	defer close(cuts)
	var mu sync.Mutex
	now := promises{finished: map[int]bool{}, committed: map[int]bool{}}
	update := func(change func()) {
		mu.Lock()
		defer mu.Unlock()
		change()
	}
	disk := simdisk.New(7)
	defer disk.Free()
	disk.CutPowerAtEveryStep(func(after *simdisk.Disk) {
		update(func() {
			cuts <- powerCut{after, promises{now.acknowledged, maps.Clone(now.finished), maps.Clone(now.committed)}}
		})
	})
	ctx := t.Context()
	broker, err := queue.OpenOn(disk, options)
	if !assert.NoError(t, err) {
		return
	}
	defer func() { assert.NoError(t, broker.Close()) }()
	assert.NoError(t, broker.EnsureTopic(ctx, "t", 3))
	assert.NoError(t, broker.EnsureGroup(ctx, "g", "t"))
	assert.NoError(t, broker.EnsureGroup(ctx, "deleted", "t"))
	consumer, err := broker.Subscribe(ctx, queue.Subscription{Group: "g", Topic: "t", Listener: func(d queue.Delivery) {
		for _, m := range d.Messages() {
			update(func() { now.finished[numberOf(t, m)] = true })
		}
		d.Done()
	}})
	assert.NoError(t, err)
	for i := range batches {
		padding := 4000
		if i%12 == 11 {
			padding = 15_000 // more than a segment or a buffer
		}
		assert.NoError(t, broker.Append(ctx, numberedBatch(i*perBatch, padding)))
		update(func() { now.acknowledged += perBatch })
		if i == 9 {
			assert.NoError(t, broker.DeleteGroup(ctx, "deleted"))
		}
		if offsets, _ := broker.Offsets(ctx, "g", "t"); i%3 == 0 && allFinished(offsets) {
			var finished map[int]bool
			update(func() { finished = maps.Clone(now.finished) })
			assert.NoError(t, consumer.Commit(ctx))
			update(func() { now.committed = finished })
		}
	}
	topics, _ := broker.Topics(ctx)
	assert.Positive(t, topics[0].Queues[0].Oldest, "retention has run")
}

func allFinished(offsets []queue.Offsets) bool {
	for _, o := range offsets {
		if o.Finished != o.Appended {
			return false
		}
	}
	return true
}

func checkRecovery(t *testing.T, options queue.Options, cut powerCut) {
	defer cut.disk.Free()
	ctx, cancel := context.WithTimeout(t.Context(), queuetest.Patience)
	defer cancel()
	broker, err := queue.OpenOn(cut.disk, options)
	require.NoError(t, err)
	defer func() { require.NoError(t, broker.Close()) }()
	state, err := broker.State(ctx, "count")
	require.NoError(t, err)
	count, _ := strconv.Atoi(string(state["count"]))
	if options.SyncFlush {
		require.GreaterOrEqual(t, count, cut.acknowledged, "an acknowledged batch is lost")
	}
	kit := queuetest.NewKit(t, broker, "t", 3)
	kit.Group = "g"
	require.NoError(t, broker.EnsureGroup(ctx, "g", "t"))
	require.NoError(t, broker.DeleteGroup(ctx, "deleted"))
	require.EqualValues(t, count, kit.Total().Appended, "messages and state are cut at the same place")

	delivered := map[int]bool{}
	consumer, err := broker.Subscribe(ctx, queue.Subscription{Group: "g", Topic: "t", Listener: func(d queue.Delivery) {
		for _, m := range d.Messages() {
			delivered[numberOf(t, m)] = true
		}
		d.Done()
	}})
	require.NoError(t, err)
	require.NoError(t, broker.Append(ctx, numberedBatch(count, 10)))
	kit.AwaitFinished()
	require.NoError(t, consumer.Close(ctx))
	for n := range count + perBatch {
		require.True(t, delivered[n] || n < count && cut.finished[n], "message %d of %d is skipped", n, count)
		require.False(t, options.SyncFlush && cut.committed[n] && delivered[n], "message %d comes again after a commit", n)
	}
}

func TestPowerCutAtEveryStep(t *testing.T) {
	inEveryMode(t, func(t *testing.T, options queue.Options) {
		options.MaxDisk = mebibyte
		cuts := make(chan powerCut)
		go runWorkload(t, options, cuts)
		defer func() {
			for cut := range cuts {
				cut.disk.Free()
			}
		}()
		checked := 0
		for cut := range cuts {
			if checked++; checked%40 == 0 {
				cutDuringRecovery(t, options, cut)
			} else {
				checkRecovery(t, options, cut)
			}
		}
		require.Greater(t, checked, 100)
		t.Log(checked, "cuts")
	})
}

func cutDuringRecovery(t *testing.T, options queue.Options, first powerCut) {
	defer first.disk.Free()
	var disks []*simdisk.Disk
	first.disk.CutPowerAtEveryStep(func(after *simdisk.Disk) { disks = append(disks, after) })
	broker, err := queue.OpenOn(first.disk, options)
	require.NoError(t, err)
	first.disk.CutPowerAtEveryStep(nil)
	require.NoError(t, broker.Close())
	for _, disk := range disks {
		checkRecovery(t, options, powerCut{disk, first.promises})
	}
}

func TestShortenedLogIsANewEpoch(t *testing.T) {
	m := newMachine(t, queue.Options{})
	kit := queuetest.NewKit(t, m.Broker, "t", 1)
	kit.Send("k", "on disk")
	queuetest.Eventually(t, "it is flushed", func() bool { return m.Log().Flushed == m.Log().Wrote })
	beforeTheRest := m.disk.LoseUnsynced()
	kit.Send("k", "lost", "k", "lost too")
	in := kit.Listen(queue.Subscription{})
	in.Bodies(3)
	require.NoError(t, in.Commit(t.Context()))
	pulled, err := m.Pull(t.Context(), queue.PullRequest{Topic: "t", Since: time.Unix(0, 0)})
	require.NoError(t, err)
	require.Len(t, pulled.Messages, 3)

	// The offsets reached the disk, and the end of the log did not.
	copyFile(t, m.disk, beforeTheRest, "offsets")
	kit.Queue = m.boot(beforeTheRest)
	kit.Send("k", "reuses offset 1", "k", "reuses offset 2", "k", "new")
	kit.Queue = m.kill()
	wanted := []string{"reuses offset 1", "reuses offset 2", "new"}
	// The consumer may have appended what was lost because of the first message, so it gets that one again too.
	require.Equal(t, append([]string{"on disk"}, wanted...), kit.Listen(queue.Subscription{}).Bodies(4))
	pulled, err = m.Pull(t.Context(), queue.PullRequest{Topic: "t", Cursor: pulled.Cursor})
	require.NoError(t, err)
	require.Equal(t, wanted, bodiesOf(pulled.Messages))
}

func copyFile(t *testing.T, from, to *simdisk.Disk, name string) {
	sizes, _ := from.List()
	source, _ := from.Open(name)
	data, _ := source.Map(sizes[name], false)
	defer from.Unmap(data)
	target, _ := to.Open(name)
	_, err := target.WriteAt(data, 0)
	require.NoError(t, err)
}

func bodiesOf(matches []queue.Match) (bodies []string) {
	for _, m := range matches {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}
