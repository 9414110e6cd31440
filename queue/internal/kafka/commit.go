package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/queue/internal/group"
)

// commitEvery spaces the commits that nobody waits for. Other processes see progress no sooner.
const commitEvery = 25 * time.Millisecond

// Commit returns once no message that was finished before the call can be delivered again.
func (k *Consumer) Commit(ctx context.Context) error {
	if err := k.store(ctx); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.leaseLost {
		k.leaseLost = false
		return group.ErrLeaseLost
	}
	return nil
}

func (k *Consumer) commitInBackground(life context.Context) {
	for sleep(life, commitEvery) == nil {
		select {
		case <-life.Done():
		case <-k.dirty:
			if k.store(life) != nil {
				k.dirty.Ring()
			}
		}
	}
}

// store commits the partitions that have changed. A rebalance only delays it: they are then still ours, or dropped.
func (k *Consumer) store(ctx context.Context) error {
	return retry(ctx, func(ctx context.Context) error {
		select {
		case k.committing <- struct{}{}:
			defer func() { <-k.committing }()
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := k.storeOnce(ctx); err != nil {
			return fmt.Errorf("committing to the group %s: %w", k.cluster.inKafka(k.Group), err)
		}
		return nil
	})
}

func (k *Consumer) storeOnce(ctx context.Context) error {
	// The generation is read before the partitions, so that it cannot vouch for one that was lost in between.
	c, as := k.cluster, k.member.current()
	topic := kmsg.OffsetCommitRequestTopic{Topic: c.inKafka(k.Topic), TopicID: k.topicID}
	sent := map[*partition][2]int64{}
	k.mu.Lock()
	for _, p := range k.partitions {
		if p.changes != p.storedChanges {
			p.since = p.oldest()
			p.state, p.throttled, sent[p] = c.state.next.Load(), p.isThrottled(), [2]int64{p.changes, p.finishes}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: p.number, Offset: p.finished.Floor, LeaderEpoch: -1, Metadata: new(p.metadata()),
			})
		}
	}
	k.mu.Unlock()
	if len(sent) == 0 {
		return nil
	}
	if err := k.member.commit(ctx, as, topic); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for p, counts := range sent {
		p.storedChanges, p.storedFinishes = counts[0], counts[1]
	}
	return nil
}
