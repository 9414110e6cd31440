package kafka

import (
	"bytes"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/queue/internal/record"
)

const (
	// Kafka has no index by key, so a query reads this many offsets from the end of the key's partition.
	queryOffsets = 20_000
	queryBytes   = 32 << 20
)

// Query gives a key's queue, and up to limit of its recent messages, newest first.
func (c *Cluster) Query(ctx context.Context, topic string, key []byte, limit int) (queue int, found []record.Message, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	queues, err := c.queuesOf(topic)
	if err != nil {
		return 0, nil, err
	}
	// Kafka has no index of keys, and the topic does not say which hash its producer uses.
	queue, ofRun := int(record.KeyHash(key)%uint64(queues)), int(record.RunHash(key)%uint64(queues))
	found, err = c.queryQueue(ctx, topic, queues, queue, key, limit)
	if err == nil && len(found) == 0 && ofRun != queue {
		queue = ofRun
		found, err = c.queryQueue(ctx, topic, queues, queue, key, limit)
	}
	return queue, found, err
}

func (c *Cluster) queryQueue(ctx context.Context, topic string, queues, queue int, key []byte, limit int) (found []record.Message, err error) {
	oldest, err := c.listOffsets(ctx, c.admin.ListStartOffsets, c.inKafka(topic), queues)
	if err != nil {
		return nil, err
	}
	ends, err := c.listOffsets(ctx, c.admin.ListCommittedOffsets, c.inKafka(topic), queues)
	if err != nil {
		return nil, err
	}
	next := max(oldest[queue], ends[queue]-queryOffsets)
	client, err := c.options.connect(ctx, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.inKafka(topic): {int32(queue): kgo.NewOffset().At(next)}}))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for reader := (decoder{topic: topic}); next < ends[queue]; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for r := range fetches.RecordsAll() {
			message, whole, err := reader.decode(r)
			if next = r.Offset + 1; err != nil {
				return nil, err
			}
			if !whole || !bytes.Equal(message.Key, key) {
				continue
			}
			message.Key, message.Body = key, bytes.Clone(message.Body)
			for found = append(found, message); len(found) > limit || len(found) > 1 && sizeOf(found...) > queryBytes; {
				found = slices.Delete(found, 0, 1)
			}
		}
	}
	slices.Reverse(found)
	return found, nil
}
