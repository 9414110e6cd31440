package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"tailrace/internal/secret"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
	"tailrace/queue/internal/wire"
)

const (
	// requestTimeout is how long the broker has to answer, beyond any wait that the request asks for.
	requestTimeout = 30 * time.Second
	connectTimeout = 5 * time.Second
)

// Credentials are asked for at each request. The zero value has no token, and trusts the system's authorities.
type Credentials struct {
	Token   func() string
	TLS     func() *tls.Config
	Setting string
}

func (c Credentials) token() string {
	if c.Token == nil {
		return ""
	}
	return c.Token()
}

func (c Credentials) tls() *tls.Config {
	if c.TLS == nil {
		return nil
	}
	return c.TLS()
}

// A Client sends requests to one broker, and tries each once.
type Client struct {
	base        *url.URL
	credentials Credentials
	http        *http.Client
	open        context.Context
}

// NewClient makes a Client. When open ends, so do all its calls, with store.ErrClosed.
func NewClient(open context.Context, base *url.URL, credentials Credentials) *Client {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: 2 * connectTimeout, ForceAttemptHTTP2: true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: connectTimeout, PingTimeout: connectTimeout},
		MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute, DisableCompression: true,
	}
	return &Client{base: base, credentials: credentials, open: open, http: &http.Client{
		Transport:     secret.NewTransport(transport, credentials.tls),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// CloseIdleConnections closes the connections that no call is using.
func (c *Client) CloseIdleConnections() { c.http.CloseIdleConnections() }

// A Request is one call. Its Path follows wire.Prefix, and its Body is sent as JSON.
type Request struct {
	Method    string // GET if empty
	Path      string
	Query     url.Values
	Body      any
	Accept    string
	Wait      time.Duration
	NoTimeout bool // the broker may rightly take any time
}

// Get is Call for a GET.
func (c *Client) Get(ctx context.Context, path string, query url.Values, reply any) error {
	return c.Call(ctx, Request{Path: path, Query: query}, reply)
}

// Post is Call for a POST.
func (c *Client) Post(ctx context.Context, path string, body, reply any) error {
	return c.Call(ctx, Request{Method: http.MethodPost, Path: path, Body: body}, reply)
}

// Call sends a request, and decodes the JSON answer into reply unless that is nil.
func (c *Client) Call(ctx context.Context, r Request, reply any) error {
	data, err := c.Send(ctx, r)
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

// Send sends a request, and returns the body of the answer.
func (c *Client) Send(ctx context.Context, r Request) ([]byte, error) {
	var body []byte
	if r.Body != nil {
		var err error
		if body, err = json.Marshal(r.Body); err != nil {
			return nil, err
		}
		if len(body) > wire.MaxAppendBytes {
			return nil, fmt.Errorf("%w: a request over the network may have %d bytes", record.ErrTooLarge, wire.MaxAppendBytes)
		}
	}
	status, data, err := c.exchange(ctx, r, body)
	switch {
	case err == nil && status == http.StatusOK:
		return data, nil
	case c.open.Err() != nil:
		return nil, store.ErrClosed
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

func (c *Client) exchange(ctx context.Context, r Request, body []byte) (status int, data []byte, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	if c.open.Err() != nil {
		return 0, nil, store.ErrClosed
	}
	if !r.NoTimeout {
		ctx, cancel = context.WithTimeout(ctx, r.Wait+requestTimeout)
		defer cancel()
	}
	target := c.base.JoinPath(wire.Prefix, r.Path)
	target.RawQuery = r.Query.Encode()
	outgoing, err := http.NewRequestWithContext(ctx, r.Method, target.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	outgoing.Header.Set("Accept", cmp.Or(r.Accept, "application/json"))
	if token := c.credentials.token(); token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+token)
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
