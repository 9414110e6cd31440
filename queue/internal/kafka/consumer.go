package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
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
	cluster  *Cluster
	group    groupEntry
	topicID  [16]byte
	member   *member
	lease    lease
	summoned chan summons
	stop     *notify.Fault // ends the deliveries
	end      context.CancelFunc
	ended    chan struct{}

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
	group, err := c.entries.of(s.Lane)
	if err != nil { // another process may have made it just now
		if err := c.CatchUp(ctx); err != nil {
			return nil, err
		}
		if group, err = c.entries.of(s.Lane); err != nil {
			return nil, err
		}
	}
	k := &Consumer{
		Subscription: s, cluster: c, group: group, lease: lease{born: time.Now()}, stop: notify.NewFault(), ended: make(chan struct{}),
		committing: make(chan struct{}, 1), dirty: notify.NewBell(), partitions: map[int32]*partition{}, summoned: make(chan summons, 1),
		member: &member{
			cluster: c, group: c.inKafka(s.Group), topic: c.inKafka(s.Topic), queues: len(group.Start), clientID: c.clientID(s.Name),
			number: int(c.subscribed.Add(1)), membership: membership{generation: -1},
		},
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
	k.cluster.consumers.Add(1)
	defer k.cluster.consumers.Add(-1)
	var helpers sync.WaitGroup
	for _, helper := range []func(context.Context){k.deliver, k.keepAlive, k.commitInBackground, k.watchGroup} {
		helpers.Go(func() { helper(life) })
	}
	k.cluster.evictPredecessor(life, k.member.group)
	for life.Err() == nil {
		if err := k.consume(life); IsRefusal(err) || errors.Is(err, record.ErrNewerFormat) {
			k.fail(err)
		} else if life.Err() == nil {
			k.cluster.options.Logger.Debug("joining the group again", zap.String("group", k.Group), zap.Error(err))
		}
		_ = sleep(life, 100*time.Millisecond)
	}
	_ = k.stop.Set(store.ErrClosed)
	helpers.Wait()
	leaving, cancel := context.WithTimeout(k.cluster.life, time.Second)
	defer cancel()
	_ = k.member.leave(leaving) // otherwise the session runs out
	if err := k.stop.Err(); !errors.Is(err, store.ErrClosed) {
		k.OnError(err)
	}
}

func (k *Consumer) fail(err error) {
	err = k.cluster.ExplainLogin(err)
	if !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrClosed) {
		k.cluster.options.Logger.Error("a consumer has stopped", zap.String("group", k.cluster.inKafka(k.Group)), zap.Error(err))
	}
	_ = k.stop.Set(err)
	k.drop(nil)
	k.end()
}

func (k *Consumer) watchGroup(life context.Context) {
	for c := k.cluster; life.Err() == nil; {
		_, changed := c.state.values.Version(k.key())
		if group, err := c.entries.of(k.Lane); err != nil || group.Birth != k.group.Birth {
			k.fail(fmt.Errorf("group %q on topic %q has been deleted: %w", k.Group, k.Topic, store.ErrNotFound))
		}
		select {
		case <-changed:
		case <-life.Done():
		case <-c.Fault.Done():
			k.fail(c.Fault.Err())
		}
	}
}

// consume follows the group's rebalances. It ends when the partitions are lost, or have to be placed anew.
func (k *Consumer) consume(life context.Context) error {
	defer k.drop(nil)
	var owned []int32
	for interrupted := make(chan error, 1); ; {
		assigned, err := k.member.join(life, owned)
		if err != nil {
			return err
		}
		revoked := without(owned, assigned)
		k.handOver(life, revoked)
		if err := k.take(life, without(assigned, owned), interrupted); err != nil {
			return err
		}
		// Another member gets a revoked partition only in the next rebalance, which this one has to start.
		if owned = assigned; len(revoked) > 0 {
			continue
		}
		if err := k.awaitRebalance(life, interrupted); err != nil {
			return err
		}
	}
}

