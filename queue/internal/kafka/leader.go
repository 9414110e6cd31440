package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/store"
)

// ErrDeposed ends the leader session of a source that another has replaced.
var ErrDeposed = errors.New("this source is no longer the active one")

// A LeaderSession is one process's time as the only writer of messages.
//
// The sources are a consumer group on the one partition of the state, and its owner is the active one. That only decides
// who tries. Safety comes from the transactional id that they share: taking it fences every earlier holder.
type LeaderSession struct {
	*Appender
	// Fault is set when the leader session is over.
	Fault *notify.Fault

	elector    *kgo.Client
	end        context.CancelFunc
	background sync.WaitGroup
}

type leaderEntry struct {
	Process string `json:"process"`
	Address string `json:"address"`
}

// Lead waits until this process is elected, fences the last source, and reads all that it has stored.
func (c *Cluster) Lead(ctx context.Context, address string) (_ *LeaderSession, err error) {
	s := &LeaderSession{Fault: notify.NewFault()}
	life, end := context.WithCancel(c.life)
	s.end = end
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := s.elect(ctx, life, c); err != nil {
		return nil, err
	}
	if s.Appender, err = c.newAppender(life, s.Fault, &s.background, true); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if detail, _, _ := c.describe(ctx, c.stateTopic()); detail.Topic != "" && detail.ID != c.stateID {
		return nil, c.Fault.Set(fmt.Errorf("the topic %s has been deleted", c.stateTopic()))
	}
	if _, _, err := s.client.ProducerID(ctx); err != nil {
		return nil, fmt.Errorf("taking the transactional id %s-source: %w", c.options.Name, err)
	}
	// This append follows whatever the last source has stored, and returns once it has been read back.
	if err := s.change(ctx, change{leaderKey, leaderEntry{c.process, address}}); err != nil {
		return nil, err
	}
	c.state.loaded.Store(true)
	s.background.Go(func() { s.watchTopics(life) })
	s.background.Go(func() {
		for {
			_, changed := c.state.values.Version(leaderKey)
			if _, here := c.Leader(); !here {
				_ = s.Fault.Set(ErrDeposed)
			}
			select {
			case <-changed:
			case <-s.Fault.Done():
				return
			case <-c.Fault.Done():
				_ = s.Fault.Set(c.Fault.Err())
			}
		}
	})
	return s, nil
}

// watchTopics ends the leader session if a topic is deleted behind our back. The next leader session makes it anew, and notes the loss.
func (s *LeaderSession) watchTopics(life context.Context) {
	const every = 5 * time.Second
	for c := s.cluster; sleep(life, every) == nil; {
		known := map[string]topicEntry{}
		for _, lane := range c.Lanes() {
			var entry topicEntry
			if c.state.get(topicPrefix+lane.Topic, &entry) {
				known[c.inKafka(lane.Topic)] = entry
			}
		}
		if len(known) == 0 {
			continue
		}
		metadata, _ := c.admin.Metadata(life, slices.Collect(maps.Keys(known))...) // without an answer nothing is known to be gone
		for topic, found := range metadata.Topics {
			var now topicEntry
			gone := errors.Is(found.Err, kerr.UnknownTopicOrPartition) || found.Err == nil && !bytes.Equal(found.ID[:], known[topic].ID)
			if c.state.get(topicPrefix+strings.TrimPrefix(topic, c.inKafka("")), &now) && gone && bytes.Equal(now.ID, known[topic].ID) {
				_ = s.Fault.Set(fmt.Errorf("the topic %s has been deleted", topic))
			}
		}
	}
}

func (s *LeaderSession) elect(ctx, life context.Context, c *Cluster) (err error) {
	elected := notify.NewBell()
	deposed := func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
		if slices.Contains(lost[c.stateTopic()], 0) { // a topic that was made by hand may have more partitions
			_ = s.Fault.Set(ErrDeposed)
		}
	}
	group := c.options.Name + "-sources"
	c.evictPredecessor(ctx, group)
	s.elector, err = c.options.connect(life,
		kgo.ClientID(c.clientID("source")), kgo.ConsumerGroup(group), kgo.ConsumeTopics(c.stateTopic()),
		kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(session), kgo.RebalanceTimeout(rebalanceTimeout), kgo.HeartbeatInterval(heartbeatEvery),
		kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()), kgo.OnPartitionsRevoked(deposed), kgo.OnPartitionsLost(deposed),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			for _, partition := range assigned[c.stateTopic()] {
				if partition == 0 {
					elected.Ring()
				}
			}
		}))
	if err != nil {
		return err
	}
	s.elector.PauseFetchTopics(c.stateTopic())
	s.background.Go(func() {
		defer s.elector.Close()
		for life.Err() == nil {
			if err := s.elector.PollFetches(life).Err(); IsRefusal(err) {
				_ = s.Fault.Set(fmt.Errorf("joining the group %s: %w", group, err))
			}
		}
	})
	select {
	case <-elected:
		return nil
	case <-s.Fault.Done():
		return s.Fault.Err()
	case <-c.Fault.Done():
		return c.Fault.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close ends the leader session, and lets a standby begin at once.
func (s *LeaderSession) Close() {
	_ = s.Fault.Set(store.ErrClosed)
	if s.elector != nil {
		ctx, cancel := context.WithTimeout(s.elector.Context(), time.Second)
		defer cancel()
		_ = s.elector.LeaveGroupContext(ctx) // otherwise the session runs out
	}
	s.end()
	s.background.Wait()
}

// Leader gives the address of the source that was elected last, and whether that is this process.
func (c *Cluster) Leader() (address string, here bool) {
	var entry leaderEntry
	c.state.get(leaderKey, &entry)
	return entry.Address, entry.Process == c.process
}

// clientID tells a group's members apart by their name, their seat and their process.
func (c *Cluster) clientID(name string) string {
	return fmt.Sprintf("%.200s@%s@%s", name, c.options.Seat, c.process)
}

func parseClientID(id string) (name, instanceID, process string) {
	parts := strings.Split(id, "@")
	if n := len(parts); n >= 3 {
		return strings.Join(parts[:n-2], "@"), parts[n-2], parts[n-1]
	}
	return id, "", ""
}

// evictPredecessor spares a restarted process the wait for the end of its own last session.
func (c *Cluster) evictPredecessor(ctx context.Context, group string) {
	if c.options.Seat == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	described := c.groups.describe(ctx, group) // without an answer the session runs out
	leave := kmsg.LeaveGroupRequest{Group: group}
	for _, member := range described[group].Members {
		if _, instanceID, process := parseClientID(member.ClientID); instanceID == c.options.Seat && process != c.process {
			leave.Members = append(leave.Members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID})
		}
	}
	if leave.Members != nil {
		_, err := leave.RequestWith(ctx, c.client)
		c.options.Logger.Debug("removed the last process's member", zap.String("group", group), zap.Error(err))
	}
}
