package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// askTimeout bounds one question to a coordinator, which may be frozen.
	askTimeout = 5 * time.Second
	renewAfter = time.Second
)

// coordinators is the client that asks about groups of which it is no member. It remembers each group's coordinator,
// and for these requests does not forget one that has died. So a failure has it replaced.
type coordinators struct {
	options Options
	life    context.Context

	mu     sync.Mutex
	client *kadm.Client
	since  time.Time
	failed bool
}

func (g *coordinators) ask(ctx context.Context, question func(context.Context, *kadm.Client) error) error {
	client, err := g.current()
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if err = question(bounded, client); err != nil && ctx.Err() == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.failed = g.failed || g.client == client
	}
	return err
}

func (g *coordinators) current() (*kadm.Client, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.life.Err(); err != nil || g.client != nil && (!g.failed || time.Since(g.since) < renewAfter) {
		return g.client, err
	}
	fresh, err := g.options.connect(g.life)
	if err != nil {
		return nil, err
	}
	if g.client != nil {
		g.client.Close()
	}
	g.client, g.since, g.failed = kadm.NewClient(fresh), time.Now(), false
	return g.client, nil
}

// fetchCommits gives the failures as each group's answer.
func (g *coordinators) fetchCommits(ctx context.Context, groups ...string) (fetched kadm.FetchOffsetsResponses) {
	_ = g.ask(ctx, func(ctx context.Context, admin *kadm.Client) error {
		fetched = admin.FetchManyOffsets(ctx, groups...)
		for _, answer := range fetched {
			if answer.Err != nil && !errors.Is(answer.Err, kerr.GroupIDNotFound) {
				return answer.Err
			}
		}
		return nil
	})
	return fetched
}

// describe gives no members for a group that did not answer, or that nobody has joined yet.
func (g *coordinators) describe(ctx context.Context, groups ...string) (described kadm.DescribedGroups) {
	_ = g.ask(ctx, func(ctx context.Context, admin *kadm.Client) (err error) {
		described, err = admin.DescribeGroups(ctx, groups...)
		return err
	})
	return described
}

func (g *coordinators) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.client != nil {
		g.client.Close()
	}
}
