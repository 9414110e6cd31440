package queuetest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/queue"
)

// A Subject is a queue under test.
type Subject struct {
	Queue queue.Queue
	// Kill ends the queue as the death of its process would, with no chance to store anything, and returns its successor.
	Kill func() queue.Queue
}

type test struct {
	*Kit
	*require.Assertions
	ctx     context.Context
	subject Subject
}

// Run runs the suite. Open gives each test a subject with an empty state, and closes it when that test ends.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for _, c := range []struct {
		name   string
		queues int
		run    func(test)
	}{
		{"MessagesArriveWhole", 1, messagesArriveWhole},
		{"OrderPerKey", 4, orderPerKey},
		{"GroupsAreIndependentAndStartAtTheEnd", 2, groupsStartAtTheEnd},
		{"State", 1, stateFollowsAppends},
		{"FindAndScanState", 1, findAndScanState},
		{"WatchState", 1, watchState},
		{"RefusedBatchStoresNothing", 1, refusedBatchStoresNothing},
		{"CommittedBatchesSurviveAKill", 2, committedBatchesSurviveAKill},
		{"FinishedBeyondAGapSurvivesAKill", 1, finishedBeyondAGapSurvivesAKill},
		{"AbandonedMessagesComeAgain", 1, abandonedMessagesComeAgain},
		{"CloseStoresProgressAndFences", 1, closeStoresProgressAndFences},
		{"NoLostWakeUp", 3, noLostWakeUp},
		{"FlowControl", 1, flowControl},
		{"TwoConsumersShareTheQueues", 4, twoConsumersShareTheQueues},
		{"DeletedTopicStartsEmpty", 2, deletedTopicStartsEmpty},
		{"Filters", 1, filters},
	} {
		t.Run(c.name, func(t *testing.T) {
			subject := open(t)
			name := fmt.Sprintf("topic%d", rand.Uint32())
			c.run(test{NewKit(t, subject.Queue, name, c.queues), require.New(t), t.Context(), subject})
		})
	}
}

func (t test) put(key, value string) {
	var batch queue.Batch
	batch.Put(key, []byte(value))
	t.NoError(t.Append(t.ctx, &batch))
}

func (t test) state(prefix string) map[string]string {
	entries, err := t.State(t.ctx, prefix)
	t.NoError(err)
	texts := map[string]string{}
	for key, value := range entries {
		texts[key] = string(value)
	}
	return texts
}

func messagesArriveWhole(t test) {
	route := &queue.Route{Topic: t.Topic, Tag: "insert", Properties: map[string]string{"a": "1", "é": "<\"\n>"}}
	large := bytes.Repeat([]byte{0xff, 0, 'x'}, 100_000)
	var batch queue.Batch
	batch.Add(route, []byte{0, 0xfe}, []byte("head "), nil, []byte("tail"))
	batch.Add(t.Route, nil)
	batch.Add(route, []byte("large"), large)
	before := time.Now()
	t.NoError(t.Append(t.ctx, &batch))
	batch.Reset()
	batch.Add(route, []byte("overwritten"), []byte("what the queue must not see"))

	var got []queue.Message
	for _, d := range t.Listen(queue.Subscription{}).Hold(3) {
		t.True(d.Held())
		got = append(got, d.Messages()...)
	}
	t.Equal(*route, *got[0].Route)
	t.Equal([]byte{0, 0xfe}, got[0].Key)
	t.Equal("head tail", string(got[0].Body))
	t.WithinDuration(before, got[0].StoredAt, Patience)
	t.Equal(*t.Route, *got[1].Route)
	t.Empty(string(got[1].Key) + string(got[1].Body))
	t.True(bytes.Equal(large, got[2].Body))
	t.True(got[0].Offset < got[1].Offset && got[1].Offset < got[2].Offset)
}

func orderPerKey(t test) {
	in := t.Listen(queue.Subscription{})
	for n := 0; n < 5000; n += 250 {
		t.SendNumbers(n, n+250, 37)
	}
	RequireOrderPerKey(t.T, in.Bodies(5000), 5000, 37)
	t.AwaitFinished()
	offsets, err := t.Offsets(t.ctx, t.Group, t.Topic)
	t.NoError(err)
	t.Len(offsets, 4)
	for _, o := range offsets {
		t.Positive(o.Appended, "the keys are spread over the queues")
	}
}

func groupsStartAtTheEnd(t test) {
	t.Send("k", "before")
	t.NoError(t.EnsureGroup(t.ctx, t.Group+"2", t.Topic))
	t.NoError(t.EnsureGroup(t.ctx, t.Group, t.Topic))
	t.NoError(t.EnsureTopic(t.ctx, t.Topic, 7))
	t.Send("k", "after")
	t.Equal([]string{"before", "after"}, t.Listen(queue.Subscription{}).Bodies(2))
	second := t.Listen(queue.Subscription{Group: t.Group + "2"})
	t.Equal([]string{"after"}, second.Bodies(1))

	t.NoError(second.Stop())
	t.Send("k", "dropped with the group")
	t.NoError(t.DeleteGroup(t.ctx, t.Group+"2"))
	t.NoError(t.DeleteGroup(t.ctx, "never made"))
	t.NoError(t.EnsureGroup(t.ctx, t.Group+"2", t.Topic))
	t.Send("k", "anew")
	t.Equal([]string{"anew"}, t.Listen(queue.Subscription{Group: t.Group + "2"}).Bodies(1))
}

