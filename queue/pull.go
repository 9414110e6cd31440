package queue

import (
	"bytes"
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"tailrace/queue/internal/filter"
	"tailrace/queue/internal/group"
	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// Limits of one pull.
const (
	maxPullMessages = 4096
	maxPullBytes    = 4 << 20
	maxPullScan     = 1 << 20
	maxWait         = httpapi.MaxWait
)

// A PullRequest reads a topic without a group. The caller keeps the cursor, and the log keeps nothing for it.
type PullRequest struct {
	Topic string
	// Cursor is that of the last result. Without one the pull starts at the first message stored at or after Since,
	// or, if that is zero too, at the end.
	Cursor string
	Since  time.Time
	// Queues are those to read; none means all.
	Queues []int
	Filter Filter
	// Limit is the most messages to return: 256 by default and 4,096 at most. A result also ends after 4 MiB.
	Limit int
	// Wait is how long an empty pull waits for a message, a minute at most.
	Wait time.Duration
}

// A PullResult holds messages, in order within each queue and each key, and where to go on.
type PullResult struct {
	Messages []Match `json:"messages"`
	// Cursor holds the broker's epoch. If a power cut has shortened the log since, it goes back to the cut.
	Cursor string `json:"cursor"`
	// Missed counts the messages after the given cursor that retention had deleted.
	Missed int64 `json:"missed"`
}

// Pull is a long poll for messages.
func (b *Broker) Pull(ctx context.Context, request PullRequest) (PullResult, error) {
	p, err := b.newPuller(request)
	if err != nil {
		return PullResult{}, err
	}
	woken := notify.NewBell()
	parked := &store.Pull{Wake: woken.Ring}
	defer p.topic.Unpark(parked)
	timeout := time.NewTimer(min(request.Wait, maxWait))
	defer timeout.Stop()
	for {
		seen := p.topic.Arrivals()
		if err := p.read(); err != nil || len(p.result.Messages) > 0 || p.scanned >= maxPullScan {
			return p.finish(), err
		}
		if !p.topic.Park(parked, seen) {
			continue
		}
		select {
		case <-woken:
		case <-b.store.Stopping():
		case <-b.Failed():
		case <-timeout.C:
			return p.finish(), nil
		case <-ctx.Done():
			return PullResult{}, ctx.Err()
		}
	}
}

type puller struct {
	broker         *Broker
	request        PullRequest
	topic          *store.Topic
	filter         *filter.Filter
	next           []int64
	result         PullResult
	bytes, scanned int
}

func (b *Broker) newPuller(request PullRequest) (p *puller, err error) {
	p = &puller{broker: b, request: request, result: PullResult{Messages: []Match{}}}
	if p.topic, err = b.topic(request.Topic); err != nil {
		return nil, err
	}
	if p.filter, err = filter.Compile(request.Filter.Tags, request.Filter.SQL); err != nil {
		return nil, err
	}
	p.next = p.topic.Layout().Ends()
	if slices.ContainsFunc(request.Queues, func(queue int) bool { return queue < 0 || queue >= len(p.next) }) {
		return nil, record.Invalid("topic %q has the queues 0 to %d", request.Topic, len(p.next)-1)
	}
	if request.Limit < 0 {
		return nil, record.Invalid("a pull's limit cannot be negative")
	}
	p.request.Limit = min(cmp.Or(request.Limit, 256), maxPullMessages)
	if request.Cursor != "" {
		return p, p.resume(request.Cursor)
	}
	for queue := 0; queue < len(p.next) && !request.Since.IsZero() && err == nil; queue++ {
		p.next[queue], err = b.store.OffsetAtTime(p.topic, queue, request.Since)
	}
	return p, err
}

// resume reads a cursor: the epoch, the topic's number and each queue's next offset, joined by dots.
func (p *puller) resume(cursor string) error {
	var numbers []int64
	for part := range strings.SplitSeq(cursor, ".") {
		number, err := strconv.ParseInt(part, 10, 64)
		if err != nil || number < 0 || len(numbers) == 2+store.MaxQueues {
			numbers = nil
			break
		}
		numbers = append(numbers, number)
	}
	if len(numbers) < 3 {
		return record.Invalid("the cursor is not one that a pull returned")
	}
	epoch, offsets := uint64(numbers[0]), numbers[2:]
	if numbers[1] != int64(p.topic.ID) {
		offsets = nil // the topic was deleted and made anew
	}
	for queue, end := range p.next {
		p.next[queue] = 0
		if queue >= len(offsets) {
			continue
		}
		offset, err := p.broker.groups.Translate(p.topic, queue, epoch, offsets[queue])
		if err != nil {
			return err
		}
		if p.next[queue] = offset; offset > end {
			return record.Invalid("the cursor lies past the end of queue %d", queue)
		}
	}
	return nil
}

func (p *puller) finish() PullResult {
	cursor := strconv.AppendUint(nil, p.broker.groups.Epoch(), 10)
	for _, number := range append([]int64{int64(p.topic.ID)}, p.next...) {
		cursor = strconv.AppendInt(append(cursor, '.'), number, 10)
	}
	p.result.Cursor = string(cursor)
	return p.result
}

func (p *puller) full() bool {
	return len(p.result.Messages) >= p.request.Limit || p.bytes >= maxPullBytes || p.scanned >= maxPullScan
}

// read takes each stretch between two growths of the topic from all queues before the next, to keep order per key.
func (p *puller) read() (err error) {
	defer store.Guard(store.Arm(), &err)
	if _, err := p.broker.topic(p.topic.Name); err != nil || p.broker.groups.Paused() {
		return err
	}
	layout := p.topic.Layout()
	ends := layout.Ends()
	if p.topic.Layout() != layout {
		return p.read()
	}
	p.next = append(p.next, make([]int64, len(ends)-len(p.next))...)
	for _, limits := range append(slices.Clip(layout.Barriers), ends) {
		behind, first := false, rand.IntN(len(limits)) // so that a busy queue cannot starve the others
		for i := range limits {
			number := (first + i) % len(limits)
			if len(p.request.Queues) > 0 && !slices.Contains(p.request.Queues, number) {
				continue
			}
			if err := p.readQueue(number, layout.Queues[number], limits[number]); err != nil {
				return err
			}
			behind = behind || p.next[number] < limits[number]
		}
		if behind {
			break
		}
	}
	return nil
}

func (p *puller) readQueue(number int, queue *store.Queue, limit int64) error {
	next := &p.next[number]
	for limit = min(limit, queue.Dispatched()); *next < limit && !p.full(); {
		var cursor store.Cursor
		if !p.broker.store.Seek(&cursor, p.topic, number, *next) {
			if *next >= queue.First() {
				return cmp.Or(p.broker.store.Err(), record.Damaged("offset %d of queue %d is missing", *next, number))
			}
			first := queue.First()
			p.result.Missed, *next = p.result.Missed+first-*next, first
			continue
		}
		if err := p.readRun(&cursor, number, min(limit, cursor.End())); err != nil {
			return err
		}
	}
	return nil
}

func (p *puller) readRun(cursor *store.Cursor, number int, limit int64) error {
	defer cursor.Close()
	for next := &p.next[number]; *next < limit && !p.full(); *next++ {
		var message Message
		selected, err := group.Select(cursor, *next, p.filter, &message)
		if err != nil {
			return err
		}
		if p.scanned++; selected {
			message.Key, message.Body = bytes.Clone(message.Key), bytes.Clone(message.Body)
			p.result.Messages = append(p.result.Messages, Match{message, number})
			p.bytes += len(message.Key) + len(message.Body)
		}
	}
	return nil
}
