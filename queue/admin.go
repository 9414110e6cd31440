package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
	"tailrace/queue/internal/wire"
)

// A TopicStatus describes a topic.
type TopicStatus struct {
	Topic  string        `json:"topic"`
	Queues []QueueStatus `json:"queues"`
}

// A QueueStatus holds a queue's offsets. Appended and LastWrite count what is not dispatched yet.
type QueueStatus struct {
	Oldest     int64     `json:"oldest"`
	Dispatched int64     `json:"dispatched"`
	Appended   int64     `json:"appended"`
	LastWrite  time.Time `json:"last_write,omitzero"`
}

// A GroupStatus describes a group on one topic.
type GroupStatus struct {
	Group   string `json:"group"`
	Topic   string `json:"topic"`
	Outside bool   `json:"outside"`
	Expired bool   `json:"expired"`
	// Mode and Filter are those of the live consumers.
	Mode   string `json:"mode,omitempty"`
	Filter string `json:"filter,omitempty"`
	// Backlog counts what is appended and not finished, and InFlight the part of it that consumers hold.
	Backlog   int64            `json:"backlog"`
	InFlight  int              `json:"in_flight"`
	Queues    []Offsets        `json:"queues"`
	Consumers []ConsumerStatus `json:"consumers"`
	// Unowned lists the queues that no consumer takes from, and Idle the consumers that got no queue.
	Unowned []int    `json:"unowned"`
	Idle    []string `json:"idle"`
}

// A ConsumerStatus describes a live consumer. In the mode "pop" it owns no queue.
type ConsumerStatus struct {
	Name     string `json:"name"`
	Remote   bool   `json:"remote"`
	Queues   []int  `json:"queues"`
	InFlight int    `json:"in_flight"`
}

// Topics describes the topics, by name.
func (b *Broker) Topics(context.Context) ([]TopicStatus, error) {
	list := []TopicStatus{}
	for _, topic := range b.store.Topics() {
		status := TopicStatus{Topic: topic.Name}
		for _, queue := range topic.Layout().Queues {
			status.Queues = append(status.Queues, QueueStatus{queue.First(), queue.Dispatched(), queue.Appended(), b.store.LastWrite(queue).UTC()})
		}
		list = append(list, status)
	}
	return list, b.store.Err()
}

// Groups describes the groups, by name and topic.
func (b *Broker) Groups(context.Context) ([]GroupStatus, error) {
	list := []GroupStatus{}
	for _, r := range b.groups.Reports() {
		status := GroupStatus{
			Group: r.Group, Topic: r.Topic, Outside: r.Outside, Expired: r.Expired, Mode: r.Mode, Filter: r.Filter,
			Backlog: r.Backlog, InFlight: r.InFlight, Consumers: []ConsumerStatus{}, Unowned: []int{}, Idle: []string{},
		}
		for i, queue := range r.Queues {
			if status.Queues = append(status.Queues, Offsets(queue)); queue.Owner == "" {
				status.Unowned = append(status.Unowned, i)
			}
		}
		for _, member := range r.Members {
			if status.Consumers = append(status.Consumers, ConsumerStatus(member)); r.Mode == "push" && len(member.Queues) == 0 {
				status.Idle = append(status.Idle, member.Name)
			}
		}
		list = append(list, status)
	}
	return list, b.store.Err()
}

// Grow raises a topic's queue count while it runs. Keys move to other queues, so each group finishes all that was
// appended before the call before it gets anything appended after.
func (b *Broker) Grow(ctx context.Context, topic string, queues int) error {
	return b.store.GrowTopic(ctx, topic, queues)
}

// Reset moves a group to each queue's first message stored at or after a time, and returns the new offsets.
// Deliveries that are out are no longer held. It revives an expired group.
func (b *Broker) Reset(ctx context.Context, group, topic string, to time.Time) ([]int64, error) {
	g, err := b.groups.Find(group, topic)
	if err != nil {
		return nil, err
	}
	return b.groups.Reset(ctx, g, to)
}

// A Match is a copy of a message, and its queue.
type Match struct {
	Message
	Queue int
}

// MarshalJSON gives the form of the HTTP API, where a key or a body that is not plain text is {"base64": "..."}.
func (m Match) MarshalJSON() ([]byte, error) {
	return json.Marshal(wire.NewMessage(&m.Message, m.Queue))
}

// UnmarshalJSON undoes MarshalJSON.
func (m *Match) UnmarshalJSON(data []byte) error {
	var message wire.Message
	err := json.Unmarshal(data, &message)
	*m = Match{message.Stored(), message.Queue}
	return err
}

// Query returns a key's retained messages, newest first, including those that wait for dispatch but not those in
// the write buffer. It stops at limit, which is 64 if zero and 1,000 at most, or after 32 MiB.
func (b *Broker) Query(topic string, key []byte, limit int) ([]Match, error) {
	if limit < 0 {
		return nil, record.Invalid("a query's limit cannot be negative")
	}
	t, err := b.topic(topic)
	if err != nil {
		return nil, err
	}
	found, err := b.store.Query(t, key, cmp.Or(limit, 64))
	matches := make([]Match, len(found))
	for i, match := range found {
		matches[i] = Match(match)
	}
	return matches, err
}

func (b *Broker) topic(name string) (*store.Topic, error) {
	if err := b.store.Err(); err != nil {
		return nil, err
	}
	return b.store.Topic(name)
}
