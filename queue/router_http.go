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
	own := broker.Handler()
	mux.Handle("/", own)
	mux.HandleFunc("GET "+wire.Prefix+"pull", func(w http.ResponseWriter, request *http.Request) {
		if r.routes.Table().IsRemote(request.URL.Query().Get("topic")) {
			refuse.ServeHTTP(w, request)
		} else {
			own.ServeHTTP(w, request)
		}
	})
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
