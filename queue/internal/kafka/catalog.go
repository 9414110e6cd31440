package kafka

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

var validTopic = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// A topicEntry fixes the number of queues, so that partitions which are added in Kafka cannot move a key.
type topicEntry struct {
	Queues int    `json:"queues"`
	ID     []byte `json:"id"`
	// Created is set if this pipeline created the topic with that ID. It frees no other.
	Created bool `json:"created,omitempty"`
}

// A groupEntry outlives the group's offsets, which Kafka lets expire. Commits of another birth do not count.
type groupEntry struct {
	Birth string    `json:"birth"`
	Start []int64   `json:"start"`
	Since time.Time `json:"since"`
}

func newGroup(start []int64) groupEntry { return groupEntry{rand.Text()[:8], start, time.Now()} }

// A Lane is a group on a topic.
type Lane struct{ Group, Topic string }

// key has the topic last, where it holds no slash.
func (l Lane) key() string { return groupPrefix + l.Group + "/" + l.Topic }

func (c *Cluster) queuesOf(topic string) (int, error) {
	var entry topicEntry
	if !c.state.get(topicPrefix+topic, &entry) {
		return 0, fmt.Errorf("topic %q: %w", topic, store.ErrNotFound)
	}
	return entry.Queues, nil
}

// groupEntries keeps the groups' entries decoded, since Offsets needs one at every call.
type groupEntries struct {
	state *replica

	mu      sync.Mutex
	version uint64
	decoded map[Lane]groupEntry
}

func (g *groupEntries) of(lane Lane) (groupEntry, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if version, _ := g.state.values.Version(groupPrefix); version != g.version {
		g.version, g.decoded = version, map[Lane]groupEntry{}
	}
	if entry, found := g.decoded[lane]; found {
		return entry, nil
	}
	var entry groupEntry
	if !g.state.get(lane.key(), &entry) {
		return entry, fmt.Errorf("group %q on topic %q: %w", lane.Group, lane.Topic, store.ErrNotFound)
	}
	g.decoded[lane] = entry
	return entry, nil
}

// Lanes lists the groups, in order.
func (c *Cluster) Lanes() (lanes []Lane) {
	for key := range c.state.view().Under(groupPrefix) {
		if at := strings.LastIndexByte(key, '/'); at >= len(groupPrefix) {
			lanes = append(lanes, Lane{key[len(groupPrefix):at], key[at+1:]})
		}
	}
	return lanes
}

// Topics lists the topics, in order.
func (c *Cluster) Topics() (topics []string) {
	for key := range c.state.view().Under(topicPrefix) {
		topics = append(topics, key[len(topicPrefix):])
	}
	return topics
}

// Span gives the oldest and the next offset of each of a topic's queues.
func (a *Appender) Span(ctx context.Context, topic string) (oldest, next []int64, err error) {
	c := a.cluster
	queues, err := c.queuesOf(topic)
	if err == nil {
		oldest, err = c.listOffsets(ctx, c.admin.ListStartOffsets, c.inKafka(topic), queues)
	}
	if err == nil {
		next, err = a.endsOf(ctx, topic, queues)
	}
	return oldest, next, err
}

type lister func(context.Context, ...string) (kadm.ListedOffsets, error)

func (c *Cluster) listOffsets(ctx context.Context, list lister, topic string, queues int) ([]int64, error) {
	offsets := make([]int64, queues)
	return offsets, retry(ctx, func(ctx context.Context) error {
		listed, err := list(ctx, topic)
		for queue := range offsets {
			found, ok := listed.Lookup(topic, int32(queue))
			if !ok {
				found.Err = kerr.UnknownTopicOrPartition
			}
			if offsets[queue] = found.Offset; err == nil && found.Err != nil {
				err = fmt.Errorf("the topic %s: %w", topic, found.Err)
			}
		}
		return err
	})
}

func (c *Cluster) describe(ctx context.Context, topic string) (kadm.TopicDetail, int, error) {
	metadata, err := c.admin.Metadata(ctx, topic)
	if err != nil {
		return kadm.TopicDetail{}, 0, err
	}
	return metadata.Topics[topic], len(metadata.Brokers), metadata.Topics[topic].Err
}

