package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// freeTimeout bounds the deletion of a topic, during which the source appends nothing.
const freeTimeout = 15 * time.Second

// FreeTopic forgets a topic whose groups have been deleted. It also deletes it in Kafka, if this pipeline created it and
// no other program's group reads it. The error says why the topic stays. It is forgotten even then, so that is said once.
func (a *Appender) FreeTopic(ctx context.Context, topic string) error {
	c := a.cluster
	if err := c.load(ctx); err != nil {
		return err
	}
	var entry topicEntry
	if !c.state.get(topicPrefix+topic, &entry) {
		return nil
	}
	// The entry goes last. After a crash in between, it is the only proof of who created the topic.
	kept := c.deleteIfOurs(ctx, c.inKafka(topic), entry)
	a.forget(c.inKafka(topic))
	if kept != nil {
		kept = fmt.Errorf("the topic %s in Kafka: %w", c.inKafka(topic), kept)
	}
	return errors.Join(kept, a.change(ctx, change{key: topicPrefix + topic}))
}

func (c *Cluster) deleteIfOurs(ctx context.Context, topic string, entry topicEntry) error {
	ctx, cancel := context.WithTimeout(ctx, freeTimeout)
	defer cancel()
	var detail kadm.TopicDetail
	var reader string
	err := retry(ctx, func(ctx context.Context) (err error) {
		detail, _, err = c.describe(ctx, topic)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil
		} else if err != nil {
			return err
		}
		reader, err = c.outsideReader(ctx, topic)
		return err
	})
	switch {
	case err != nil || errors.Is(detail.Err, kerr.UnknownTopicOrPartition):
		return err
	case !entry.Created || !bytes.Equal(detail.ID[:], entry.ID):
		return errors.New("Tailrace has no record of having created it") //nolint:staticcheck // it starts with a name
	case reader != "":
		return fmt.Errorf("the group %s reads it", reader)
	}
	// It waits until the topic is gone, so that one of the same name can be created next.
	return retry(ctx, func(ctx context.Context) error {
		if _, _, err := c.describe(ctx, topic); errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil
		}
		_, err := c.admin.DeleteTopic(ctx, topic)
		return errors.Join(errors.New("it is not deleted yet"), err)
	})
}

// outsideReader names a group of another program that has committed an offset in the topic, or is empty.
func (c *Cluster) outsideReader(ctx context.Context, topic string) (reader string, err error) {
	err = c.groups.ask(ctx, func(ctx context.Context, admin *kadm.Client) error {
		listed, err := admin.ListGroups(ctx)
		if err != nil || len(listed) == 0 {
			return err
		}
		for group, answer := range admin.FetchManyOffsets(ctx, listed.Groups()...) {
			if answer.Err != nil && !errors.Is(answer.Err, kerr.GroupIDNotFound) {
				return answer.Err
			}
			for _, commit := range answer.Fetched[topic] {
				// Kafka keeps a deleted group of ours for as long as a process that has died is still its member.
				if !strings.HasPrefix(group, c.inKafka("")) || !strings.HasPrefix(commit.Metadata, string(format)+" ") {
					reader = group
				}
			}
		}
		return nil
	})
	return reader, err
}
