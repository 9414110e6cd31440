package recording

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

const kafkaFile = "kafka.json"

// savedKafka has topics and groups by the part of their names that follows queue.name.
type savedKafka struct {
	Topics map[string]savedTopic
	Groups map[string][]savedCommit
}

type savedCommit struct {
	Topic     string
	Partition int32
	At        int64
	Metadata  string
}

type savedTopic struct {
	ID         []byte
	Partitions [][]savedRecord // with a record for each offset from 0
}

// A savedRecord is a message, or the marker that ends a transaction.
type savedRecord struct {
	Key, Value            []byte
	Headers               []kgo.RecordHeader
	Transactional, Marker bool
}

// commits reports whether a marker commits its transaction. Its key is two 16-bit numbers: a version and a type.
func (s savedRecord) commits() kgo.TransactionEndTry { return binary.BigEndian.Uint16(s.Key[2:]) == 1 }

// SaveKafka copies the topics and the committed offsets of the pipeline that has this queue.name.
func (r *Recording) SaveKafka(cluster *servers.KafkaCluster, name string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), harness.Patience)
	defer cancel()
	admin := cluster.Admin(r.t)
	saved := savedKafka{map[string]savedTopic{}, map[string][]savedCommit{}}
	topics, err := admin.ListTopics(ctx)
	require.NoError(r.t, err)
	for topic, detail := range topics {
		if suffix, ours := strings.CutPrefix(topic, name); ours {
			saved.Topics[suffix] = savedTopic{detail.ID[:], r.readTopic(ctx, cluster, topic)}
		}
	}
	groups, err := admin.ListGroups(ctx)
	require.NoError(r.t, err)
	for group := range groups {
		suffix, ours := strings.CutPrefix(group, name)
		if !ours {
			continue
		}
		committed, err := admin.FetchOffsets(ctx, group)
		require.NoError(r.t, err)
		for _, each := range committed.Sorted() {
			commit := savedCommit{strings.TrimPrefix(each.Topic, name), each.Partition, each.At, each.Metadata}
			saved.Groups[suffix] = append(saved.Groups[suffix], commit)
		}
	}
	r.writeJSON(kafkaFile, saved)
}

func (r *Recording) readTopic(ctx context.Context, cluster *servers.KafkaCluster, topic string) [][]savedRecord {
	r.t.Helper()
	ends, err := cluster.Admin(r.t).ListEndOffsets(ctx, topic)
	require.NoError(r.t, err)
	require.NoError(r.t, ends.Error())
	var left int64
	ends.Each(func(end kadm.ListedOffset) { left += end.Offset })
	client := r.connect(cluster, kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	defer client.Close()
	partitions := make([][]savedRecord, len(ends[topic]))
	for left > 0 {
		fetches := client.PollFetches(ctx)
		require.NoError(r.t, fetches.Err())
		for each := range fetches.RecordsAll() {
			record := savedRecord{each.Key, each.Value, each.Headers, each.Attrs.IsTransactional(), each.Attrs.IsControl()}
			partitions[each.Partition] = append(partitions[each.Partition], record)
			left--
		}
	}
	return partitions
}

func (r *Recording) connect(cluster *servers.KafkaCluster, options ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.Brokers...))...)
	require.NoError(r.t, err)
	return client
}

// RestoreKafka creates the saved topics and groups under a new queue.name, which it returns.
//
// Each record gets its saved offset, since the state and the commits refer to offsets. The state also holds each
// topic's id, which Kafka chooses, so those ids are replaced. Nothing else in a record is.
func (r *Recording) RestoreKafka(cluster *servers.KafkaCluster) (name string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), harness.Patience)
	defer cancel()
	var saved savedKafka
	r.readJSON(kafkaFile, &saved)
	name, admin := servers.UniqueName("restored"), cluster.Admin(r.t)
	var savedAndNewIDs []string
	for suffix, topic := range saved.Topics {
		policy := "delete"
		if suffix == "-state" {
			policy = "compact"
		}
		created, err := admin.CreateTopic(ctx, int32(len(topic.Partitions)), 1, map[string]*string{"cleanup.policy": &policy}, name+suffix)
		require.NoError(r.t, err)
		savedAndNewIDs = append(savedAndNewIDs, base64.StdEncoding.EncodeToString(topic.ID), base64.StdEncoding.EncodeToString(created.ID[:]))
	}
	options := []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(100 * time.Millisecond)}
	p := replayer{
		Recording: r, admin: admin, ids: strings.NewReplacer(savedAndNewIDs...),
		plain: r.connect(cluster, options...), transactional: r.connect(cluster, append(options, kgo.TransactionalID(name))...),
	}
	defer p.plain.Close()
	defer p.transactional.Close()
	for suffix, topic := range saved.Topics {
		for partition, records := range topic.Partitions {
			p.replay(ctx, name+suffix, int32(partition), records)
		}
	}
	for suffix, offsets := range saved.Groups {
		var commit kadm.Offsets
		for _, each := range offsets {
			commit.Add(kadm.Offset{Topic: name + each.Topic, Partition: each.Partition, At: each.At, LeaderEpoch: -1, Metadata: each.Metadata})
		}
		r.retry(ctx, func() error { return admin.CommitAllOffsets(ctx, name+suffix, commit) })
	}
	return name
}

// A replayer writes saved records again, with the transactions that they were in.
type replayer struct {
	*Recording
	admin                *kadm.Client
	plain, transactional *kgo.Client
	ids                  *strings.Replacer
}

func (p replayer) replay(ctx context.Context, topic string, partition int32, records []savedRecord) {
	p.t.Helper()
	inTransaction := false
	for offset, saved := range records {
		client := p.plain
		switch {
		case saved.Marker:
			require.NoError(p.t, p.transactional.EndTransaction(ctx, saved.commits()))
			inTransaction = false
			p.awaitMarker(ctx, topic, partition, int64(offset))
			continue
		case saved.Transactional && !inTransaction:
			require.NoError(p.t, p.transactional.BeginTransaction())
			client, inTransaction = p.transactional, true
		case saved.Transactional:
			client = p.transactional
		}
		record := &kgo.Record{Topic: topic, Partition: partition, Key: saved.Key, Headers: saved.Headers}
		if saved.Value != nil { // a record without a value deletes its key
			record.Value = []byte(p.ids.Replace(string(saved.Value)))
		}
		require.NoError(p.t, client.ProduceSync(ctx, record).FirstErr())
		require.EqualValues(p.t, offset, record.Offset, "the offset in %s", topic)
	}
}

// awaitMarker is needed because Kafka writes a transaction's marker after it has answered the commit.
func (p replayer) awaitMarker(ctx context.Context, topic string, partition int32, offset int64) {
	p.t.Helper()
	p.retry(ctx, func() error {
		ends, err := p.admin.ListEndOffsets(ctx, topic)
		if err == nil && ends[topic][partition].Offset <= offset {
			return fmt.Errorf("%s has no marker at offset %d", topic, offset)
		}
		return err
	})
}

func (r *Recording) retry(ctx context.Context, attempt func() error) {
	r.t.Helper()
	err := attempt()
	for err != nil && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
		err = attempt()
	}
	require.NoError(r.t, err)
}
