package operation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"time"

	"tailrace/indexer"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
)

const (
	progressEvery   = 250 * time.Millisecond
	maxRequestBytes = 4 << 10
	// writeTimeout keeps a caller that does not read from holding up a reload.
	writeTimeout = 2 * time.Second
)

// A Service serves the operations over HTTP.
type Service struct {
	current *stages.Current
	jobs    func(*indexer.Status) []lagmon.Job
}

// NewService makes a Service. jobs lists an index's unfinished jobs with their progress.
func NewService(current *stages.Current, jobs func(*indexer.Status) []lagmon.Job) *Service {
	return &Service{current: current, jobs: jobs}
}

// Handlers returns the handler of each operation by its name, which must be the last element of its path.
func (s *Service) Handlers() map[string]http.Handler {
	return map[string]http.Handler{"resync": s.handler(s.resync), "reindex": s.handler(s.reindex), "verify": s.handler(verify)}
}

type operator func(ctx context.Context, indexes stages.IndexManager, request Request, tell func(Update)) error

// handler answers with a line of JSON for each update. A copy goes on if the caller leaves.
func (s *Service) handler(operate operator) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		out, begun := json.NewEncoder(w), false
		fail := func(status int, err error) {
			if !begun {
				w.WriteHeader(status)
			}
			_ = out.Encode(map[string]string{"error": err.Error()}) // the caller may have left
		}
		var request Request
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil {
			fail(http.StatusBadRequest, fmt.Errorf(`the body must be JSON such as {"index": "products"}: %w`, err))
			return
		}
		if err := request.Validate(path.Base(r.URL.Path)); err != nil {
			fail(http.StatusBadRequest, err)
			return
		}
		ctx, running, release, err := s.current.Hold(r.Context())
		if err != nil {
			fail(http.StatusServiceUnavailable, err)
			return
		}
		defer release()
		var toldAt time.Time
		err = operate(ctx, running.Indexes, request, func(update Update) {
			if update.Outcome != nil || time.Since(toldAt) >= progressEvery {
				begun, toldAt = true, time.Now()
				_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
				_ = out.Encode(update)
				_ = http.NewResponseController(w).Flush()
			}
		})
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
		switch {
		case err == nil:
			_ = out.Encode(map[string]bool{"finished": true})
		case ctx.Err() != nil: // the process or its stages are stopping, and the caller should ask the next
			panic(http.ErrAbortHandler)
		case errors.Is(err, indexer.ErrUnknownIndex):
			fail(http.StatusNotFound, err)
		case errors.Is(err, indexer.ErrRefused):
			fail(http.StatusConflict, err)
		default:
			fail(http.StatusInternalServerError, err)
		}
	})
}