func stateFollowsAppends(t test) {
	var batch queue.Batch
	for _, key := range []string{"a", "a/1", "a/2", "a/\xff\x00", "a0", "b/1"} {
		batch.Put(key, []byte("old "+key))
	}
	batch.Put("a/1", []byte("new"))
	batch.Delete("a/2")
	batch.Delete("never put")
	batch.Put("a/empty", nil)
	t.NoError(t.Append(t.ctx, &batch))
	t.Equal(map[string]string{"a/1": "new", "a/\xff\x00": "old a/\xff\x00", "a/empty": ""}, t.state("a/"))
	t.Len(t.state(""), 6)
	t.Empty(t.state("c"))
}

func findAndScanState(t test) {
	long := strings.Repeat("long", 300_000) // Kafka stores it in parts
	for key, value := range map[string]string{"a": "outside", "a/1": "one", "a/10": "ten", "a/\xff": long, "b/1": "other"} {
		t.put(key, value)
	}
	found, total, err := queue.FindState(t.ctx, t.Queue, "a/", []byte("1"), []byte("2"), []byte("\xff"))
	t.NoError(err)
	t.Equal(map[string][]byte{"1": []byte("one"), "\xff": []byte(long)}, found)
	t.Equal(3, total)

	var batch queue.Batch
	batch.Put("a/1", []byte("new"))
	batch.Delete("a/10")
	batch.Delete("a/never put")
	t.NoError(t.Append(t.ctx, &batch))
	_, total, err = queue.FindState(t.ctx, t.Queue, "a/")
	t.NoError(err)
	t.Equal(2, total)

	var visited []string
	t.NoError(queue.ScanState(t.ctx, t.Queue, "a/", true, func(name string, value []byte) error {
		visited = append(visited, name, string(value))
		t.put("a/2", "put during the scan")
		return nil
	}))
	t.Equal([]string{"1", "new", "\xff", long}, visited)
}

func watchState(t test) {
	first, err := t.WatchState(t.ctx, "parked/", 0)
	t.NoError(err)
	t.put("other", "x")
	briefly, cancel := context.WithTimeout(t.ctx, 100*time.Millisecond)
	defer cancel()
	_, err = t.WatchState(briefly, "parked/", first)
	t.ErrorIs(err, context.DeadlineExceeded)

	changed := make(chan error)
	go func() {
		_, err := t.WatchState(t.ctx, "parked/", first)
		changed <- err
	}()
	t.put("parked/1", "x")
	t.NoError(Await(t.T, changed))
}

func refusedBatchStoresNothing(t test) {
	for wanted, spoil := range map[error]func(*queue.Batch){
		queue.ErrNotFound: func(b *queue.Batch) { b.Add(&queue.Route{Topic: "no-such-topic"}, nil) },
		queue.ErrTooLarge: func(b *queue.Batch) { b.Add(t.Route, make([]byte, 1<<20+1)) },
		queue.ErrInvalid:  func(b *queue.Batch) { b.Add(nil, nil) },
	} {
		var batch queue.Batch
		batch.Add(t.Route, nil, []byte("refused"))
		batch.Put("refused", nil)
		spoil(&batch)
		t.ErrorIs(t.Append(t.ctx, &batch), wanted)
	}
	t.NoError(t.Append(t.ctx, new(queue.Batch)))
	t.Send("k", "accepted")
	t.Equal([]string{"accepted"}, t.Listen(queue.Subscription{}).Bodies(1))
	t.Empty(t.state(""))
}

func committedBatchesSurviveAKill(t test) {
	t.SendNumbers(0, 100, 5)
	t.put("position", "100")
	t.NoError(t.Commit(t.ctx))
	t.Queue = t.subject.Kill()
	t.Equal(map[string]string{"position": "100"}, t.state(""))
	t.SendNumbers(100, 200, 5)
	RequireOrderPerKey(t.T, t.Listen(queue.Subscription{}).Bodies(200), 200, 5)
}

func finishedBeyondAGapSurvivesAKill(t test) {
	t.SendNumbers(0, 6, 1)
	in := t.Listen(queue.Subscription{Lease: 3 * time.Second})
	for _, d := range in.Hold(6) {
		for i, body := range Bodies(d) {
			if body != "1" && body != "4" {
				d.Finish(i)
			}
		}
	}
	t.NoError(in.Commit(t.ctx))
	t.EqualValues(1, t.Total().Finished, "the offset stays at the first unfinished message")
	t.Queue = t.subject.Kill()
	t.Send("key0", "last")
	t.Equal([]string{"1", "4", "last"}, t.Listen(queue.Subscription{}).Bodies(3))
	t.AwaitFinished()
}

