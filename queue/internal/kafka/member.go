package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	protocolType = "consumer"
	// rebalanceTimeout is how long a rebalance waits for a member to join again.
	rebalanceTimeout = 2 * session
)

// A member speaks Kafka's classic group protocol for one consumer, over connections that it shares with the others.
// A kgo.Client can be in only one group, and needs four connections for it. The balancer is kgo's, so members of both
// kinds can share a group.
type member struct {
	cluster      *Cluster
	group, topic string // as Kafka names them
	queues       int
	clientID     string
	number       int // spreads the members over the channels

	mu          sync.Mutex
	membership  membership
	coordinator string // its address, or empty if that must be looked up
}

// A membership is what Kafka checks a member's requests against. The generation is negative before the first join.
type membership struct {
	id         string
	generation int32
}

func (m *member) current() membership {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.membership
}

func (m *member) become(next membership) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.membership = next
}

// withCoordinator calls ask with the coordinator's address, which is looked up again after a failure.
func (m *member) withCoordinator(ctx context.Context, ask func(address string) error) error {
	m.mu.Lock()
	address := m.coordinator
	m.mu.Unlock()
	if address == "" {
		finding, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		found := m.cluster.admin.FindGroupCoordinators(finding, m.group)[m.group]
		if found.Err != nil {
			return found.Err
		}
		address = addressOf(found.Host, found.Port)
	}
	err := ask(address)
	if err != nil && !errors.Is(err, kerr.RebalanceInProgress) {
		address = ""
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.coordinator = address
	return err
}

// join takes part in a rebalance, and gives the partitions that the member has afterwards. Kafka answers only once all
// members have joined, so this uses a connection of its own for that time.
func (m *member) join(ctx context.Context, owned []int32) (assigned []int32, err error) {
	err = m.withCoordinator(ctx, func(address string) error {
		client, err := m.cluster.options.connectTo(ctx, address, kgo.ClientID(m.clientID))
		if err != nil {
			return err
		}
		defer client.Close()
		for {
			assigned, err = m.joinOnce(ctx, client.SeedBrokers()[0], owned)
			if !errors.Is(err, kerr.MemberIDRequired) && !errors.Is(err, kerr.RebalanceInProgress) {
				return err
			}
		}
	})
	if errors.Is(err, kerr.UnknownMemberID) {
		m.become(membership{generation: -1})
	}
	if err != nil {
		return nil, fmt.Errorf("joining the group %s: %w", m.group, err)
	}
	return assigned, nil
}

func (m *member) joinOnce(ctx context.Context, coordinator kmsg.Requestor, owned []int32) ([]int32, error) {
	balancer, was := kgo.CooperativeStickyBalancer(), m.current()
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.MemberID, join.ProtocolType = m.group, was.id, protocolType
	join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = int32(session.Milliseconds()), int32(rebalanceTimeout.Milliseconds())
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{
		Name:     balancer.ProtocolName(),
		Metadata: balancer.JoinGroupMetadata([]string{m.topic}, map[string][]int32{m.topic: owned}, was.generation),
	}}
	joined, err := join.RequestWith(ctx, coordinator)
	if err != nil {
		return nil, err
	}
	if joined.ErrorCode == kerr.MemberIDRequired.Code {
		m.become(membership{joined.MemberID, -1})
	}
	if err := kerr.ErrorForCode(joined.ErrorCode); err != nil {
		return nil, err
	}
	m.become(membership{joined.MemberID, joined.Generation})

	share := kmsg.NewPtrSyncGroupRequest()
	share.Group, share.MemberID, share.Generation = m.group, joined.MemberID, joined.Generation
	share.ProtocolType, share.Protocol = new(protocolType), joined.Protocol
	if joined.LeaderID == joined.MemberID {
		if share.GroupAssignment, err = m.balance(ctx, balancer, joined.Members); err != nil {
			return nil, err
		}
	}
	shared, err := share.RequestWith(ctx, coordinator)
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(shared.ErrorCode); err != nil || len(shared.MemberAssignment) == 0 {
		return nil, err
	}
	assigned, err := balancer.ParseSyncAssignment(shared.MemberAssignment)
	return assigned[m.topic], err
}

// balance is the group leader's part of a rebalance.
func (m *member) balance(ctx context.Context, balancer kgo.GroupBalancer, members []kmsg.JoinGroupResponseMember) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
	plan, topics, err := balancer.MemberBalancer(members)
	if err != nil {
		return nil, err
	}
	partitions := map[string]int32{m.topic: int32(m.queues)}
	delete(topics, m.topic)
	for topic := range topics { // a group may consume several
		detail, _, err := m.cluster.describe(ctx, topic)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, err
		}
		partitions[topic] = int32(len(detail.Partitions))
	}
	assignment, err := plan.(kgo.GroupMemberBalancerOrError).BalanceOrError(partitions) //nolint:errcheck // all of kgo's balancers are
	if err != nil {
		return nil, err
	}
	return assignment.IntoSyncAssignment(), nil
}

func (m *member) heartbeat(ctx context.Context, as membership) error {
	return m.withCoordinator(ctx, func(address string) error {
		request := kmsg.HeartbeatRequest{Group: m.group, MemberID: as.id, Generation: as.generation}
		response, err := request.RequestWith(ctx, m.cluster.links.to(address, firstHeartbeatChannel+m.number%heartbeatChannels))
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

// commit always uses the same channel, so that a commit that was given up cannot overtake a later one.
func (m *member) commit(ctx context.Context, as membership, topic kmsg.OffsetCommitRequestTopic) error {
	if as.generation < 0 { // Kafka would take this for an operator's commit
		return kerr.UnknownMemberID
	}
	return m.withCoordinator(ctx, func(address string) error {
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Group, request.MemberID, request.Generation = m.group, as.id, as.generation
		request.Topics = append(request.Topics, topic)
		response, err := request.RequestWith(ctx, m.cluster.links.to(address, firstCommitChannel+m.number%commitChannels))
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
		return nil
	})
}

// leave lets the other members take over without waiting for the session to end.
func (m *member) leave(ctx context.Context) error {
	id := m.current().id
	if id == "" {
		return nil
	}
	return m.withCoordinator(ctx, func(address string) error {
		request := kmsg.LeaveGroupRequest{Group: m.group, MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id}}}
		_, err := request.RequestWith(ctx, m.cluster.links.to(address, firstCommitChannel+m.number%commitChannels))
		return err
	})
}
