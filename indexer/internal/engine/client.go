// Package engine makes the requests that Elasticsearch and OpenSearch have in common.
//
// Requests are built by esapi, from go-elasticsearch. That module's root client is not used, because it refuses any
// server that does not say it is Elasticsearch.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"

	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/secret"
)

// A Client talks to one cluster, through any of its nodes.
type Client struct {
	transport *elastictransport.Client
	http      *http.Client // only for closing idle connections
	signer    *signer
	nodes     int
	onNetwork bool        // false if a test stands in for the network
	supported atomic.Bool // see RequireSupported
	// answeredAt is when a request last succeeded.
	answeredAt  atomic.Pointer[time.Time]
	replication replication
	locators    sync.Map // a *Locator for each routed index, by its name
}

// New makes a client. It sends nothing yet.
func New(ctx context.Context, target config.Target) (*Client, error) {
	next := cmp.Or[http.RoundTripper](target.Transport, secret.NewTransport(&http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second, KeepAlive: 15 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: time.Second,
		MaxIdleConnsPerHost:   16,
		IdleConnTimeout:       30 * time.Second,
		DisableCompression:    true,
		WriteBufferSize:       64 << 10,
	}, target.TLS.Get))
	signer, err := newSigner(ctx, target, next)
	if err != nil {
		return nil, err
	}
	c := &Client{signer: signer, nodes: len(target.URLs), onNetwork: target.Transport == nil, http: &http.Client{Transport: next}}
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
	// fromGateway is set if Reason is not the engine's, but that of something in front of it. It is then safe to log.
	fromGateway bool
	// fix says which setting to correct, if the login or the address is at fault.
	fix string
}

func (e *Error) Error() string {
	text := fmt.Sprintf("the search engine answered %d", e.Status)
	if e.Type != "" || e.Reason != "" {
		text += ", " + e.publicWords()
	}
	switch {
	case e.fix != "":
		text += cause.FixPrefix + e.fix
	case e.Type == "security_exception":
		text += cause.FixPrefix + privilegeFix(e.Reason)
	}
	return text
}

// Explain gives the engine's own words, down to the first cause. They may hold row data, which those of Error never do.
func (e *Error) Explain() string {
	const maxReasonBytes = 1000
	text := strings.TrimPrefix(e.Type+": ", ": ") + e.Reason[:min(len(e.Reason), maxReasonBytes)]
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

// An Object is a JSON object of settings or mappings.
type Object = map[string]any
