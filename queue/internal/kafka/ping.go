package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Ping returns nil as soon as any broker answers. It asks them all at once, so that a frozen one delays nothing.
func (c *Cluster) Ping(ctx context.Context) (err error) {
	brokers := c.client.DiscoveredBrokers()
	if len(brokers) == 0 {
		return c.client.Ping(ctx)
	}
	// The other requests are left to end with ctx, which the caller bounds.
	outcomes := make(chan error, len(brokers))
	for _, broker := range brokers {
		go func() {
			_, err := broker.Request(ctx, kmsg.NewPtrApiVersionsRequest())
			outcomes <- err
		}()
	}
	for range brokers {
		if err = <-outcomes; err == nil {
			return nil
		}
	}
	return err
}
