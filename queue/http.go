package queue

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"tailrace/queue/internal/group"
	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/wire"
)

// Handler serves the broker's HTTP API, whose paths all start with /v1/queue/. It checks no credentials: put a guard
// in front. A long poll lasts up to a minute, unless its request's context ends or the broker closes.
func (b *Broker) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range b.routes() {
		method, path, _ := strings.Cut(pattern, " ")
		mux.Handle(method+" "+wire.Prefix+path, serve)
	}
	return mux
}

func (b *Broker) routes() map[string]httpapi.Endpoint {
	return map[string]httpapi.Endpoint{
		"GET log":    func(*httpapi.Call) (any, error) { return b.Log(), nil },
		"GET topics": func(c *httpapi.Call) (any, error) { return b.Topics(c.Context()) },
		"POST topics": httpapi.WithBody(func(ctx context.Context, t wire.Topic) (any, error) {
			return b.committed(ctx, b.EnsureTopic(ctx, t.Topic, t.Queues))
		}),
		"POST topics/grow": httpapi.WithBody(func(ctx context.Context, t wire.Topic) (any, error) {
			return b.committed(ctx, b.Grow(ctx, t.Topic, t.Queues))
		}),
		"DELETE topics": b.serveDelete("topic", b.DeleteTopic),
		"GET groups":    func(c *httpapi.Call) (any, error) { return b.Groups(c.Context()) },
		"POST groups": httpapi.WithBody(func(ctx context.Context, g wire.Group) (any, error) {
			return b.committed(ctx, b.EnsureGroup(ctx, g.Group, g.Topic))
		}),
		"POST groups/reset": httpapi.WithBody(b.serveReset),
		"DELETE groups":     b.serveDelete("group", b.DeleteGroup),
		"GET offsets":       func(c *httpapi.Call) (any, error) { return b.Offsets(c.Context(), c.Text("group"), c.Text("topic")) },
		"POST append":       b.serveAppend,
		"GET state":         b.serveState,
		"GET state/version": b.serveStateVersion,
		"GET pull":          b.servePull,
		"GET query":         b.serveQuery,

		"POST members":              b.serveJoin,
		"POST members/{id}/receive": b.withMember(serveReceive),
		"POST members/{id}/ack":     b.withMember(serveAck),
		"DELETE members/{id}":       b.withMember(serveLeave),
	}
}

// committed makes a change survive a kill before it is confirmed, since a client could not tell that one had happened.
func (b *Broker) committed(ctx context.Context, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return nil, b.Commit(ctx)
}

func (b *Broker) serveDelete(kind string, remove func(context.Context, string) error) httpapi.Endpoint {
	return func(c *httpapi.Call) (any, error) {
		if c.Text(kind) == "" {
			return nil, record.Invalid("the parameter %s is missing", kind)
		}
		return b.committed(c.Context(), remove(c.Context(), c.Text(kind)))
	}
}

func (b *Broker) serveReset(ctx context.Context, g wire.Group) (any, error) {
	if g.To == nil {
		return nil, record.Invalid(`a reset needs a time in "to"`)
	}
	return b.Reset(ctx, g.Group, g.Topic, *g.To)
}

func (b *Broker) serveAppend(c *httpapi.Call) (any, error) {
	var request wire.Batch
	if err := c.Decode(&request, wire.MaxAppendBytes); err != nil {
		return nil, err
	}
	var batch Batch
	var route *Route
	for _, m := range request.Messages {
		if route == nil || route.Topic != m.Topic || route.Tag != m.Tag || !maps.Equal(route.Properties, m.Properties) {
			route = &Route{Topic: m.Topic, Tag: m.Tag, Properties: m.Properties}
		}
		if m.Queue == nil {
			batch.Add(route, m.Key, m.Body)
		} else {
			batch.entries.Add(route, *m.Queue, m.Key, m.Body)
		}
	}
	for _, change := range request.State {
		if change.Delete {
			batch.Delete(string(change.Key))
		} else {
			batch.Put(string(change.Key), change.Value)
		}
	}
	return b.committed(c.Context(), b.Append(c.Context(), &batch))
}

func (b *Broker) serveState(c *httpapi.Call) (any, error) {
	entries := []wire.Change{}
	for key, value := range b.store.State().Under(c.Text("prefix")) {
		entries = append(entries, wire.Change{Key: wire.Bytes(key), Value: wire.Bytes(value)})
	}
	return entries, b.store.Err()
}