// ensureTopic takes a topic that exists as it is, so an operator may create it with settings of their own.
func (c *Cluster) ensureTopic(ctx context.Context, topic string, queues int, choices ...map[string]string) (detail kadm.TopicDetail, created bool, err error) {
	err = retry(ctx, func(ctx context.Context) (err error) {
		var brokers int
		if detail, brokers, err = c.describe(ctx, topic); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		failure := createTopic(ctx, c.admin.CreateTopics, topic, queues, brokers, choices)
		if failure != nil && !errors.Is(failure, kerr.TopicAlreadyExists) {
			return failure
		}
		created = created || failure == nil
		return err // until the brokers know it
	})
	return detail, created, err
}

// EnsureTopic creates a topic unless it exists. If it was deleted behind our back, its groups are overtaken.
func (a *Appender) EnsureTopic(ctx context.Context, topic string, queues int) error {
	c := a.cluster
	if topic == "" || !validTopic.MatchString(c.inKafka(topic)) || queues < 0 || queues > store.MaxQueues {
		return record.Invalid("on Kafka, a topic has up to %d queues, and a name of up to 249 letters, digits, dots, _ and -: not %q",
			store.MaxQueues, c.inKafka(topic))
	}
	if err := c.load(ctx); err != nil {
		return err
	}
	var known topicEntry
	if c.state.get(topicPrefix+topic, &known) {
		queues = known.Queues
	} else if queues == 0 {
		queues = c.options.Queues
	}
	detail, created, err := c.ensureTopic(ctx, c.inKafka(topic), queues, map[string]string{
		"cleanup.policy": "delete", "retention.ms": strconv.FormatInt(c.options.Retention.Milliseconds(), 10),
	})
	if err != nil || bytes.Equal(detail.ID[:], known.ID) {
		return err
	}
	a.forget(c.inKafka(topic))
	entry := topicEntry{min(len(detail.Partitions), store.MaxQueues), detail.ID[:], created}
	changes := []change{{topicPrefix + topic, entry}}
	for _, lane := range c.Lanes() {
		if lane.Topic == topic {
			was, _ := c.entries.of(lane) // it is listed
			changes = append(changes, change{lane.key(), newGroup(make([]int64, entry.Queues))}, overtaken(topic, was.Since))
		}
	}
	return a.change(ctx, changes...)
}

// DeleteTopic forgets a topic and its groups.
func (a *Appender) DeleteTopic(ctx context.Context, topic string) error {
	c := a.cluster
	if err := c.load(ctx); err != nil {
		return err
	}
	changes := []change{{key: topicPrefix + topic}}
	for _, lane := range c.Lanes() {
		if lane.Topic == topic {
			changes = append(changes, change{key: lane.key()})
		}
	}
	if err := a.change(ctx, changes...); err != nil {
		return err
	}
	defer a.forget(c.inKafka(topic))
	return retry(ctx, func(ctx context.Context) error {
		if _, _, err := c.describe(ctx, c.inKafka(topic)); errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil
		}
		_, err := c.admin.DeleteTopic(ctx, c.inKafka(topic))
		return errors.Join(fmt.Errorf("the topic %s is not deleted yet", c.inKafka(topic)), err)
	})
}

// EnsureGroup notes where a new group starts.
func (a *Appender) EnsureGroup(ctx context.Context, lane Lane) error {
	c := a.cluster
	if err := errors.Join(store.CheckName("group", lane.Group), c.load(ctx)); err != nil {
		return err
	}
	if _, err := c.entries.of(lane); err == nil {
		return nil
	}
	queues, err := c.queuesOf(lane.Topic)
	if err != nil {
		return err
	}
	ends, err := a.endsOf(ctx, lane.Topic, queues)
	if err != nil {
		return err
	}
	return a.change(ctx, change{lane.key(), newGroup(ends)})
}

// DeleteGroup forgets a group, which stops its consumers.
func (a *Appender) DeleteGroup(ctx context.Context, group string) error {
	c := a.cluster
	if err := c.load(ctx); err != nil {
		return err
	}
	var changes []change
	for _, lane := range c.Lanes() {
		if lane.Group == group {
			changes = append(changes, change{key: lane.key()})
		}
	}
	if err := a.change(ctx, changes...); err != nil || changes == nil {
		return err
	}
	// Kafka refuses while members remain. It then lets the offsets expire, and they belong to a past birth meanwhile.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = retry(ctx, func(ctx context.Context) error {
		return c.groups.ask(ctx, func(ctx context.Context, admin *kadm.Client) error {
			if _, err := admin.DeleteGroup(ctx, c.inKafka(group)); errors.Is(err, kerr.NonEmptyGroup) {
				return err
			}
			return nil
		})
	})
	return nil
}
