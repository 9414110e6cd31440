package queue

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/router"
	"tailrace/queue/internal/wire"
)

type moveRequest struct {
	Topic string      `json:"topic"`
	To    Destination `json:"to"`
}

// Move is Router.Move. Without a name, a destination in Kafka has that of the pipeline.
func (c *Client) Move(ctx context.Context, topic string, to Destination) (move Move, err error) {
	err = c.api.Call(ctx, httpapi.Request{Method: http.MethodPost, Path: "migrate", Body: moveRequest{topic, to}, NoTimeout: true}, &move)
	return move, err
}

// Handler is the embedded broker's, if that is the primary queue, with the topics and groups of every broker, and with moves.
func (r *Router) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+wire.Prefix+"topics", httpapi.Endpoint(func(c *httpapi.Call) (any, error) {
		return gather(r, func(q lister) ([]TopicStatus, error) { return q.Topics(c.Context()) }, func(t TopicStatus) string { return t.Topic })
	}))
	mux.Handle("GET "+wire.Prefix+"groups", httpapi.Endpoint(func(c *httpapi.Call) (any, error) {
		return gather(r, func(q lister) ([]GroupStatus, error) { return q.Groups(c.Context()) }, func(g GroupStatus) string { return g.Topic })
	}))
	mux.Handle("GET "+wire.Prefix+"query", httpapi.Endpoint(func(c *httpapi.Call) (any, error) {
		limit := c.Count("limit", 0)
		if c.Err() != nil {
			return nil, c.Err()
		}
		matches, err := r.Query(c.Context(), c.Text("topic"), []byte(c.Text("key")), limit)
		return append([]Match{}, matches...), err
	}))
	mux.Handle("POST "+wire.Prefix+"migrate", httpapi.WithBody(func(ctx context.Context, request moveRequest) (any, error) {
		return r.Move(ctx, request.Topic, request.To)
	}))
	refuse := httpapi.Endpoint(func(*httpapi.Call) (any, error) {
		return nil, record.Invalid("that needs the embedded broker; for a topic in Kafka, use Kafka's own tools")
	})
	broker := r.embedded
	if broker == nil {
		mux.Handle("/", refuse)
		return mux
	}
	mux.Handle("/", broker.Handler())
	mux.Handle("GET "+wire.Prefix+"pull", httpapi.Endpoint(func(c *httpapi.Call) (any, error) {
		if err := r.requireFedHere(c.Text("topic")); err != nil {
			return nil, err
		}
		return broker.servePull(c)
	}))
	mux.Handle("POST "+wire.Prefix+"members", httpapi.Endpoint(func(c *httpapi.Call) (any, error) {
		var j wire.Join
		if err := c.Decode(&j, wire.MaxRequestBytes); err != nil {
			return nil, err
		}
		if err := r.admitGroup(j.Group, j.Topic); err != nil && j.Replaces == 0 { // a consumer that comes back makes no group
			return nil, err
		}
		return broker.joinRemote(c, j)
	}))
	mux.Handle("POST "+wire.Prefix+"groups", httpapi.WithBody(func(ctx context.Context, g wire.Group) (any, error) {
		if err := r.admitGroup(g.Group, g.Topic); err != nil {
			return nil, err
		}
		if err := broker.EnsureGroup(ctx, g.Group, g.Topic); err != nil {
			return nil, err
		}
		return nil, broker.Commit(ctx)
	}))
	mux.Handle("POST "+wire.Prefix+"topics/grow", httpapi.WithBody(func(ctx context.Context, t wire.Topic) (any, error) {
		return nil, r.routes.WithFixedTable(ctx, func(table *router.Table) error {
			if _, moving := table.ReadsFrom(t.Topic); moving || table.IsRemote(t.Topic) {
				return record.Invalid("the topic %s is in Kafka or on its way, and only the embedded broker can grow one", t.Topic)
			}
			if err := broker.Grow(ctx, t.Topic, t.Queues); err != nil {
				return err
			}
			return broker.Commit(ctx)
		})
	}))
	return mux
}

// requireFedHere fails if the embedded broker gets no more messages of a topic, and says where they go. Without it, a
// consumer would wait for ever.
func (r *Router) requireFedHere(topic string) error {
	if reason, retired := r.retired.Load(topic); retired {
		return record.Invalid("the topic %s gets no more messages: %s", topic, reason)
	}
	if table := r.routes.Table(); table.IsRemote(topic) {
		return record.Invalid("the topic %s has moved to %s, and this needs the embedded broker; use Kafka's own tools", topic, table.Destination(topic))
	}
	return nil
}

// admitGroup is requireFedHere, except that a group which exists may finish its messages.
func (r *Router) admitGroup(group, topic string) error {
	if _, err := r.embedded.groups.Find(group, topic); err == nil {
		return nil
	}
	return r.requireFedHere(topic)
}

// gather lists what each broker has of the topics that are read there.
func gather[T any](r *Router, list func(lister) ([]T, error), topicOf func(T) string) ([]T, error) {
	table, all := r.routes.Table(), []T{}
	backends := table.Backends()
	for _, backend := range backends {
		listed, ok := adapterOf(backend).queue().(lister)
		if !ok {
			return nil, record.Invalid("only the source lists topics and groups")
		}
		some, err := list(listed)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(some, func(item T) bool {
			read, _ := table.ReadsFrom(topicOf(item))
			return read != backend
		})...)
	}
	if len(backends) > 1 {
		slices.SortStableFunc(all, func(a, b T) int { return strings.Compare(topicOf(a), topicOf(b)) })
	}
	return all, nil
}
