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

// ErrDeposed ends the term of a source that another has replaced.
var ErrDeposed = errors.New("this source is no longer the active one")

// A Term is one process's time as the only writer of messages.
//
// The sources are a consumer group on the one partition of the state, and its owner is the active one. That only decides
// who tries. Safety comes from the transactional id that they share: taking it fences every earlier holder.
type Term struct {
	*Appender
	// Fault is set when the term is over.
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
func (c *Cluster) Lead(ctx context.Context, address string) (_ *Term, err error) {
	t := &Term{Fault: notify.NewFault()}
	life, end := context.WithCancel(c.life)
	t.end = end
	defer func() {
		if err != nil {
			t.Close()
		}
	}()
	if err := c.elect(ctx, life, t); err != nil {
		return nil, err
	}
	if t.Appender, err = c.newAppender(life, t.Fault, &t.background, true); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if detail, _, _ := c.describe(ctx, c.stateTopic()); detail.Topic != "" && detail.ID != c.stateID {
		return nil, c.Fault.Set(fmt.Errorf("the topic %s has been deleted", c.stateTopic()))
	}
	if _, _, err := t.client.ProducerID(ctx); err != nil {
		return nil, fmt.Errorf("taking the transactional id %s-source: %w", c.options.Name, err)
	}
	// This append follows whatever the last source has stored, and returns once it has been read back.
	if err := t.change(ctx, change{leaderKey, leaderEntry{c.process, address}}); err != nil {
		return nil, err
	}
	c.state.loaded.Store(true)
	t.background.Go(func() { t.watchTopics(life) })
	t.background.Go(func() {
		for {
			_, changed := c.state.values.Version(leaderKey)
			if _, here := c.Leader(); !here {
				_ = t.Fault.Set(ErrDeposed)
			}
			select {
			case <-changed:
			case <-t.Fault.Done():
				return
			case <-c.Fault.Done():
				_ = t.Fault.Set(c.Fault.Err())
			}
		}
	})
	return t, nil
}

// watchTopics ends the term if a topic is deleted behind our back. The next term makes it anew, and notes the loss.
func (t *Term) watchTopics(life context.Context) {
	const every = 5 * time.Second
	for c := t.cluster; sleep(life, every) == nil; {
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
				_ = t.Fault.Set(fmt.Errorf("the topic %s has been deleted", topic))
			}
		}
	}
}

func (c *Cluster) elect(ctx, life context.Context, t *Term) (err error) {
	elected := notify.NewBell()
	deposed := func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
		if len(lost[c.stateTopic()]) > 0 {
			_ = t.Fault.Set(ErrDeposed)
		}
	}
	t.elector, err = c.join(ctx, life, c.options.Name+"-sources", c.stateTopic(), "source",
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
	t.elector.PauseFetchTopics(c.stateTopic())
	t.background.Go(func() {
		defer t.elector.Close()
		for life.Err() == nil {
			if err := t.elector.PollFetches(life).Err(); IsRefusal(err) {
				_ = t.Fault.Set(fmt.Errorf("joining the group %s-sources: %w", c.options.Name, err))
			}
		}
	})
	select {
	case <-elected:
		return nil
	case <-t.Fault.Done():
		return t.Fault.Err()
	case <-c.Fault.Done():
		return c.Fault.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close ends the term, and lets a standby begin at once.
func (t *Term) Close() {
	_ = t.Fault.Set(store.ErrClosed)
	if t.elector != nil {
		ctx, cancel := context.WithTimeout(t.elector.Context(), time.Second)
		defer cancel()
		_ = t.elector.LeaveGroupContext(ctx) // otherwise the session runs out
	}
	t.end()
	t.background.Wait()
}

// Leader gives the address of the source that was elected last, and whether that is this process.
func (c *Cluster) Leader() (address string, here bool) {
	var entry leaderEntry
	c.state.get(leaderKey, &entry)
	return entry.Address, entry.Process == c.process
}

// join makes a member of a group. Its client id is its name, its seat and its process.
func (c *Cluster) join(ctx, life context.Context, group, topic, name string, more ...kgo.Opt) (*kgo.Client, error) {
	c.evictPredecessor(ctx, group)
	return c.connect(life, append(more,
		kgo.ClientID(fmt.Sprintf("%.200s@%s@%s", name, c.options.Seat, c.process)), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic),
		kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(session), kgo.RebalanceTimeout(2*session), kgo.HeartbeatInterval(heartbeatEvery))...)
}

func parseClientID(id string) (name, seat, process string) {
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
	described := c.describeGroups(ctx, group) // without an answer the session runs out
	leave := kmsg.LeaveGroupRequest{Group: group}
	for _, member := range described[group].Members {
		if _, seat, process := parseClientID(member.ClientID); seat == c.options.Seat && process != c.process {
			leave.Members = append(leave.Members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID})
		}
	}
	if leave.Members != nil {
		_, err := leave.RequestWith(ctx, c.client)
		c.options.Logger.Debug("removed the last process's member", zap.String("group", group), zap.Error(err))
	}
}
