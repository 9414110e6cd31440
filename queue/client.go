package queue

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/wire"
)

// logFreshness is the age at which Log asks for a newer answer.
const logFreshness = 50 * time.Millisecond

var _ Queue = (*Client)(nil)

// EnsureTopic implements Queue.
func (c *Client) EnsureTopic(ctx context.Context, topic string, queues int) error {
	return c.api.Post(ctx, "topics", wire.Topic{Topic: topic, Queues: queues}, nil)
}

// DeleteTopic implements Queue.
func (c *Client) DeleteTopic(ctx context.Context, topic string) error {
	return c.api.Call(ctx, httpapi.Request{Method: http.MethodDelete, Path: "topics", Query: url.Values{"topic": {topic}}}, nil)
}

// EnsureGroup implements Queue.
func (c *Client) EnsureGroup(ctx context.Context, group, topic string) error {
	return c.api.Post(ctx, "groups", wire.Group{Group: group, Topic: topic}, nil)
}

// DeleteGroup implements Queue.
func (c *Client) DeleteGroup(ctx context.Context, group string) error {
	return c.api.Call(ctx, httpapi.Request{Method: http.MethodDelete, Path: "groups", Query: url.Values{"group": {group}}}, nil)
}

// Append implements Queue. The batch is committed when it returns, and may have 160 MiB as JSON.
func (c *Client) Append(ctx context.Context, batch *Batch) error {
	if err := batch.entries.Err(); err != nil {
		return err
	}
	body := wire.NewBatch(&batch.entries)
	return c.api.Call(ctx, httpapi.Request{Method: http.MethodPost, Path: "append", Body: body, NoTimeout: true}, nil)
}

// Commit implements Queue. It has nothing to wait for, since the broker commits a client's append before it answers.
func (c *Client) Commit(context.Context) error {
	if c.open.Err() != nil {
		return ErrClosed
	}
	return nil
}

// State implements Queue.
func (c *Client) State(ctx context.Context, prefix string) (map[string][]byte, error) {
	var list []wire.Change
	if err := c.api.Get(ctx, "state", url.Values{"prefix": {prefix}}, &list); err != nil {
		return nil, err
	}
	entries := make(map[string][]byte, len(list))
	for _, entry := range list {
		entries[string(entry.Key)] = entry.Value
	}
	return entries, nil
}

// WatchState implements Queue, with one idle long poll.
func (c *Client) WatchState(ctx context.Context, prefix string, seen uint64) (uint64, error) {
	query := url.Values{"prefix": {prefix}, "seen": {strconv.FormatUint(seen, 10)}, "wait": {httpapi.PollWait.String()}}
	for {
		var reply wire.Version
		if err := c.api.Call(ctx, httpapi.Request{Path: "state/version", Query: query, Wait: httpapi.PollWait}, &reply); err != nil {
			return seen, err
		}
		if reply.Version != seen {
			return reply.Version, nil
		}
	}
}

// Offsets implements Queue, with one request.
func (c *Client) Offsets(ctx context.Context, group, topic string) (offsets []Offsets, err error) {
	err = c.api.Get(ctx, "offsets", url.Values{"group": {group}, "topic": {topic}}, &offsets)
	return offsets, err
}

// Log implements Queue. It gives the broker's last answer, zero before the first, and asks for a new one.
func (c *Client) Log() LogProgress {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.askingLog && time.Since(c.logAt) > logFreshness && c.open.Err() == nil {
		c.askingLog = true
		c.background.Go(func() {
			var fresh LogProgress
			err := c.api.Get(c.open, "log", nil, &fresh)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.askingLog, c.logAt = false, time.Now()
			if err == nil {
				c.log = fresh
			}
		})
	}
	return c.log
}

// Pull is Broker.Pull.
func (c *Client) Pull(ctx context.Context, pull PullRequest) (result PullResult, err error) {
	query := url.Values{
		"topic": {pull.Topic}, "cursor": {pull.Cursor}, "tags": {pull.Filter.Tags}, "sql": {pull.Filter.SQL},
		"limit": {strconv.Itoa(pull.Limit)}, "wait": {pull.Wait.String()},
	}
	if !pull.Since.IsZero() {
		query.Set("since", pull.Since.Format(time.RFC3339Nano))
	}
	var queues []string
	for _, queue := range pull.Queues {
		queues = append(queues, strconv.Itoa(queue))
	}
	query.Set("queues", strings.Join(queues, ","))
	err = c.api.Call(ctx, httpapi.Request{Path: "pull", Query: query, Wait: max(0, min(pull.Wait, maxWait))}, &result)
	return result, err
}

// Query is Broker.Query.
func (c *Client) Query(ctx context.Context, topic string, key []byte, limit int) (matches []Match, err error) {
	err = c.api.Get(ctx, "query", url.Values{"topic": {topic}, "key": {string(key)}, "limit": {strconv.Itoa(limit)}}, &matches)
	return matches, err
}

// Topics is Broker.Topics.
func (c *Client) Topics(ctx context.Context) (topics []TopicStatus, err error) {
	err = c.api.Get(ctx, "topics", nil, &topics)
	return topics, err
}

// Groups is Broker.Groups.
func (c *Client) Groups(ctx context.Context) (groups []GroupStatus, err error) {
	err = c.api.Get(ctx, "groups", nil, &groups)
	return groups, err
}

// Grow is Broker.Grow.
func (c *Client) Grow(ctx context.Context, topic string, queues int) error {
	return c.api.Post(ctx, "topics/grow", wire.Topic{Topic: topic, Queues: queues}, nil)
}

// Reset is Broker.Reset.
func (c *Client) Reset(ctx context.Context, group, topic string, to time.Time) (offsets []int64, err error) {
	err = c.api.Post(ctx, "groups/reset", wire.Group{Group: group, Topic: topic, To: &to}, &offsets)
	return offsets, err
}
