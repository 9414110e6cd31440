package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	// askTimeout bounds one question to a coordinator, which may be frozen.
	askTimeout = 5 * time.Second
	renewAfter = time.Second
)

// coordinators is the client that asks about groups of which it is no member. It remembers each group's coordinator,
// and for these requests does not forget one that has died. So a failure has it replaced.
type coordinators struct {
	mu     sync.Mutex
	client *kadm.Client
	since  time.Time
	failed bool
}

func (c *Cluster) askGroups(ctx context.Context, ask func(context.Context, *kadm.Client) error) error {
	client, err := c.groupsClient()
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if err = ask(bounded, client); err != nil && ctx.Err() == nil {
		c.groups.mu.Lock()
		defer c.groups.mu.Unlock()
		c.groups.failed = c.groups.failed || c.groups.client == client
	}
	return err
}

func (c *Cluster) groupsClient() (*kadm.Client, error) {
	g := &c.groups
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := c.life.Err(); err != nil || g.client != nil && (!g.failed || time.Since(g.since) < renewAfter) {
		return g.client, err
	}
	fresh, err := c.connect(c.life)
	if err != nil {
		return nil, err
	}
	if g.client != nil {
		g.client.Close()
	}
	g.client, g.since, g.failed = kadm.NewClient(fresh), time.Now(), false
	return g.client, nil
}

func (g *coordinators) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.client != nil {
		g.client.Close()
	}
}
