// Package httpapi holds both ends of a call to the broker over HTTP: how a request is sent and served, and how an
// error keeps its identity on the way back. The bodies are in package wire.
package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"tailrace/queue/internal/record"
	"tailrace/queue/internal/wire"
)

// PollWait is how long a client's own long polls last.
const PollWait = 15 * time.Second

// MaxWait limits a long poll.
const MaxWait = time.Minute

// replyTimeout bounds how long a frozen client can keep a reply in memory.
const replyTimeout = time.Minute

// An Endpoint returns what to send as JSON, nil for an empty object, or a body that is already encoded.
type Endpoint func(*Call) (any, error)

// A Reply is a body that is already encoded.
type Reply struct {
	ContentType string
	Body        []byte
}

// AsJSON encodes a value at once, for a caller that must then release its memory.
func AsJSON(value any) (Reply, error) {
	body, err := json.Marshal(value)
	return Reply{"application/json", append(body, '\n')}, err
}

func (serve Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	result, err := serve(&Call{Request: r, writer: w})
	if err != nil {
		status, result = describeFailure(err)
	} else if result == nil {
		result = struct{}{}
	}
	reply, encoded := result.(Reply)
	if !encoded {
		if reply, err = AsJSON(result); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	w.Header().Set("Content-Type", reply.ContentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(reply.Body)))
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(replyTimeout)) // not every writer has deadlines
	w.WriteHeader(status)
	_, _ = w.Write(reply.Body) // a client that has gone asks again
}

// A Call reads a request's parameters, and keeps the first thing that is wrong with them.
type Call struct {
	*http.Request
	writer http.ResponseWriter
	err    error
}

// Err returns the first thing that was wrong with a parameter.
func (c *Call) Err() error { return c.err }

// Text reads a parameter as it is.
func (c *Call) Text(name string) string { return c.URL.Query().Get(name) }

// Parameter parses a parameter, or gives fallback if there is none. wanted describes a valid one for Err.
func Parameter[T any](c *Call, name, wanted string, fallback T, parse func(string) (T, error)) T {
	text := c.Text(name)
	if text == "" {
		return fallback
	}
	value, err := parse(text)
	if err != nil && c.err == nil {
		c.err = record.Invalid("the parameter %s must be %s", name, wanted)
	}
	return value
}

// ParseCount parses a whole number that is not negative.
func ParseCount(text string) (int, error) {
	count, err := strconv.ParseUint(text, 10, 62)
	return int(count), err
}

// Count reads a parameter with ParseCount.
func (c *Call) Count(name string, fallback int) int {
	return Parameter(c, name, "a whole number, not negative", fallback, ParseCount)
}

// Wait reads how long a long poll may last.
func (c *Call) Wait() time.Duration {
	return min(Parameter(c, "wait", "a duration such as 10s", 0, time.ParseDuration), MaxWait)
}

// Decode reads a JSON body. An empty one is an empty object.
func (c *Call) Decode(into any, limit int64) error {
	tooLarge := fmt.Errorf("%w: this request may have %d bytes", record.ErrTooLarge, limit)
	if c.ContentLength > limit {
		return tooLarge
	}
	decoder := json.NewDecoder(http.MaxBytesReader(c.writer, c.Body, limit))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			return record.Invalid("the body has more than one JSON value")
		}
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	if !errors.Is(err, io.EOF) {
		return record.Invalid("the body is not the JSON that this path takes: %v", err)
	}
	return nil
}

// WithBody makes an Endpoint that takes a JSON body.
func WithBody[T any](serve func(context.Context, T) (any, error)) Endpoint {
	return func(c *Call) (any, error) {
		var body T
		if err := c.Decode(&body, wire.MaxRequestBytes); err != nil {
			return nil, err
		}
		return serve(c.Context(), body)
	}
}
