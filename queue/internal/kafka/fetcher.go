package kafka

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"tailrace/queue/internal/notify"
)

const (
	// quietAfter is how long a cursor must have had no record to count as quiet.
	quietAfter = time.Second
	// These are how long a broker may hold a fetch that finds nothing.
	quietWait = 4 * time.Second
	busyWait  = 25 * time.Millisecond
	// locateEvery spaces the requests for partitions' leaders.
	locateEvery = 50 * time.Millisecond
)

// A fetcher reads partitions for all of a process's consumers. A kgo.Client cannot, since it keeps one position in a
// partition, and several groups may read the same one.
//
// Each broker has two fetches under way. A long one waits for the quiet cursors. Nothing can be added to it while it
// waits, so a short one serves all the others: those that are new, busy or behind, or have just got room again.
type fetcher struct {
	links      *links
	metadata   kmsg.Requestor
	fault      *notify.Fault
	logger     *zap.Logger
	background *sync.WaitGroup
	changed    notify.Signal // a cursor may have become ready for a fetch
	unlocated  notify.Bell

	mu      sync.Mutex // is taken before a consumer's
	cursors []*cursor
	polling map[link]bool
	turns   int64
}

// A reader is what a cursor fetches for. None of its methods may wait for I/O.
type reader interface {
	hasRoom() bool
	// receive may be given records that it has had already, but never leaves out any.
	receive(records []*kgo.Record)
	// interrupt says why the cursor has been closed.
	interrupt(err error)
}

// A topicPartition has the topic's id, so that a topic that was made anew is not mistaken for the old one.
type topicPartition struct {
	topic  string
	id     [16]byte
	number int32
}

// A cursor is one reader's position in a partition. The fetcher's lock guards it.
type cursor struct {
	topicPartition
	reader reader
	closed atomic.Bool

	offset      int64
	lastEpoch   int32  // of the record before offset, or -1. Kafka tells from it whether that record has been lost
	leader      string // its address, or empty
	leaderEpoch int32
	behind      bool
	activeAt    time.Time
	turn        int64 // the lowest is served first
	// watched is set while the long fetch alone serves the cursor, and polled while the short one has it.
	watched, polled bool
}

func newCursor(partition topicPartition, offset int64, r reader) *cursor {
	return &cursor{topicPartition: partition, reader: r, offset: offset, lastEpoch: -1, behind: true, activeAt: time.Now()}
}

// add starts to fetch for a cursor, until it is closed.
func (f *fetcher) add(c *cursor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursors = append(f.cursors, c)
	f.unlocated.Ring()
}

func (c *cursor) fail(err error) {
	if !c.closed.Swap(true) {
		c.reader.interrupt(err)
	}
}

// run finds the leaders of the cursors that have none, and starts the fetches from them.
func (f *fetcher) run(life context.Context) {
	for {
		select {
		case <-life.Done():
			return
		case <-f.unlocated:
		}
		if err := f.locate(life); err != nil && life.Err() == nil {
			f.logger.Debug("finding the partitions' leaders failed", zap.Error(err))
		}
		_ = sleep(life, locateEvery)
	}
}

func (f *fetcher) locate(life context.Context) error {
	request, wanted := kmsg.NewPtrMetadataRequest(), map[string][]*cursor{}
	f.mu.Lock()
	for _, c := range f.cursors {
		if c.leader == "" && !c.closed.Load() {
			wanted[c.topic] = append(wanted[c.topic], c)
		}
	}
	f.mu.Unlock()
	for topic := range wanted {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	if len(wanted) == 0 {
		return nil
	}
	defer f.unlocated.Ring() // for any that are left
	ctx, cancel := context.WithTimeout(life, askTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, f.metadata)
	if err != nil {
		return err
	}
	addresses := map[int32]string{}
	for _, broker := range response.Brokers {
		addresses[broker.NodeID] = addressOf(broker.Host, broker.Port)
	}
	defer f.changed.Fire()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, topic := range response.Topics {
		for _, c := range wanted[*cmp.Or(topic.Topic, new(""))] {
			at := slices.IndexFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == c.number })
			if err := kerr.ErrorForCode(topic.ErrorCode); IsRefusal(err) {
				c.fail(err)
			} else if at >= 0 {
				f.follow(life, c, addresses[topic.Partitions[at].Leader], topic.Partitions[at].LeaderEpoch)
			}
		}
	}
	return nil
}

