package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/queue/internal/filter"
	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// maxHeldBytes is where a consumer stops fetching until some of its messages are released.
const maxHeldBytes = 16 << 20

// A Subscription is described where package queue exports it.
type Subscription struct {
	Lane
	Name     string
	Rate     int
	Filter   *filter.Filter
	Listener func(*Delivery)
	OnError  func(error)
}

// A Consumer is a member of a Kafka consumer group.
type Consumer struct {
	Subscription
	cluster *Cluster
	group   groupEntry
	topicID [16]byte
	born    time.Time
	stop    *notify.Fault // ends the deliveries
	end     context.CancelFunc
	ended   chan struct{}

	client     atomic.Pointer[kgo.Client]
	leaseUntil atomic.Int64 // since born, so on the monotonic clock
	committing chan struct{}
	dirty      notify.Bell
	changed    notify.Signal

	listening  sync.Mutex // held during a call of the listener
	mu         sync.Mutex
	partitions map[int32]*partition
	heldBytes  int
	leaseLost  bool // since the last Commit
}

// Subscribe joins a group that EnsureGroup has made.
func (c *Cluster) Subscribe(ctx context.Context, s Subscription) (*Consumer, error) {
	if err := c.load(ctx); err != nil {
		return nil, err
	}
	group, err := c.groupOf(s.Lane)
	if err != nil { // another process may have made it just now
		if err := c.CatchUp(ctx); err != nil {
			return nil, err
		}
		if group, err = c.groupOf(s.Lane); err != nil {
			return nil, err
		}
	}
	k := &Consumer{
		Subscription: s, cluster: c, group: group, born: time.Now(), stop: notify.NewFault(), ended: make(chan struct{}),
		committing: make(chan struct{}, 1), dirty: notify.NewBell(), partitions: map[int32]*partition{},
	}
	var topic topicEntry
	c.state.get(topicPrefix+s.Topic, &topic)
	copy(k.topicID[:], topic.ID)
	life, end := context.WithCancel(c.life)
	k.end = end
	c.lanes.setLocal(k, true)
	go k.run(life)
	return k, nil
}

// run owns the consumer's goroutines. Close and Crash wait for it.
func (k *Consumer) run(life context.Context) {
	defer close(k.ended)
	defer k.cluster.lanes.setLocal(k, false)
	var helpers sync.WaitGroup
	for _, helper := range []func(context.Context){k.deliver, k.renewLease, k.commitInBackground, k.watchGroup} {
		helpers.Go(func() { helper(life) })
	}
	for life.Err() == nil {
		if err := k.consume(life); IsRefusal(err) || errors.Is(err, record.ErrNewerFormat) {
			k.fail(life, err)
		} else if life.Err() == nil {
			k.cluster.options.Logger.Debug("joining the group again", zap.String("group", k.Group), zap.Error(err))
		}
		_ = sleep(life, 100*time.Millisecond)
	}
	_ = k.stop.Set(store.ErrClosed)
	helpers.Wait()
	if err := k.stop.Err(); !errors.Is(err, store.ErrClosed) {
		k.OnError(err)
	}
}

func (k *Consumer) fail(life context.Context, err error) {
	if !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrClosed) {
		k.cluster.options.Logger.Error("a consumer has stopped", zap.String("group", k.cluster.inKafka(k.Group)), zap.Error(err))
	}
	_ = k.stop.Set(err)
	k.drop(nil)
	k.leave(life)
}

func (k *Consumer) leave(ctx context.Context) {
	if client := k.client.Load(); client != nil {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = client.LeaveGroupContext(ctx) // otherwise the session runs out
	}
	k.end()
}

func (k *Consumer) watchGroup(life context.Context) {
	for c := k.cluster; life.Err() == nil; {
		_, changed := c.state.values.Version(k.key())
		if group, err := c.groupOf(k.Lane); err != nil || group.Birth != k.group.Birth {
			k.fail(life, fmt.Errorf("group %q on topic %q has been deleted: %w", k.Group, k.Topic, store.ErrNotFound))
		}
		select {
		case <-changed:
		case <-life.Done():
		case <-c.Fault.Done():
			k.fail(life, c.Fault.Err())
		}
	}
}

// consume is one client's time in the group. It ends when the partitions have to be placed anew.
func (k *Consumer) consume(life context.Context) error {
	c := k.cluster
	topic := c.inKafka(k.Topic)
	client, err := c.join(life, life, c.inKafka(k.Group), topic, k.Name,
		// Without the block, records polled before a partition was lost could be taken for those after it came back.
		kgo.BlockRebalanceOnPoll(), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.AdjustFetchOffsetsFn(k.take),
		kgo.OnPartitionsRevoked(func(ctx context.Context, _ *kgo.Client, revoked map[string][]int32) { k.handOver(ctx, revoked[topic]) }),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { k.drop(nil) }))
	if err != nil {
		return err
	}
	k.client.Store(client)
	defer k.drop(nil)
	defer client.CloseAllowingRebalance()
	for {
		err := k.changed.Until(life, c.Fault, func() bool {
			k.mu.Lock()
			defer k.mu.Unlock()
			return k.heldBytes < maxHeldBytes
		})
		if err != nil {
			return err
		}
		err = k.ingest(life, client.PollFetches(life))
		if client.AllowRebalance(); err != nil {
			return err
		}
	}
}

