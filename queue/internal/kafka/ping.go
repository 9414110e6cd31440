package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var errWritesDenied = errors.New("Kafka's ACLs forbid writes") //nolint:staticcheck // it starts with a name

// Ping returns nil as soon as any broker answers, and would let this user write. It asks them all at once, so that a frozen one delays nothing.
func (c *Cluster) Ping(ctx context.Context) (err error) {
	brokers := c.client.DiscoveredBrokers()
	if len(brokers) == 0 {
		return c.client.Ping(ctx)
	}
	// The other requests are left to end with ctx, which the caller bounds.
	outcomes := make(chan error, len(brokers))
	for _, broker := range brokers {
		go func() { outcomes <- c.pingBroker(ctx, broker) }()
	}
	for range brokers {
		err = <-outcomes
		if err == nil || errors.Is(err, errWritesDenied) {
			return err
		}
	}
	return err
}

// pingBroker asks what the user may do with the state's topic, which every append writes to.
func (c *Cluster) pingBroker(ctx context.Context, broker *kgo.Broker) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.IncludeTopicAuthorizedOperations = []kmsg.MetadataRequestTopic{{Topic: new(c.stateTopic())}}, true
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		// A broker that does not report the operations sets none of their bits.
		allows := func(operation kmsg.ACLOperation) bool { return topic.AuthorizedOperations&(1<<operation) != 0 }
		if topic.ErrorCode == kerr.TopicAuthorizationFailed.Code || allows(kmsg.ACLOperationDescribe) && !allows(kmsg.ACLOperationWrite) {
			return fmt.Errorf("%w to the topic %s. To fix it: %s", errWritesDenied, c.stateTopic(), DenialFix)
		}
	}
	return nil
}