func (f *fetcher) follow(life context.Context, c *cursor, leader string, epoch int32) {
	c.leader, c.leaderEpoch, c.watched, c.polled = leader, epoch, false, false
	for _, channel := range []int{quietFetchChannel, busyFetchChannel} {
		if k := f.links.to(leader, channel); leader != "" && !f.polling[k] {
			f.polling[k] = true
			f.background.Go(func() { f.poll(life, k) })
		}
	}
}

// poll fetches over one link, for as long as its broker leads a cursor's partition.
func (f *fetcher) poll(life context.Context, k link) {
	for found := false; life.Err() == nil; {
		var next *fetch
		needed := true
		err := f.changed.Until(life, f.fault, func() bool {
			next, needed = f.plan(k)
			return !needed || len(next.parts) > 0
		})
		if err != nil || !needed {
			return
		}
		wait := busyWait
		if k.channel == quietFetchChannel {
			wait = quietWait
			f.changed.Fire() // for the cursors that are no longer watched
		} else if next.incomplete && found {
			wait = 0 // a cursor that was left out may be behind
		}
		response, err := next.request(wait).RequestWith(life, k)
		found = f.distribute(next, response, err)
		f.changed.Fire()
	}
}

// plan chooses the cursors for a link's next fetch.
func (f *fetcher) plan(k link) (next *fetch, needed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursors = slices.DeleteFunc(f.cursors, func(c *cursor) bool { return c.closed.Load() })
	long, quietSince := k.channel == quietFetchChannel, time.Now().Add(-quietAfter)
	var ready []*cursor
	for _, c := range f.cursors {
		if c.leader != k.address {
			continue
		}
		needed = true
		var wanted bool
		if long {
			// A cursor that has just woken up stays until the short fetch has it, or its next record would wait for that.
			c.watched, wanted = false, !c.behind && (c.activeAt.Before(quietSince) || !c.polled)
		} else {
			c.polled, wanted = false, !c.watched
		}
		if wanted && c.reader.hasRoom() {
			ready = append(ready, c)
		}
	}
	if !needed {
		delete(f.polling, k)
	}
	slices.SortStableFunc(ready, func(a, b *cursor) int { return cmp.Compare(a.turn, b.turn) })
	next = new(fetch)
	for _, c := range ready {
		exact := next.add(c)
		if long {
			c.watched = exact && c.activeAt.Before(quietSince)
		} else {
			c.polled = true
		}
	}
	return next, needed
}

// distribute hands a fetch's records to the readers, and reports whether there were any.
func (f *fetcher) distribute(sent *fetch, response *kmsg.FetchResponse, err error) (found bool) {
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		f.logger.Debug("a fetch failed", zap.Error(err))
		for _, part := range sent.parts {
			f.advance(part, outcome{err: err})
		}
		return false
	}
	for part, answer := range sent.answers(response) {
		result := part.read(answer)
		if len(result.records) > 0 {
			found = true
			for _, c := range part.cursors {
				c.reader.receive(result.records)
			}
		}
		f.advance(part, result)
	}
	return found
}

// advance moves a part's cursors, after their readers have been given its records.
func (f *fetcher) advance(part *fetchPart, result outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.turns++
	for _, c := range part.cursors {
		switch {
		case result.isFinal():
			if c.offset == part.offset {
				c.fail(result.err)
			}
			continue
		case result.next > c.offset:
			c.offset, c.lastEpoch, c.turn, c.activeAt, c.watched = result.next, result.lastEpoch, f.turns, time.Now(), false
		case c.offset == part.offset && c.offset >= result.end:
			c.turn = f.turns // whereas one that the fetch had no room for keeps its turn
		}
		if result.err != nil {
			c.leader = ""
			f.unlocated.Ring()
		} else if c.behind = c.offset < result.end; c.behind {
			c.watched = false
		}
	}
}
