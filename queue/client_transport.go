package queue

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/wire"
)

const (
	// requestTimeout is how long the broker has to answer, beyond any wait that the request asks for.
	requestTimeout = 30 * time.Second
	closeTimeout   = 5 * time.Second
)

// A Client is a Queue whose broker runs in another process. Its consumers outlast the broker's restarts and the
// network's faults. Every other call is tried once, and fails with ErrUnreachable.
type Client struct {
	base  *url.URL
	token string
	http  *http.Client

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
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: closeTimeout}).DialContext,
		TLSClientConfig: tlsConfig.Clone(), TLSHandshakeTimeout: 2 * closeTimeout, ForceAttemptHTTP2: true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: closeTimeout, PingTimeout: closeTimeout},
		MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute, DisableCompression: true,
	}
	c := &Client{base: base, token: token, consumers: map[*remoteConsumer]struct{}{}, http: &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	c.open, c.cancel = context.WithCancel(context.Background())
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
	c.http.CloseIdleConnections()
	return err
}

type request struct {
	method    string // GET if empty
	path      string
	query     url.Values
	body      any
	accept    string
	wait      time.Duration
	noTimeout bool // the broker may rightly take any time
}

func (c *Client) get(ctx context.Context, path string, query url.Values, reply any) error {
	return c.call(ctx, request{path: path, query: query}, reply)
}

func (c *Client) post(ctx context.Context, path string, body, reply any) error {
	return c.call(ctx, request{method: http.MethodPost, path: path, body: body}, reply)
}

func (c *Client) call(ctx context.Context, r request, reply any) error {
	data, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	if reply == nil {
		reply = &struct{}{}
	}
	if json.Unmarshal(data, reply) != nil {
		return fmt.Errorf("%s does not answer like a Tailrace broker; check the address", c.base.Host)
	}
	return nil
}

func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	var body []byte
	if r.body != nil {
		var err error
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
		if len(body) > wire.MaxAppendBytes {
			return nil, fmt.Errorf("%w: a request over the network may have %d bytes", ErrTooLarge, wire.MaxAppendBytes)
		}
	}
	status, data, err := c.exchange(ctx, r, body)
	switch {
	case err == nil && status == http.StatusOK:
		return data, nil
	case c.open.Err() != nil:
		return nil, ErrClosed
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		return nil, c.failure(status, data)
	}
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err // the URL can hold a key
	}
	// The cause is only text, so that the client's own timeout is not taken for the caller's.
	return nil, fmt.Errorf("%w at %s: %s", ErrUnreachable, c.base.Host, err.Error())
}

func (c *Client) exchange(ctx context.Context, r request, body []byte) (status int, data []byte, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	if c.open.Err() != nil {
		return 0, nil, ErrClosed
	}
	if !r.noTimeout {
		ctx, cancel = context.WithTimeout(ctx, r.wait+requestTimeout)
		defer cancel()
	}
	target := c.base.JoinPath(wire.Prefix, r.path)
	target.RawQuery = r.query.Encode()
	outgoing, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	outgoing.Header.Set("Accept", cmp.Or(r.accept, "application/json"))
	if c.token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.token)
	}
	reply, err := c.http.Do(outgoing)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = reply.Body.Close() }() // all that matters has been read
	buffer := bytes.NewBuffer(make([]byte, 0, max(0, min(reply.ContentLength, wire.MaxReplyBytes))+bytes.MinRead))
	_, err = buffer.ReadFrom(http.MaxBytesReader(nil, reply.Body, wire.MaxReplyBytes))
	return reply.StatusCode, buffer.Bytes(), err
}

// A remoteError has the broker's words, and the identity of the error that it had there.
type remoteError struct {
	kind    error
	message string
}

func (e remoteError) Error() string { return e.message }
func (e remoteError) Unwrap() error { return e.kind }

func (c *Client) failure(status int, body []byte) error {
	var failure wire.Failure
	if json.Unmarshal(body, &failure) != nil || failure.Message == "" {
		failure.Message = strings.ToLower(http.StatusText(status))
	}
	for _, known := range failures {
		if known.code == failure.Code {
			return remoteError{known.err, failure.Message}
		}
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("the broker at %s refuses the token (%s); give the one in its configuration", c.base.Host, failure.Message)
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return fmt.Errorf("%w at %s: %s", ErrUnreachable, c.base.Host, failure.Message)
	}
	return fmt.Errorf("%s answers %d (%s), so it may be no Tailrace broker; check the address", c.base.Host, status, failure.Message)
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