func abandonedMessagesComeAgain(t test) {
	t.SendNumbers(0, 3, 1)
	in := t.Listen(queue.Subscription{})
	for _, d := range in.Hold(3) {
		for i, body := range Bodies(d) {
			if body == "1" {
				d.Finish(i)
			}
		}
		d.Abandon()
	}
	t.Equal([]string{"0", "2"}, in.Bodies(2))
	t.AwaitFinished()
}

func closeStoresProgressAndFences(t test) {
	in := t.Listen(queue.Subscription{})
	t.Send("k", "finished")
	in.Bodies(1)
	t.Send("k", "kept")
	kept := in.Next()
	t.NoError(in.Close(t.ctx))
	t.False(kept.Held())
	t.Equal([]string{"kept"}, Bodies(kept))
	kept.Done()
	t.ErrorIs(in.Commit(t.ctx), queue.ErrLeaseLost)
	t.Send("k", "later")
	t.NoError(t.Commit(t.ctx))
	in.Quiet()
	t.Queue = t.subject.Kill()
	t.Equal([]string{"kept", "later"}, t.Listen(queue.Subscription{}).Bodies(2))
}

// noLostWakeUp sends each message just as the consumer finds its queues empty. Nothing later could rescue a lost one.
func noLostWakeUp(t test) {
	in := t.Listen(queue.Subscription{Lease: time.Hour})
	for n := range 1000 {
		t.SendNumbers(n, n+1, 7)
		t.Equal(Numbers(n, n+1), in.Bodies(1))
	}
}

func flowControl(t test) {
	const total = 60_000
	for n := 0; n < total; n += 5000 {
		t.SendNumbers(n, n+5000, 1)
	}
	in := t.Listen(queue.Subscription{})
	Eventually(t.T, "pulls are held back", func() bool { return t.Total().Throttled })
	pulled := t.Total().Pulled
	t.Less(pulled, int64(total))
	t.Greater(pulled, int64(14_000), "two bulks of 4 MiB of typical rows must fit")
	t.Equal(Numbers(0, total), in.Bodies(total))
	t.AwaitFinished()
	t.False(t.Total().Throttled)
}

func twoConsumersShareTheQueues(t test) {
	a, b := t.Listen(queue.Subscription{Name: "a"}), t.Listen(queue.Subscription{Name: "b"})
	Eventually(t.T, "each owns two queues", func() bool {
		offsets, err := t.Offsets(t.ctx, t.Group, t.Topic)
		t.NoError(err)
		owned := map[string]int{}
		for _, o := range offsets {
			owned[o.Owner]++
		}
		return owned["a"] == 2 && owned["b"] == 2
	})
	t.SendNumbers(0, 400, 40)
	a.Next() // and never finished
	t.NoError(a.Stop())
	RequireOrderPerKey(t.T, b.Bodies(400), 400, 40)
}

func deletedTopicStartsEmpty(t test) {
	t.Send("k", "old")
	t.NoError(t.DeleteTopic(t.ctx, t.Topic))
	t.NoError(t.DeleteTopic(t.ctx, t.Topic))
	_, err := t.Offsets(t.ctx, t.Group, t.Topic)
	t.ErrorIs(err, queue.ErrNotFound)
	NewKit(t.T, t.Queue, t.Topic, 3).Send("k", "new")
	t.NoError(t.Commit(t.ctx))
	t.Queue = t.subject.Kill()
	t.Equal([]string{"new"}, t.Listen(queue.Subscription{}).Bodies(1))
}

func filters(t test) {
	var batch queue.Batch
	add := func(body, tag string, properties map[string]string) {
		batch.Add(&queue.Route{Topic: t.Topic, Tag: tag, Properties: properties}, nil, []byte(body))
	}
	add("first", "insert", map[string]string{"MessageType": "orders.insert", "total": "12"})
	add("wrong tag", "delete", map[string]string{"MessageType": "orders.delete", "total": "12"})
	add("wrong type", "insert", map[string]string{"MessageType": "users.insert", "total": "12"})
	add("unknown total", "update", map[string]string{"MessageType": "orders.update"})
	for range 10_000 {
		batch.Add(t.Route, nil, []byte("a long run of others"))
	}
	add("last", "update", map[string]string{"MessageType": "orders.update", "total": "10.5"})
	add("too small", "update", map[string]string{"MessageType": "orders.update", "total": "9"})
	t.NoError(t.Append(t.ctx, &batch))
	filter := queue.Filter{Tags: "insert || update", SQL: "MessageType <> 'users.insert' AND NOT (total < 10)"}
	t.Equal([]string{"first", "last"}, t.Listen(queue.Subscription{Filter: filter}).Bodies(2))
	t.AwaitFinished()

	_, err := t.Subscribe(t.ctx, queue.Subscription{Group: "g", Topic: t.Topic, Filter: queue.Filter{SQL: "a ="}, Listener: func(queue.Delivery) {}})
	t.ErrorIs(err, queue.ErrInvalid)
}
