package httpapi

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
	"tailrace/queue/internal/wire"
)

// Routes are endpoints by their method and their path under wire.Prefix, such as "GET state".
type Routes map[string]Endpoint

// NewMux serves all of these routes.
func NewMux(all ...Routes) *http.ServeMux {
	mux := http.NewServeMux()
	for _, routes := range all {
		for pattern, serve := range routes {
			method, path, _ := strings.Cut(pattern, " ")
			mux.Handle(method+" "+wire.Prefix+path, serve)
		}
	}
	return mux
}

// An Admin changes topics and groups. It is a *queue.Broker.
type Admin interface {
	EnsureTopic(ctx context.Context, topic string, queues int) error
	Grow(ctx context.Context, topic string, queues int) error
	DeleteTopic(ctx context.Context, topic string) error
	EnsureGroup(ctx context.Context, group, topic string) error
	Reset(ctx context.Context, group, topic string, to time.Time) ([]int64, error)
	DeleteGroup(ctx context.Context, group string) error
}

// StoreRoutes serve the changes to a broker's log, and its state.
func StoreRoutes(admin Admin, log *store.Store) Routes {
	s := storeRoutes{log}
	return Routes{
		"POST topics": WithBody(func(ctx context.Context, t wire.Topic) (any, error) {
			return s.committed(ctx, admin.EnsureTopic(ctx, t.Topic, t.Queues))
		}),
		"POST topics/grow": WithBody(func(ctx context.Context, t wire.Topic) (any, error) {
			return s.committed(ctx, admin.Grow(ctx, t.Topic, t.Queues))
		}),
		"DELETE topics": s.serveDelete("topic", admin.DeleteTopic),
		"POST groups": WithBody(func(ctx context.Context, g wire.Group) (any, error) {
			return s.committed(ctx, admin.EnsureGroup(ctx, g.Group, g.Topic))
		}),
		"POST groups/reset": WithBody(func(ctx context.Context, g wire.Group) (any, error) {
			if g.To == nil {
				return nil, record.Invalid(`a reset needs a time in "to"`)
			}
			return admin.Reset(ctx, g.Group, g.Topic, *g.To)
		}),
		"DELETE groups":     s.serveDelete("group", admin.DeleteGroup),
		"POST append":       s.serveAppend,
		"GET state":         s.serveState,
		"POST state/find":   s.serveFindState,
		"GET state/version": s.serveStateVersion,
	}
}

type storeRoutes struct{ log *store.Store }

// committed makes a change survive a kill before it is confirmed, since a client could not tell that one had happened.
func (s storeRoutes) committed(ctx context.Context, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return nil, s.log.Commit(ctx)
}

func (s storeRoutes) serveDelete(kind string, remove func(context.Context, string) error) Endpoint {
	return func(c *Call) (any, error) {
		if c.Text(kind) == "" {
			return nil, record.Invalid("the parameter %s is missing", kind)
		}
		return s.committed(c.Context(), remove(c.Context(), c.Text(kind)))
	}
}

func (s storeRoutes) serveAppend(c *Call) (any, error) {
	var request wire.Batch
	if err := c.Decode(&request, wire.MaxAppendBytes); err != nil {
		return nil, err
	}
	return s.committed(c.Context(), s.log.Append(c.Context(), request.Entries()))
}

func (s storeRoutes) serveState(c *Call) (any, error) {
	entries := []wire.Change{}
	for key, value := range s.log.State().Under(c.Text("prefix")) {
		entries = append(entries, wire.Change{Key: wire.Bytes(key), Value: wire.Bytes(value)})
	}
	return entries, s.log.Err()
}

func (s storeRoutes) serveFindState(c *Call) (any, error) {
	var search wire.Search
	if err := c.Decode(&search, wire.MaxAppendBytes); err != nil {
		return nil, err
	}
	names := make([][]byte, len(search.Names))
	for i, name := range search.Names {
		names[i] = name
	}
	found, total, err := s.log.FindState(string(search.Prefix), names)
	reply := wire.Found{Entries: []wire.Change{}, Total: total}
	for name, value := range found {
		reply.Entries = append(reply.Entries, wire.Change{Key: wire.Bytes(string(search.Prefix) + name), Value: value})
	}
	return reply, err
}

func (s storeRoutes) serveStateVersion(c *Call) (any, error) {
	seen, wait := c.Count("seen", 0), c.Wait()
	if c.Err() != nil {
		return nil, c.Err()
	}
	ctx, cancel := context.WithTimeout(c.Context(), wait)
	defer cancel()
	version, err := s.log.WatchState(ctx, c.Text("prefix"), uint64(seen))
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return wire.Version{Version: version}, err
}