func (k *Consumer) ingest(life context.Context, fetches kgo.Fetches) (err error) {
	var transaction int64
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		transaction = max(transaction, lastTransaction(fetched.Records))
		_, lost := errors.AsType[*kgo.ErrDataLoss](fetched.Err)
		if lost {
			err = k.noteLoss(life, k.oldest(fetched.Partition))
		}
		if lost || IsRefusal(fetched.Err) || errors.Is(fetched.Err, kerr.OffsetOutOfRange) || errors.Is(fetched.Err, record.ErrNewerFormat) {
			err = errors.Join(err, fetched.Err)
		}
	})
	if err != nil || life.Err() != nil {
		return errors.Join(err, life.Err())
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if p := k.partitions[fetched.Partition]; p != nil && err == nil && len(fetched.Records) > 0 {
			p.transaction = max(p.transaction, transaction)
			err = p.ingest(fetched.Records)
		}
	})
	k.changed.Fire()
	return err
}

// take loads the progress in partitions that the group has given to this consumer, and says where to fetch from.
func (k *Consumer) take(ctx context.Context, assigned map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	c, queues := k.cluster, len(k.group.Start)
	topic := c.inKafka(k.Topic)
	if len(assigned[topic]) == 0 {
		return assigned, nil
	}
	var stored []progress
	err := retry(ctx, func(ctx context.Context) (err error) {
		stored, err = c.progressIn(ctx, c.fetchCommits(ctx, c.inKafka(k.Group)), k.Lane, k.group)
		return err
	})
	if err != nil {
		return nil, err
	}
	oldest, err := c.listOffsets(ctx, c.admin.ListStartOffsets, topic, queues)
	if err != nil {
		return nil, err
	}
	ends, err := c.listOffsets(ctx, c.admin.ListEndOffsets, topic, queues)
	if err != nil {
		return nil, err
	}
	taken, lostSince := map[int32]*partition{}, []int64(nil)
	for number := range assigned[topic] {
		if int(number) >= queues {
			delete(assigned[topic], number)
			continue
		}
		p := &partition{consumer: k, number: number, progress: stored[number], decoder: decoder{topic: k.Topic}}
		if floor := p.finished.Floor; floor < oldest[number] || floor > ends[number] || p.moved {
			lostSince, p.progress, p.changes = append(lostSince, p.since), progress{birth: k.group.Birth, since: p.since}, 1
			p.finished.Floor = min(max(floor, oldest[number]), ends[number])
		}
		p.fetched, p.pulled, p.throttled = p.finished.Floor, p.finished.Floor, false
		taken[number], assigned[topic][number] = p, kgo.NewOffset().At(p.fetched).WithEpoch(-1)
	}
	if lostSince != nil {
		if err := k.noteLoss(ctx, slices.Min(lostSince)); err != nil {
			return nil, err
		}
	}
	k.heartbeat(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	for number, p := range taken {
		if old := k.partitions[number]; old != nil {
			old.drop()
		}
		k.partitions[number] = p
	}
	k.dirty.Ring()
	return assigned, nil
}

func (k *Consumer) oldest(number int32) int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	if p := k.partitions[number]; p != nil {
		return p.oldest()
	}
	return k.group.Since.UnixMilli()
}

// noteLoss comes before any commit that passes the lost messages, which would remove the evidence.
func (k *Consumer) noteLoss(ctx context.Context, since int64) error {
	c := k.cluster
	c.options.Logger.Warn("Kafka has removed messages that were not consumed yet, or an operator has moved the group; a copy will make up for them",
		zap.String("topic", c.inKafka(k.Topic)), zap.String("group", c.inKafka(k.Group)))
	return c.Appender.MarkOvertaken(ctx, k.Topic, time.UnixMilli(since))
}

// handOver gives the listener a short time to finish what it has of some partitions, and stores their progress.
func (k *Consumer) handOver(ctx context.Context, numbers []int32) {
	if len(numbers) == 0 {
		return
	}
	finishing, cancel := context.WithTimeout(ctx, session/4)
	defer cancel()
	_ = k.changed.Until(finishing, k.stop, func() bool { // what stays unfinished goes to the next owner
		k.mu.Lock()
		defer k.mu.Unlock()
		idle := true
		for _, number := range numbers {
			if p := k.partitions[number]; p != nil {
				p.leaving, idle = true, idle && len(p.out) == 0
			}
		}
		return idle
	})
	storing, cancel := context.WithTimeout(ctx, session/4)
	defer cancel()
	_ = k.store(storing) // drop notes what is not stored
	k.drop(numbers)
}

// drop gives up some partitions, or with nil all.
func (k *Consumer) drop(numbers []int32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if numbers == nil {
		for number := range k.partitions {
			numbers = append(numbers, number)
		}
	}
	for _, number := range numbers {
		if p := k.partitions[number]; p != nil {
			p.drop()
			delete(k.partitions, number)
		}
	}
	k.changed.Fire()
}

// Close stores the progress and leaves the group.
func (k *Consumer) Close(ctx context.Context) error {
	_ = k.stop.Set(store.ErrClosed)
	k.listening.Lock()
	k.listening.Unlock() //nolint:staticcheck // waits for a call of the listener
	err := k.store(ctx)
	k.drop(nil)
	k.leave(ctx)
	<-k.ended
	return err
}

// report fills in the queues that this consumer holds.
func (k *Consumer) report(birth string, queues []offsets.Counts) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for number, p := range k.partitions {
		if birth == k.group.Birth && k.leased() {
			queues[number] = offsets.Counts{Pulled: p.pulled, Finished: p.finished.Floor, Throttled: p.isThrottled(), Owner: k.Name}
		}
	}
}
