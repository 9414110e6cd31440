package queue

import (
	"context"
	"crypto/tls"
	"net/url"
	"sync"
	"time"

	"tailrace/queue/internal/allocate"
	"tailrace/queue/internal/httpapi"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/remote"
	"tailrace/queue/internal/wire"
)

// closeTimeout is how long a consumer that stops has to store its progress.
const closeTimeout = 5 * time.Second

// A Client is a Queue whose broker runs in another process. Its consumers outlast the broker's restarts and the
// network's faults. Every other call is tried once, and fails with ErrUnreachable.
type Client struct {
	api       *httpapi.Client
	consumers *remote.Pool

	open       context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	mu        sync.Mutex
	log       LogProgress
	logAt     time.Time
	askingLog bool
}

// Dial returns a client for the broker at an address such as http://broker:8470. It connects when first used.
// The token may be empty, and tlsConfig nil for the system's roots.
func Dial(address, token string, tlsConfig *tls.Config) (*Client, error) {
	tlsConfig = tlsConfig.Clone()
	return DialWith(address, Credentials{Token: func() string { return token }, TLS: func() *tls.Config { return tlsConfig }})
}

// Credentials may change while a Client is in use. Each function is called for every request, and may be nil.
type Credentials struct {
	// Token gives the broker's token.
	Token func() string
	// TLS must return the same pointer for as long as the settings stay the same.
	TLS func() *tls.Config
	// Setting says where the token comes from, for the error when a broker refuses it.
	Setting string
}

// DialWith is Dial for a token and certificates that are rotated.
func DialWith(address string, credentials Credentials) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil {
		return nil, record.Invalid("the broker's address must look like http://host:8470 or https://host:8470")
	}
	c := &Client{}
	c.open, c.cancel = context.WithCancel(context.Background())
	c.api = httpapi.NewClient(c.open, base, httpapi.Credentials(credentials))
	c.consumers = remote.NewPool(c.open, c.api)
	return c, nil
}

// Close ends the client's consumers, giving them five seconds to store their progress, and its connections.
func (c *Client) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	err := c.consumers.Close(ctx)
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.background.Wait()
	c.api.CloseIdleConnections()
	return err
}

// Subscribe implements Queue. It fails if the broker is unreachable now. Later the consumer joins again by itself,
// for as long as its group exists.
func (c *Client) Subscribe(ctx context.Context, subscription Subscription) (Consumer, error) {
	s, terms, err := subscription.withListener()
	if err != nil {
		return nil, err
	}
	join := wire.Join{
		Group: s.Group, Topic: s.Topic, Name: s.Name, Mode: s.Mode, Allocation: allocate.Settings(s.Allocation),
		LeaseMs: int32(terms.Lease.Milliseconds()), Tags: s.Filter.Tags, SQL: s.Filter.SQL, Rate: s.Rate, FromOldest: s.FromOldest,
	}
	consumer, err := c.consumers.Subscribe(ctx, join, func(d *remote.Delivery) { s.Listener(d) }, s.OnError)
	if err != nil {
		return nil, err
	}
	return consumer, nil
}
