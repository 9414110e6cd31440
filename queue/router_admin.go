package queue

import (
	"cmp"
	"context"

	"tailrace/queue/internal/record"
)

// HiddenStages names the stages that the home queue does not show.
func (r *Router) HiddenStages() []string {
	if _, embedded := r.home.(*Broker); embedded {
		return nil
	}
	return []string{"commit", "dispatch"}
}

// SetPaused is Broker.Pause or Broker.Resume. It does not reach the topics in Kafka.
func (r *Router) SetPaused(stage string, paused bool) error {
	if broker, embedded := r.home.(*Broker); embedded {
		return broker.setPaused(stage, paused)
	}
	return record.Invalid("the stage %s belongs to the embedded broker; on Kafka, pause read or index", stage)
}

// Query is Broker.Query, in the broker that the topic is appended to, with the offsets that Offsets counts in.
// In Kafka it looks only at the last 20,000 offsets of the key's partition.
func (r *Router) Query(ctx context.Context, topic string, key []byte, limit int) (matches []Match, err error) {
	table := r.table.Load()
	at := table.placements[topic].Now
	switch q := r.broker(table, at.Cluster).(type) {
	case *Broker:
		matches, err = q.Query(topic, key, limit)
	case *Kafka:
		queue, found, failure := q.cluster.Query(ctx, topic, key, min(cmp.Or(max(limit, 0), 64), 1000))
		for _, message := range found {
			matches = append(matches, Match{message, queue})
		}
		err = failure
	default:
		err = record.Invalid("only the source looks up keys")
	}
	for i := range matches {
		if m := &matches[i]; m.Queue < len(at.Shift) {
			m.Offset += at.Shift[m.Queue]
		}
	}
	return matches, err
}
