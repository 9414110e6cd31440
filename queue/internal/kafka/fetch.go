package kafka

import (
	"bytes"
	"errors"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// These limit a fetch's compressed records. Kafka exceeds them only to send a first batch whole.
const (
	fetchBytes          = 2 << 20
	fetchPartitionBytes = 1 << 20
)

// errTruncated means that a new leader lacks records that the last one had served.
var errTruncated = errors.New("Kafka has lost records that were read already") //nolint:staticcheck // it starts with a name

var decompressor = kgo.DefaultDecompressor()

// A fetch is one request for records. It can name each partition only once.
type fetch struct {
	parts       []*fetchPart
	byPartition map[topicPartition]*fetchPart
	incomplete  bool // a cursor needs another offset than its partition is fetched from
}

// A fetchPart is what a fetch asks of one partition, for cursors that are at its offset or beyond.
type fetchPart struct {
	topicPartition
	offset                 int64
	lastEpoch, leaderEpoch int32
	cursors                []*cursor
}

// add reports whether the partition is fetched from the cursor's own offset. The first cursor decides.
func (f *fetch) add(c *cursor) (exact bool) {
	part := f.byPartition[c.topicPartition]
	if part == nil {
		if f.byPartition == nil {
			f.byPartition = map[topicPartition]*fetchPart{}
		}
		part = &fetchPart{topicPartition: c.topicPartition, offset: c.offset, lastEpoch: c.lastEpoch, leaderEpoch: c.leaderEpoch}
		f.parts, f.byPartition[c.topicPartition] = append(f.parts, part), part
	}
	if c.offset >= part.offset {
		part.cursors = append(part.cursors, c)
	}
	f.incomplete = f.incomplete || c.offset != part.offset
	return c.offset == part.offset
}

// request keeps the order of the parts within each topic, since Kafka fills its answer from the front.
func (f *fetch) request(wait time.Duration) *kmsg.FetchRequest {
	const readCommitted, noSession = 1, -1
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(wait.Milliseconds()), 1, fetchBytes
	request.IsolationLevel, request.SessionEpoch = readCommitted, noSession
	places := map[topicPartition]int{}
	for _, part := range f.parts {
		topic := topicPartition{topic: part.topic, id: part.id}
		at, listed := places[topic]
		if !listed {
			at, places[topic] = len(request.Topics), len(request.Topics)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: part.topic, TopicID: part.id})
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = part.number, part.offset, fetchPartitionBytes
		asked.CurrentLeaderEpoch, asked.LastFetchedEpoch = part.leaderEpoch, part.lastEpoch
		request.Topics[at].Partitions = append(request.Topics[at].Partitions, asked)
	}
	return request
}

// answers pairs each part with its answer. Newer brokers give only a topic's id, and older ones only its name.
func (f *fetch) answers(response *kmsg.FetchResponse) iter.Seq2[*fetchPart, *kmsg.FetchResponseTopicPartition] {
	names, ids := map[[16]byte]string{}, map[string][16]byte{}
	for _, part := range f.parts {
		names[part.id], ids[part.topic] = part.topic, part.id
	}
	return func(yield func(*fetchPart, *kmsg.FetchResponseTopicPartition) bool) {
		for _, topic := range response.Topics {
			key := topicPartition{topic: topic.Topic, id: ids[topic.Topic]}
			if topic.Topic == "" {
				key = topicPartition{topic: names[topic.TopicID], id: topic.TopicID}
			}
			for i := range topic.Partitions {
				key.number = topic.Partitions[i].Partition
				if part := f.byPartition[key]; part != nil && !yield(part, &topic.Partitions[i]) {
					return
				}
			}
		}
	}
}

// An outcome is what a fetch has brought for one partition. It can have both records and an error.
type outcome struct {
	records   []*kgo.Record // with the markers, and without what was aborted
	next, end int64         // the offset after them, and the one up to which transactions have ended
	lastEpoch int32
	err       error
}

// isFinal reports whether fetching from the same offset again cannot help.
func (o outcome) isFinal() bool {
	return o.err != nil && (errors.Is(o.err, errTruncated) || errors.Is(o.err, kerr.OffsetOutOfRange) || IsRefusal(o.err))
}

func (p *fetchPart) read(answer *kmsg.FetchResponseTopicPartition) outcome {
	if answer.ErrorCode == 0 && answer.DivergingEpoch.EndOffset >= 0 {
		return outcome{err: errTruncated}
	}
	// Without the copy, one record that a slow consumer holds could keep the whole response in memory.
	answer.RecordBatches = bytes.Clone(answer.RecordBatches)
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		KeepControlRecords: true, IsolationLevel: kgo.ReadCommitted(), Offset: p.offset, Topic: p.topic, Partition: p.number,
	}, answer, decompressor, nil)
	result := outcome{records: fetched.Records, next: next, end: fetched.LastStableOffset, lastEpoch: -1, err: fetched.Err}
	if n := len(result.records); n > 0 && result.records[n-1].Offset+1 == next {
		result.lastEpoch = result.records[n-1].LeaderEpoch
	}
	return result
}
