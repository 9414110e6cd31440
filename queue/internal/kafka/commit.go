package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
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
	c, client := k.cluster, k.client.Load()
	if client == nil {
		return nil
	}
	// The generation is read before the partitions, so that it cannot vouch for one that was lost in between.
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = c.inKafka(k.Group)
	request.MemberID, request.Generation = client.GroupMetadata()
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
	if request.Generation < 0 { // Kafka would take this for an operator's commit
		return kerr.UnknownMemberID
	}
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
				return err
			}
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for p, counts := range sent {
		p.storedChanges, p.storedFinishes = counts[0], counts[1]
	}
	return nil
}

func (k *Consumer) leased() bool { return int64(time.Since(k.born)) < k.leaseUntil.Load() }

func (k *Consumer) renewLease(life context.Context) {
	for {
		pause := session / 5
		if !k.leased() {
			pause = heartbeatEvery
		}
		if sleep(life, pause) != nil {
			return
		}
		k.heartbeat(life)
	}
}

// heartbeat renews the lease from the moment of asking, before which Kafka's own session cannot have begun again.
// The client's heartbeats do not tell when that was.
func (k *Consumer) heartbeat(ctx context.Context) {
	client, asked := k.client.Load(), time.Since(k.born)
	if client == nil {
		return
	}
	request := kmsg.HeartbeatRequest{Group: k.cluster.inKafka(k.Group)}
	if request.MemberID, request.Generation = client.GroupMetadata(); request.Generation < 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, session/3)
	defer cancel()
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err == nil || errors.Is(err, kerr.RebalanceInProgress) {
		k.leaseUntil.Store(int64(asked + session*9/10))
		k.changed.Fire()
	}
}
