package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"tailrace/queue/internal/record"
)

const maxMessageBytes = 1048588

// stateSettings are what the state's topic is created with, best first. Each start reads the whole topic, and Kafka
// compacts only closed segments, so they should be small. Confluent Cloud allows none under 50 MiB and no ratio, and MSK
// Serverless allows neither setting.
var stateSettings = []map[string]string{
	{"cleanup.policy": "compact", "segment.bytes": "8388608", "min.cleanable.dirty.ratio": "0.1"},
	{"cleanup.policy": "compact", "segment.bytes": "52428800"},
	{"cleanup.policy": "compact"},
}

// A creator is kadm's CreateTopics or ValidateCreateTopics.
type creator func(context.Context, int32, int16, map[string]*string, ...string) (kadm.CreateTopicResponses, error)

// createTopic tries each choice of settings until the cluster's policy accepts one. At last it leaves
// min.insync.replicas to the cluster, since some services fix it.
func createTopic(ctx context.Context, create creator, topic string, queues, brokers int, choices []map[string]string) (err error) {
	replicas := min(3, brokers)
	for i := range len(choices) + 1 {
		configs := map[string]*string{"max.message.bytes": new(strconv.Itoa(maxMessageBytes))}
		if i < len(choices) {
			configs["min.insync.replicas"] = new(strconv.Itoa(max(1, replicas-1)))
		}
		for name, value := range choices[min(i, len(choices)-1)] {
			configs[name] = &value
		}
		replies, failure := create(ctx, int32(queues), int16(replicas), configs, topic)
		if failure == nil {
			failure = replies[topic].Err
		}
		if failure == nil {
			return nil
		}
		err = fmt.Errorf("creating the topic %s: %w %s", topic, failure, replies[topic].ErrMessage)
		if !errors.Is(err, kerr.PolicyViolation) && !errors.Is(err, kerr.InvalidConfig) {
			break
		}
	}
	return err
}

// Check signs in, and tests that the state's topic keeps the state, or could be created. It changes nothing.
func Check(ctx context.Context, options Options) (warnings []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, err := options.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if err := client.Ping(ctx); err != nil {
		return nil, err
	}
	c := &Cluster{options: options, admin: kadm.NewClient(client)}
	_, brokers, err := c.describe(ctx, c.stateTopic())
	if err == nil {
		return c.inspectStateTopic(ctx)
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = createTopic(ctx, c.admin.ValidateCreateTopics, c.stateTopic(), 1, brokers, stateSettings)
	}
	if errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig) {
		return nil, fmt.Errorf("%w. To fix it: create the topics yourself, this one with one partition and cleanup.policy=compact", err)
	} else if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil, nil // a process has just started
	}
	return nil, err
}

// inspectStateTopic refuses a topic from which Kafka would delete entries that are still in force.
func (c *Cluster) inspectStateTopic(ctx context.Context) (warnings []string, err error) {
	topic, settings := c.stateTopic(), map[string]string{}
	err = retry(ctx, func(ctx context.Context) error {
		described, err := c.admin.DescribeTopicConfigs(ctx, topic)
		if err != nil {
			return err
		}
		found, err := described.On(topic, func(found *kadm.ResourceConfig) error { return found.Err })
		for _, each := range found.Configs {
			settings[each.Key] = each.MaybeValue()
		}
		return err
	})
	if IsDenial(err) { // a pipeline can do without this right
		return []string{fmt.Sprintf("the user may not read the settings of the topic %s, so it is not known to be compacted. "+
			"To fix it: allow DescribeConfigs on that topic", topic)}, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the settings of the topic %s: %w", topic, err)
	}
	return judgeStateTopic(topic, settings)
}

// An unfitError is a record.ErrInvalid that is about a topic, and so does not call the request invalid.
type unfitError string

func (e unfitError) Error() string { return string(e) }
func (e unfitError) Unwrap() error { return record.ErrInvalid }

func judgeStateTopic(topic string, settings map[string]string) (warnings []string, err error) {
	describe := func(name, harm, want string) string {
		return fmt.Sprintf("the topic %[1]s has %[2]s=%[3]s, so %[4]s. To fix it: kafka-configs.sh --bootstrap-server BROKER "+
			"--alter --topic %[1]s --add-config %[2]s=%[5]s", topic, name, settings[name], harm, want)
	}
	isBelow := func(name string, least int64) bool {
		value, err := strconv.ParseInt(settings[name], 10, 64)
		return err == nil && value < least
	}
	switch policy, stated := settings["cleanup.policy"]; {
	case !stated || policy == "compact":
	case isBelow("retention.ms", 0) && isBelow("retention.bytes", 0) || policy == "":
		if !strings.Contains(policy, "compact") {
			warnings = append(warnings, describe("cleanup.policy", "it grows for ever, and each start reads all of it", "compact"))
		}
	default:
		return nil, unfitError(describe("cleanup.policy", "Kafka would delete the pipeline's state as it ages", "compact"))
	}
	if settings["unclean.leader.election.enable"] == "true" {
		warnings = append(warnings, describe("unclean.leader.election.enable", "the failure of a broker can lose state", "false"))
	}
	if isBelow("delete.retention.ms", time.Hour.Milliseconds()) {
		warnings = append(warnings, describe("delete.retention.ms", "a process that is cut off for that long can miss a deletion", "86400000"))
	}
	if isBelow("max.message.bytes", 1<<20) {
		warnings = append(warnings, describe("max.message.bytes", "Kafka can refuse a large change of state", strconv.Itoa(maxMessageBytes)))
	}
	return warnings, nil
}
