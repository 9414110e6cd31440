// Package engine makes the requests that Elasticsearch and OpenSearch have in common.
package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"

	"tailrace/internal/cause"
	"tailrace/internal/config"
)

const (
	requestTimeout = 90 * time.Second
	maxReplyBytes  = 256 << 20
	// Above askFirstBytes the engine may refuse a body before it is sent, where it would otherwise cut the connection.
	askFirstBytes = 8 << 20
)

// A Client talks to one cluster, through any of its nodes.
type Client struct {
	transport *elastictransport.Client
	http      *http.Transport
	nodes     int
	// answeredAt is when a request last succeeded.
	answeredAt atomic.Pointer[time.Time]
	// copiesSegments has the names of the indexes that use segment replication.
	copiesSegments sync.Map
}

// New makes a client. It sends nothing yet.
func New(ctx context.Context, target config.Target) (*Client, error) {
	c := &Client{nodes: len(target.URLs), http: &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second, KeepAlive: 15 * time.Second}).DialContext,
		TLSClientConfig:       target.TLS,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: time.Second,
		MaxIdleConnsPerHost:   16,
		IdleConnTimeout:       30 * time.Second,
		DisableCompression:    true,
		WriteBufferSize:       64 << 10,
	}}
	signer, err := newSigner(ctx, target, c.http)
	if err != nil {
		return nil, err
	}
	c.transport, err = elastictransport.NewClient(elastictransport.WithURLs(target.URLs...), elastictransport.WithDisableRetry(),
		elastictransport.WithTransport(signer), elastictransport.WithUserAgent("tailrace"))
	return c, err
}

// Close drops the idle connections.
func (c *Client) Close() {
	_ = c.transport.Close(context.Background()) // it has nothing to flush
	c.http.CloseIdleConnections()
}

// An Error is the engine's refusal of a request or of one item. An item's Reason may quote the document.
type Error struct {
	Status int    `json:"-"`
	Type   string `json:"type"`
	Reason string `json:"reason"`
	Cause  *Error `json:"caused_by"`
	// request is the kind of request that was refused. An item's is the zero value, dataRequest.
	request requestKind
}

func (e *Error) Error() string {
	text := fmt.Sprintf("the search engine answered %d", e.Status)
	if e.Type != "" || e.Reason != "" {
		text += ", " + e.publicWords()
	}
	switch {
	case e.Status == http.StatusUnauthorized:
		text += ". To fix it: correct the user and password, or the api_key, under target"
	case e.Type == "security_exception":
		text += ". To fix it: give the user the privileges manage, read and write on the index's name followed by *"
	}
	return text
}

// Explain gives the engine's own words, down to the first cause. They may hold row data, which those of Error never do.
func (e *Error) Explain() string {
	const maxReasonBytes = 1000
	text := e.Type + ": " + e.Reason[:min(len(e.Reason), maxReasonBytes)]
	if e.Cause != nil {
		text += "; " + e.Cause.Explain()
	}
	return text
}

// StatusOf gives the HTTP status behind an error, or 0 if there was no answer.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// send makes one request, of the next node if one cannot be reached, and appends the answer to reply.
func (c *Client) send(ctx context.Context, method, path, contentType string, body []byte, reply *bytes.Buffer) (err error) {
	defer cause.Await(ctx, cause.Engine)()
	defer func() { err = cause.From(cause.Engine, err) }()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var response *http.Response
	for range c.nodes {
		var request *http.Request
		if request, err = http.NewRequestWithContext(ctx, method, path, bytes.NewReader(body)); err != nil {
			return err
		}
		request.Header.Set("Content-Type", contentType)
		if len(body) > askFirstBytes {
			request.Header.Set("Expect", "100-continue")
		}
		response, err = c.transport.Perform(request)
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("the search engine is not reachable: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if _, err := reply.ReadFrom(io.LimitReader(response.Body, maxReplyBytes)); err != nil {
		return fmt.Errorf("the search engine's answer broke off: %w", err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		c.answeredAt.Store(new(time.Now()))
		return nil
	}
	var refused struct{ Error Error }
	_ = json.Unmarshal(reply.Bytes(), &refused) // a proxy's page has only its status to tell
	refused.Error.Status, refused.Error.request = response.StatusCode, kindOf(method, path, body)
	return &refused.Error
}

// call sends request as JSON and decodes the answer into reply. Either may be nil.
func (c *Client) call(ctx context.Context, method, path string, request, reply any) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	var answer bytes.Buffer
	if err := c.send(ctx, method, path, "application/json", body, &answer); err != nil || reply == nil {
		return err
	}
	decoder := json.NewDecoder(&answer)
	decoder.UseNumber()
	if err := decoder.Decode(reply); err != nil {
		return fmt.Errorf("the answer to %s %s is not a search engine's: check target.url", method, path)
	}
	return nil
}

func pathOf(index, rest string) string { return "/" + url.PathEscape(index) + rest }

// An Object is a JSON object of settings or mappings.
type Object = map[string]any
