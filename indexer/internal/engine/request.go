package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"tailrace/internal/cause"
)

const (
	requestTimeout = 90 * time.Second
	maxReplyBytes  = 256 << 20
	// Above askFirstBytes the engine may refuse a body before it is sent, where it would otherwise cut the connection.
	askFirstBytes = 8 << 20
)

// An exchange is the esapi.Transport of one request. It records what esapi built, for the text of an error.
type exchange struct {
	client       *Client
	method, path string
	kind         requestKind
	node         *url.URL    // where the last attempt went
	sent         http.Header // with the credentials
}

// Perform sends the request, and tries the next node if one cannot be reached.
func (x *exchange) Perform(request *http.Request) (response *http.Response, err error) {
	if body, failed := request.Body.(unencodable); failed {
		return nil, body.err
	}
	x.method, x.path = request.Method, request.URL.EscapedPath()
	x.kind = kindOf(x.method, x.path, request.ContentLength > 0)
	if request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	if request.ContentLength > askFirstBytes {
		request.Header.Set("Expect", "100-continue")
	}
	for range x.client.nodes {
		// The transport writes the node's address and path prefix into the request, so each attempt needs its own.
		attempt := request.Clone(request.Context())
		if request.GetBody != nil {
			if attempt.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
		response, err = x.client.transport.Perform(attempt)
		x.node = attempt.URL
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" {
			break
		}
	}
	if err != nil {
		return nil, x.client.explainFailure(request.Context(), x.node, err)
	}
	if response.Request != nil {
		x.sent = response.Request.Header
	}
	return response, nil
}

// send makes the request, and appends the answer to reply.
func (x *exchange) send(ctx context.Context, request esapi.Request, reply *bytes.Buffer) (err error) {
	defer cause.Await(ctx, cause.Engine)()
	defer func() { err = cause.From(cause.Engine, err) }()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := request.Do(ctx, x)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if err := requireEngine(x.node, response.Header); err != nil {
		return err
	}
	if _, err := reply.ReadFrom(io.LimitReader(response.Body, maxReplyBytes)); err != nil {
		return fmt.Errorf("the search engine's answer broke off: %w", err)
	}
	if reply.Len() >= maxReplyBytes {
		return errReplyTooLarge
	}
	if response.StatusCode < http.StatusMultipleChoices {
		x.client.answeredAt.Store(new(time.Now()))
		return nil
	}
	refusal := x.readRefusal(response, reply.Bytes())
	if refusal.Status == http.StatusBadRequest && refusal.Type == "" { // so a proxy answers plain HTTP on its HTTPS port
		return cmp.Or[error](x.client.requirePlainHTTP(ctx, x.node), refusal)
	}
	return refusal
}

// call makes a request and decodes the answer into reply, which may be nil.
func (c *Client) call(ctx context.Context, request esapi.Request, reply any) error {
	x := exchange{client: c}
	var answer bytes.Buffer
	if err := x.send(ctx, request, &answer); err != nil || reply == nil {
		return err
	}
	decoder := json.NewDecoder(&answer)
	decoder.UseNumber()
	if err := decoder.Decode(reply); err != nil {
		return fmt.Errorf("the answer to %s %s is not a search engine's%s%s", x.method, x.path, cause.FixPrefix, addressFix)
	}
	return nil
}

// jsonBody encodes the body of a request. If that fails, the request fails with the same error and is not sent.
func jsonBody(value Object) io.Reader {
	encoded, err := json.Marshal(value)
	if err != nil {
		return unencodable{err}
	}
	return bytes.NewReader(encoded)
}

type unencodable struct{ err error }

func (u unencodable) Read([]byte) (int, error) { return 0, u.err }
func (unencodable) Close() error               { return nil }

// escape readies a name for esapi, which puts it into the path as it is. Unescaped, a "?", "#" or "/" in the name
// would send the request to another index or endpoint.
func escape(name string) string { return url.PathEscape(name) }

// only is escape for the requests that take a list of names.
func only(name string) []string { return []string{escape(name)} }

// escapedLists escapes the names, and splits them into lists that each fit into a path.
func escapedLists(names []string) (lists [][]string) {
	const maxPathBytes = 3000 // the engines take a first line of 4 KiB
	for len(names) > 0 {
		var list []string
		for size := 0; len(names) > 0 && size < maxPathBytes; names = names[1:] {
			list = append(list, escape(names[0]))
			size += 1 + len(list[len(list)-1])
		}
		lists = append(lists, list)
	}
	return lists
}