func without(numbers, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(numbers), func(number int32) bool { return slices.Contains(others, number) })
}

// awaitRebalance returns nil if the consumer may keep its partitions while it joins again.
func (k *Consumer) awaitRebalance(life context.Context, interrupted <-chan error) error {
	for {
		select {
		case <-life.Done():
			return life.Err()
		case err := <-interrupted:
			if errors.Is(err, errTruncated) {
				return errors.Join(err, k.noteLoss(life, k.oldest()))
			}
			return err
		case s := <-k.summoned:
			switch {
			case s.membership != k.member.current(): // the last join has answered it
			case errors.Is(s.reason, kerr.RebalanceInProgress):
				return nil
			default:
				return s.reason
			}
		}
	}
}

// take loads the progress in partitions that the group has given to this consumer, and starts to fetch them.
func (k *Consumer) take(ctx context.Context, numbers []int32, interrupted chan<- error) error {
	c, queues := k.cluster, len(k.group.Start)
	topic := c.inKafka(k.Topic)
	if len(numbers) == 0 {
		return nil
	}
	var stored []progress
	err := retry(ctx, func(ctx context.Context) (err error) {
		stored, err = c.progressIn(ctx, c.groups.fetchCommits(ctx, c.inKafka(k.Group)), k.Lane, k.group)
		return err
	})
	if err != nil {
		return err
	}
	oldest, err := c.listOffsets(ctx, c.admin.ListStartOffsets, topic, queues)
	if err != nil {
		return err
	}
	ends, err := c.listOffsets(ctx, c.admin.ListEndOffsets, topic, queues)
	if err != nil {
		return err
	}
	taken, lostSince := map[int32]*partition{}, []int64(nil)
	for _, number := range numbers {
		if int(number) >= queues {
			continue
		}
		p := &partition{consumer: k, number: number, interrupted: interrupted, progress: stored[number], decoder: decoder{topic: k.Topic}}
		if floor := p.finished.Floor; floor < oldest[number] || floor > ends[number] || p.moved {
			lostSince, p.progress, p.changes = append(lostSince, p.since), progress{birth: k.group.Birth, since: p.since}, 1
			p.finished.Floor = min(max(floor, oldest[number]), ends[number])
		}
		p.fetched, p.pulled, p.throttled = p.finished.Floor, p.finished.Floor, false
		taken[number] = p
	}
	if lostSince != nil {
		if err := k.noteLoss(ctx, slices.Min(lostSince)); err != nil {
			return err
		}
	}
	k.heartbeat(ctx)
	for number, p := range taken {
		p.cursor = newCursor(topicPartition{topic, k.topicID, number}, p.fetched, p)
		k.mu.Lock()
		k.partitions[number] = p
		k.mu.Unlock()
		c.fetcher.add(p.cursor)
	}
	k.dirty.Ring()
	return nil
}

// oldest gives a time before which none of this consumer's unfinished messages was appended.
func (k *Consumer) oldest() int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	var times []int64
	for _, p := range k.partitions {
		times = append(times, p.oldest())
	}
	if times == nil {
		return k.group.Since.UnixMilli()
	}
	return slices.Min(times)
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
	k.cluster.fetcher.changed.Fire()
}

// Close stores the progress and leaves the group.
func (k *Consumer) Close(ctx context.Context) error {
	_ = k.stop.Set(store.ErrClosed)
	k.listening.Lock()
	k.listening.Unlock() //nolint:staticcheck // waits for a call of the listener
	err := k.store(ctx)
	k.drop(nil)
	k.end()
	<-k.ended
	return err
}

// report fills in the queues that this consumer holds.
func (k *Consumer) report(birth string, queues []offsets.Counts) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for number, p := range k.partitions {
		if birth == k.group.Birth && k.lease.valid() {
			queues[number] = offsets.Counts{Pulled: p.pulled, Finished: p.finished.Floor, Throttled: p.isThrottled(), Owner: k.Name}
		}
	}
}
