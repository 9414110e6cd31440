package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/offsets"
)

const (
	pollBehindEvery = 20 * time.Millisecond
	pollOwnersEvery = 2 * time.Second
	forgetLaneAfter = time.Minute
)

// lanes remember the groups that Offsets was asked about. One goroutine asks Kafka for all that are behind at once.
type lanes struct {
	cluster *Cluster

	mu    sync.Mutex
	known map[Lane]*laneView
	local map[Lane][]*Consumer
	bell  notify.Bell
}

type laneView struct {
	group   groupEntry
	queues  []offsets.Counts
	fetched bool
	behind  bool // in a queue that another process consumes
	local   bool // this process holds every queue, so Kafka has no news of them
	askedAt time.Time
}

// Offsets gives a group's progress. It asks Kafka only the first time.
// The offsets are Kafka's own, so they count the markers that end transactions as well as messages.
func (a *Appender) Offsets(ctx context.Context, lane Lane) ([]offsets.Counts, error) {
	c := a.cluster
	if err := a.fault.Err(); err != nil {
		return nil, err
	}
	if err := c.load(ctx); err != nil {
		return nil, err
	}
	group, err := c.entries.of(lane)
	if err != nil {
		return nil, err
	}
	view, fetched, consumers := c.lanes.view(lane, group)
	if !fetched {
		if err := retry(ctx, func(ctx context.Context) error { return c.lanes.fetch(ctx, map[Lane]*laneView{lane: view}, true) }); err != nil {
			return nil, err
		}
	}
	local := make([]offsets.Counts, len(group.Start))
	for _, consumer := range consumers {
		consumer.report(group.Birth, local)
	}
	ends, err := a.endsOf(ctx, lane.Topic, len(group.Start))
	if err != nil {
		return nil, err
	}
	c.lanes.mu.Lock()
	view.behind, view.local = false, !slices.ContainsFunc(local, func(o offsets.Counts) bool { return o.Owner == "" })
	list := slices.Clone(view.queues)
	for i := range list {
		o := &list[i]
		if local[i].Owner != "" {
			local[i].Finished = max(local[i].Finished, o.Finished)
			*o, view.queues[i].Finished, view.queues[i].Owner = local[i], local[i].Finished, local[i].Owner
		} else if o.Finished < ends[i] {
			view.behind = true
			c.lanes.bell.Ring()
		}
		view.queues[i].Appended = ends[i]
		// A consumer also passes the marker after the last record.
		o.Appended, o.Dispatched, o.Finished = ends[i], ends[i], min(o.Finished, ends[i])
		o.Pulled, o.Throttled = min(max(o.Pulled, o.Finished), ends[i]), o.Throttled && o.Owner != "" && o.Finished < ends[i]
	}
	c.lanes.mu.Unlock()
	// What was skipped is not finished until the copy that makes up for it is scheduled.
	if c.isOvertaken(lane.Topic) {
		for i := range list {
			list[i].Finished = 0
		}
	}
	return list, nil
}

func (l *lanes) view(lane Lane, group groupEntry) (view *laneView, fetched bool, consumers []*Consumer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if view = l.known[lane]; view == nil || view.group.Birth != group.Birth {
		view = &laneView{group: group, queues: make([]offsets.Counts, len(group.Start))}
		l.known[lane] = view
	}
	view.askedAt = time.Now()
	return view, view.fetched, l.local[lane]
}

func (l *lanes) setLocal(consumer *Consumer, running bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(l.local[consumer.Lane]), func(other *Consumer) bool { return other == consumer })
	if running {
		others = append(others, consumer)
	}
	if l.local[consumer.Lane] = others; len(others) == 0 {
		delete(l.local, consumer.Lane)
	}
}

func (l *lanes) localConsumers() (consumers []*Consumer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, some := range l.local {
		consumers = append(consumers, some...)
	}
	return consumers
}

func (l *lanes) poll(life context.Context) {
	owners := time.NewTicker(pollOwnersEvery)
	defer owners.Stop()
	for sleep(life, pollBehindEvery) == nil {
		all := false
		select {
		case <-life.Done():
		case <-l.bell:
		case <-owners.C:
			all = true
		}
		l.mu.Lock()
		maps.DeleteFunc(l.known, func(_ Lane, view *laneView) bool { return time.Since(view.askedAt) > forgetLaneAfter })
		wanted := maps.Clone(l.known)
		maps.DeleteFunc(wanted, func(_ Lane, view *laneView) bool { return view.local || !all && !view.behind })
		l.mu.Unlock()
		if len(wanted) > 0 {
			ctx, cancel := context.WithTimeout(life, requestTimeout)
			if err := l.fetch(ctx, wanted, all); err != nil { // progress that is not seen shows as lag
				l.cluster.options.Logger.Debug("reading the groups' offsets failed", zap.Error(err))
			}
			cancel()
		}
	}
}

func (l *lanes) fetch(ctx context.Context, views map[Lane]*laneView, withOwners bool) (err error) {
	c, groups := l.cluster, map[string]bool{}
	for lane := range views {
		groups[c.inKafka(lane.Group)] = true
	}
	names := slices.Collect(maps.Keys(groups))
	fetched := c.groups.fetchCommits(ctx, names...)
	var described kadm.DescribedGroups
	if withOwners {
		described = c.groups.describe(ctx, names...)
	}
	for lane, view := range views {
		stored, failure := c.progressIn(ctx, fetched, lane, view.group)
		if failure != nil {
			err = failure
			continue
		}
		l.mu.Lock()
		behind := false
		for i := range stored {
			o := &view.queues[i]
			if !stored[i].moved { // else it counts once a consumer has asked for the copy that makes up for it
				o.Finished, o.Pulled, o.Throttled = max(o.Finished, stored[i].finished.Floor), stored[i].pulled, stored[i].throttled
			}
			behind = behind || o.Finished < o.Appended
			if withOwners {
				o.Owner = ownerOf(described[c.inKafka(lane.Group)], c.inKafka(lane.Topic), i)
			}
		}
		if view.fetched, view.behind = true, view.behind && behind; view.behind {
			l.bell.Ring()
		}
		l.mu.Unlock()
	}
	return err
}

// progressIn reads a lane's commits, and waits until this process sees the state that their consumers saw.
func (c *Cluster) progressIn(ctx context.Context, fetched kadm.FetchOffsetsResponses, lane Lane, group groupEntry) ([]progress, error) {
	response, answered := fetched[c.inKafka(lane.Group)]
	if !answered {
		return nil, errors.New("the offsets of the group " + c.inKafka(lane.Group) + " did not come")
	}
	if response.Err != nil && !errors.Is(response.Err, kerr.GroupIDNotFound) {
		return nil, response.Err
	}
	list := make([]progress, len(group.Start))
	for i := range list {
		commit, found := response.Fetched.Lookup(c.inKafka(lane.Topic), int32(i))
		if !found {
			commit.At = -1
		}
		var err error
		if list[i], err = readProgress(group, i, commit.At, commit.Metadata); cmp.Or(commit.Err, err) != nil {
			return nil, cmp.Or(commit.Err, err)
		}
		if err := c.reach(ctx, &c.state.next, list[i].state); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func ownerOf(group kadm.DescribedGroup, topic string, queue int) string {
	for _, member := range group.Members {
		if assigned, ok := member.Assigned.AsConsumer(); ok {
			for _, each := range assigned.Topics {
				if each.Topic == topic && slices.Contains(each.Partitions, int32(queue)) {
					name, _, _ := parseClientID(member.ClientID)
					return name
				}
			}
		}
	}
	return ""
}