func (b *Broker) serveStateVersion(c *httpapi.Call) (any, error) {
	seen, wait := c.Count("seen", 0), c.Wait()
	if c.Err() != nil {
		return nil, c.Err()
	}
	ctx, cancel := context.WithTimeout(c.Context(), wait)
	defer cancel()
	version, err := b.WatchState(ctx, c.Text("prefix"), uint64(seen))
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return wire.Version{Version: version}, err
}

func (b *Broker) servePull(c *httpapi.Call) (any, error) {
	request := PullRequest{
		Topic: c.Text("topic"), Cursor: c.Text("cursor"), Filter: Filter{c.Text("tags"), c.Text("sql")},
		Limit: c.Count("limit", 0), Wait: c.Wait(),
		Since: httpapi.Parameter(c, "since", "a time such as 2026-01-31T08:00:00Z", time.Time{}, func(text string) (time.Time, error) {
			return time.Parse(time.RFC3339Nano, text)
		}),
		Queues: httpapi.Parameter(c, "queues", "numbers joined by commas", nil, func(text string) (queues []int, err error) {
			for part := range strings.SplitSeq(text, ",") {
				queue, bad := httpapi.ParseCount(part)
				queues, err = append(queues, queue), cmp.Or(err, bad)
			}
			return queues, err
		}),
	}
	if c.Err() != nil {
		return nil, c.Err()
	}
	return b.Pull(c.Context(), request)
}

func (b *Broker) serveQuery(c *httpapi.Call) (any, error) {
	limit := c.Count("limit", 0)
	if c.Err() != nil {
		return nil, c.Err()
	}
	return b.Query(c.Text("topic"), []byte(c.Text("key")), limit)
}

func milliseconds(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

func (b *Broker) serveJoin(c *httpapi.Call) (any, error) {
	var j wire.Join
	if err := c.Decode(&j, wire.MaxRequestBytes); err != nil {
		return nil, err
	}
	subscription := Subscription{
		Group: j.Group, Topic: j.Topic, Name: cmp.Or(j.Name, c.RemoteAddr), Mode: j.Mode, Allocation: Allocation(j.Allocation),
		Lease: milliseconds(j.LeaseMs), Filter: Filter{j.Tags, j.SQL}, Rate: j.Rate, FromOldest: j.FromOldest,
	}
	terms, err := subscription.terms()
	if err != nil {
		return nil, err
	}
	terms.Remote, terms.Replaces = true, j.Replaces
	member, err := b.join(c.Context(), subscription, terms)
	if err != nil {
		return nil, err
	}
	return wire.Joined{Member: member.ID, LeaseMs: int32(terms.Lease.Milliseconds())}, nil
}

func (b *Broker) withMember(serve func(*httpapi.Call, *group.Member) (any, error)) httpapi.Endpoint {
	return func(c *httpapi.Call) (any, error) {
		id, err := strconv.ParseUint(c.PathValue("id"), 10, 64)
		if err != nil {
			return nil, record.Invalid("a member is the number that joining returned")
		}
		member, err := b.groups.Member(id)
		if err != nil {
			return nil, err
		}
		return serve(c, member)
	}
}

func serveReceive(c *httpapi.Call, member *group.Member) (any, error) {
	request := group.Request{After: int64(c.Count("after", -1)), Messages: c.Count("limit", 0), Wait: c.Wait()}
	if c.Err() != nil {
		return nil, c.Err()
	}
	taken, err := member.Receive(c.Context(), request)
	if err != nil {
		return nil, err
	}
	deliveries := make([]wire.Delivery, len(taken))
	for i, d := range taken {
		defer d.Unref()
		deliveries[i] = wire.Delivery{ID: d.ID, Queue: d.Queue(), Messages: d.Messages()}
	}
	if c.Header.Get("Accept") == wire.DeliveriesType {
		return httpapi.Reply{ContentType: wire.DeliveriesType, Body: wire.EncodeDeliveries(deliveries)}, nil
	}
	return httpapi.AsJSON(wire.AsJSON(deliveries))
}

func serveAck(c *httpapi.Call, member *group.Member) (any, error) {
	var request wire.Renewal
	if err := c.Decode(&request, wire.MaxRequestBytes); err != nil {
		return nil, err
	}
	revoked, err := member.Renew(request.Acks, milliseconds(request.LeaseMs))
	if err != nil || !request.Commit {
		return wire.Renewed{Revoked: revoked}, err
	}
	if err = member.Commit(); errors.Is(err, ErrLeaseLost) {
		return wire.Renewed{Revoked: revoked, Lost: true}, nil
	}
	return wire.Renewed{Revoked: revoked}, err
}

func serveLeave(_ *httpapi.Call, member *group.Member) (any, error) { return nil, member.Leave() }
