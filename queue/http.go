package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"tailrace/queue/internal/record"
	"tailrace/queue/internal/wire"
)

// replyTimeout bounds how long a frozen client can keep a reply in memory.
const replyTimeout = time.Minute

// failures gives each error its code and status, for the server and back again for the client.
var failures = []struct {
	err    error
	code   string
	status int
}{
	{ErrInvalid, "invalid", http.StatusBadRequest},
	{ErrNotFound, "not_found", http.StatusNotFound},
	{ErrConflict, "conflict", http.StatusConflict},
	{ErrLeaseLost, "lease_lost", http.StatusGone},
	{ErrGroupExpired, "group_expired", http.StatusGone},
	{ErrTooLarge, "too_large", http.StatusRequestEntityTooLarge},
	{ErrDamaged, "damaged", http.StatusInternalServerError},
}

// Handler serves the broker's HTTP API, whose paths all start with /v1/queue/. It checks no credentials: put a guard
// in front. A long poll lasts up to a minute, unless its request's context ends or the broker closes.
func (b *Broker) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range b.routes() {
		method, path, _ := strings.Cut(pattern, " ")
		mux.Handle(method+" "+wire.Prefix+path, serve)
	}
	return mux
}

// An endpoint returns what to send as JSON, nil for an empty object, or a body that is already encoded.
type endpoint func(*call) (any, error)

type encodedReply struct {
	contentType string
	body        []byte
}

func asJSON(value any) (encodedReply, error) {
	body, err := json.Marshal(value)
	return encodedReply{"application/json", append(body, '\n')}, err
}

func (serve endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	result, err := serve(&call{Request: r, writer: w})
	if err != nil {
		status, result = describeFailure(err)
	} else if result == nil {
		result = struct{}{}
	}
	reply, encoded := result.(encodedReply)
	if !encoded {
		if reply, err = asJSON(result); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	w.Header().Set("Content-Type", reply.contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(reply.body)))
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(replyTimeout)) // not every writer has deadlines
	w.WriteHeader(status)
	_, _ = w.Write(reply.body) // a client that has gone asks again
}

func describeFailure(err error) (int, wire.Failure) {
	for _, f := range failures {
		if errors.Is(err, f.err) {
			return f.status, wire.Failure{Code: f.code, Message: err.Error()}
		}
	}
	return http.StatusServiceUnavailable, wire.Failure{Code: "unavailable", Message: err.Error()}
}

// A call reads a request's parameters, and keeps the first thing that is wrong with them.
type call struct {
	*http.Request
	writer http.ResponseWriter
	err    error
}

func (c *call) text(name string) string { return c.URL.Query().Get(name) }

func parameter[T any](c *call, name, wanted string, fallback T, parse func(string) (T, error)) T {
	text := c.text(name)
	if text == "" {
		return fallback
	}
	value, err := parse(text)
	if err != nil && c.err == nil {
		c.err = record.Invalid("the parameter %s must be %s", name, wanted)
	}
	return value
}

func parseCount(text string) (int, error) {
	count, err := strconv.ParseUint(text, 10, 62)
	return int(count), err
}

func (c *call) count(name string, fallback int) int {
	return parameter(c, name, "a whole number, not negative", fallback, parseCount)
}

func (c *call) wait() time.Duration {
	return min(parameter(c, "wait", "a duration such as 10s", 0, time.ParseDuration), maxWait)
}

// decode reads a JSON body. An empty one is an empty object.
func (c *call) decode(into any, limit int64) error {
	tooLarge := fmt.Errorf("%w: this request may have %d bytes", ErrTooLarge, limit)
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

func withBody[T any](serve func(context.Context, T) (any, error)) endpoint {
	return func(c *call) (any, error) {
		var body T
		if err := c.decode(&body, wire.MaxRequestBytes); err != nil {
			return nil, err
		}
		return serve(c.Context(), body)
	}
}
