package queue

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
)

// closeTimeout is how long a consumer that stops has to store its progress.
const closeTimeout = 5 * time.Second

// A Client is a Queue whose broker runs in another process. Its consumers outlast the broker's restarts and the
// network's faults. Every other call is tried once, and fails with ErrUnreachable.
type Client struct {
	api *httpapi.Client

	open       context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	released   notify.Signal // a delivery's memory

	mu        sync.Mutex
	consumers map[*remoteConsumer]struct{}
	heldBytes int // by the deliveries of all consumers
	log       LogProgress
	logAt     time.Time
	askingLog bool
}

// Dial returns a client for the broker at an address such as http://broker:8470. It connects when first used.
// The token may be empty, and tlsConfig nil for the system's roots.
func Dial(address, token string, tlsConfig *tls.Config) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil {
		return nil, record.Invalid("the broker's address must look like http://host:8470 or https://host:8470")
	}
	c := &Client{consumers: map[*remoteConsumer]struct{}{}}
	c.open, c.cancel = context.WithCancel(context.Background())
	c.api = httpapi.NewClient(c.open, base, token, tlsConfig)
	return c, nil
}

// Close ends the client's consumers, giving them five seconds to store their progress, and its connections.
func (c *Client) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	c.mu.Lock()
	consumers := slices.Collect(maps.Keys(c.consumers))
	c.mu.Unlock()
	var err error
	for _, consumer := range consumers {
		err = cmp.Or(err, consumer.Close(ctx))
	}
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.background.Wait()
	c.api.CloseIdleConnections()
	return err
}

// passing reports whether trying again may help. A damaged broker restarts.
func passing(err error) bool { return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrDamaged) }

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
