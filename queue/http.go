package queue

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/wire"
)

// Handler serves the broker's HTTP API, whose paths all start with /v1/queue/. It checks no credentials: put a guard
// in front. A long poll lasts up to a minute, unless its request's context ends or the broker closes.
func (b *Broker) Handler() http.Handler {
	// The routes that take or give this package's own types are declared here.
	return httpapi.NewMux(httpapi.StoreRoutes(b, b.store), httpapi.MemberRoutes(b.groups), httpapi.Routes{
		"GET log":      func(*httpapi.Call) (any, error) { return b.Log(), nil },
		"GET topics":   func(c *httpapi.Call) (any, error) { return b.Topics(c.Context()) },
		"GET groups":   func(c *httpapi.Call) (any, error) { return b.Groups(c.Context()) },
		"GET offsets":  func(c *httpapi.Call) (any, error) { return b.Offsets(c.Context(), c.Text("group"), c.Text("topic")) },
		"GET pull":     b.servePull,
		"GET query":    b.serveQuery,
		"POST members": b.serveJoin,
	})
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

func (b *Broker) serveJoin(c *httpapi.Call) (any, error) {
	var j wire.Join
	if err := c.Decode(&j, wire.MaxRequestBytes); err != nil {
		return nil, err
	}
	return b.joinRemote(c, j)
}

func (b *Broker) joinRemote(c *httpapi.Call, j wire.Join) (any, error) {
	subscription := Subscription{
		Group: j.Group, Topic: j.Topic, Name: cmp.Or(j.Name, c.RemoteAddr), Mode: j.Mode, Allocation: Allocation(j.Allocation),
		Lease: wire.Milliseconds(j.LeaseMs), Filter: Filter{j.Tags, j.SQL}, Rate: j.Rate, FromOldest: j.FromOldest,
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
