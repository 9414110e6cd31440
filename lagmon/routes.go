package lagmon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"tailrace/lagmon/internal/dashboard"
	"tailrace/lagmon/internal/guard"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/internal/store"
	"tailrace/lagmon/report"
)

const (
	defaultWait   = 30 * time.Second
	maxWait       = 7 * 24 * time.Hour
	defaultParked = 1000
	maxParked     = 100_000
)

var pausable = []string{"read", "commit", "dispatch", "pull", "index", "copy"}

// A requestError is ErrBadRequest with words of its own.
type requestError string

func (b requestError) Error() string { return string(b) }
func (b requestError) Unwrap() error { return ErrBadRequest }

// An endpoint answers with a value to send as JSON.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	value, err := e(r)
	if list, isList := value.(guard.List); isList {
		err = list.Reply(w)
	} else if err == nil {
		guard.Reply(w, http.StatusOK, value)
	}
	if err == nil {
		return
	}
	if unknown, ok := errors.AsType[*unknownIndexesError](err); ok {
		guard.Reply(w, http.StatusNotFound, map[string]any{"error": err.Error(), "unknown_indexes": unknown.names})
		return
	}
	_, refused := errors.AsType[refusalError](err)
	_, late := errors.AsType[timeoutError](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	code := http.StatusInternalServerError
	switch {
	case refused, errors.Is(err, ErrRefused):
		code = http.StatusConflict
	case late:
		code = http.StatusGatewayTimeout
	case tooLarge:
		code = http.StatusRequestEntityTooLarge
	case errors.Is(err, ErrNotFound):
		code = http.StatusNotFound
	case errors.Is(err, ErrBadRequest):
		code = http.StatusBadRequest
	case errors.Is(err, ErrStarting), errors.Is(err, errStopping), errors.Is(err, errCrowded), errors.Is(err, context.Canceled):
		code = http.StatusServiceUnavailable
	}
	guard.Refuse(w, code, err.Error())
}

func (m *Monitor) routes(registry *prometheus.Registry) http.Handler {
	mux := http.NewServeMux()
	route := func(method, path string, handler http.Handler) {
		mux.Handle(method+" "+path, handler)
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", method)
			guard.Refuse(w, http.StatusMethodNotAllowed, "this route takes "+method)
		})
	}
	// A sidecar that fails its probes takes MySQL's pod out of service, so these say only that the process answers.
	alive := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	route("GET", "/healthz", alive)
	route("GET", "/readyz", alive)
	route("GET", "/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	route("GET", "/{$}", dashboard.Handler())
	route("GET", "/assets/", dashboard.Handler())
	route("GET", "/v1/status", endpoint(func(*http.Request) (any, error) { return m.Status(), nil }))
	route("GET", "/v1/history", endpoint(m.serveHistory))
	route("GET", "/v1/queues", endpoint(m.serveQueues))
	route("GET", "/v1/events", endpoint(m.serveEvents))

	route("GET", "/v1/access", m.Guard(endpoint(func(*http.Request) (any, error) { return map[string]bool{"allowed": true}, nil })))
	route("POST", "/v1/wait", m.Guard(endpoint(m.serveWait)))
	route("GET", "/v1/trace", m.Guard(endpoint(m.serveTrace)))
	route("GET", "/v1/parked", m.Guard(endpoint(m.serveParked)))
	route("POST", "/v1/parked/retry", m.Guard(endpoint(m.serveRetry)))
	route("POST", "/v1/pause/{stage}", m.Guard(m.switchStage("paused", m.options.Controls.Pause)))
	route("POST", "/v1/resume/{stage}", m.Guard(m.switchStage("resumed", m.options.Controls.Resume)))
	details := newDetails(m)
	if m.options.Rules != nil {
		route("GET", "/v1/rule", m.Guard(endpoint(details.serveRule)))
		route("GET", "/v1/explain", m.Guard(endpoint(details.serveExplanation)))
	}
	if m.options.Documents != nil {
		route("GET", "/v1/document", m.Guard(endpoint(details.serveComparison)))
		route("POST", "/v1/document/repair", m.Guard(endpoint(details.serveRepair)))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		guard.Refuse(w, http.StatusNotFound, "there is no such route")
	})
	return mux
}

// readBody decodes an optional JSON body.
func readBody(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: the body is not the JSON that this route takes: %w", ErrBadRequest, err)
	}
	return nil
}

func parseSpan(name, text string, fallback, most time.Duration) (time.Duration, error) {
	if text == "" {
		return fallback, nil
	}
	span, err := time.ParseDuration(text)
	if err != nil || span <= 0 || span > most {
		return 0, requestError(fmt.Sprintf("%s must be a duration such as 30s, above 0 and at most %.0fh", name, most.Hours()))
	}
	return span, nil
}

func (m *Monitor) serveHistory(r *http.Request) (any, error) {
	span, err := parseSpan("range", r.URL.Query().Get("range"), 15*time.Minute, store.Day)
	if err != nil {
		return nil, err
	}
	start, step, points := m.store.History(time.Now(), max(span, time.Second))
	column := func(value func(*store.Point) (float32, bool)) []*float64 {
		values := make([]*float64, len(points))
		for i, point := range points {
			if point == nil {
				continue
			}
			if number, known := value(&point.Point); known {
				values[i] = new(math.Round(float64(number)*1000) / 1000)
			}
		}
		return values
	}
	history := report.History{
		StepSeconds: step, Times: make([]int64, len(points)), Stages: map[string][]*float64{}, Outages: make([]string, len(points)),
		ChangesPerSecond:   column(func(p *store.Point) (float32, bool) { return p.Changes, true }),
		DocumentsPerSecond: column(func(p *store.Point) (float32, bool) { return p.Documents, true }),
	}
	recorded := -1 // the last point that is not nil
	for i, point := range points {
		history.Times[i] = start + int64(i)*step
		if point == nil {
			continue
		}
		for gap := recorded + 1; recorded >= 0 && gap < i; gap++ {
			history.Outages[gap] = report.NotRunning
		}
		history.Outages[i], recorded = point.Outage.String(), i
		if point.Outage == 0 && !point.Known {
			history.Outages[i] = report.LagUnknown
		}
	}
	for stage := range marks.Done {
		history.Stages[stage.String()] = column(func(p *store.Point) (float32, bool) { return p.Lag[stage], p.Known && !m.hidden[stage] })
	}
	return history, nil
}

func (m *Monitor) serveQueues(r *http.Request) (any, error) {
	index := r.URL.Query().Get("index")
	if index == "" {
		return nil, requestError("name an index: /v1/queues?index=NAME")
	}
	ctx, cancel := context.WithTimeout(r.Context(), offsetsTimeout)
	defer cancel()
	return m.queues(ctx, index)
}

func (m *Monitor) serveTrace(r *http.Request) (any, error) {
	index, id := r.URL.Query().Get("index"), r.URL.Query().Get("id")
	if index == "" || id == "" {
		return nil, requestError("name an index and a document: /v1/trace?index=NAME&id=ID")
	}
	return m.trace(r.Context(), index, id)
}

// A parkedReader is a Controls that can read a long list of parked documents without a copy of it.
type parkedReader interface {
	EachParked(ctx context.Context, index string, limit int, visit func(ParkedDocument) error) error
	ParkedReason(ctx context.Context, index, id string) (string, error)
}

func (m *Monitor) serveParked(r *http.Request) (any, error) {
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), strconv.Itoa(defaultParked)))
	if err != nil || limit < 1 || limit > maxParked {
		return nil, requestError(fmt.Sprintf("limit must be a number from 1 to %d", maxParked))
	}
	offset, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("offset"), "0"))
	if err != nil || offset < 0 || offset > maxParked {
		return nil, requestError(fmt.Sprintf("offset must be a number from 0 to %d", maxParked))
	}
	index := r.URL.Query().Get("index")
	if reader, ok := m.options.Controls.(parkedReader); ok {
		return guard.List(func(send func(any) error) error {
			seen := 0
			return reader.EachParked(r.Context(), index, offset+limit, func(each ParkedDocument) error {
				if seen++; seen <= offset {
					return nil
				}
				return send(each)
			})
		}), nil
	}
	parked, err := m.options.Controls.Parked(r.Context(), index, offset+limit)
	return append([]ParkedDocument{}, parked[min(offset, len(parked)):]...), err
}

func (m *Monitor) serveRetry(r *http.Request) (any, error) {
	var body struct {
		Index string   `json:"index"`
		IDs   []string `json:"ids"`
	}
	if err := readBody(r, &body); err != nil {
		return nil, err
	}
	if body.Index == "" && len(body.IDs) > 0 {
		return nil, requestError("ids need the index that they belong to")
	}
	retried, err := m.options.Controls.RetryParked(r.Context(), body.Index, body.IDs)
	return map[string]int{"retried": retried}, err
}

func (m *Monitor) switchStage(outcome string, change func(stage string) error) endpoint {
	return func(r *http.Request) (any, error) {
		stage := r.PathValue("stage")
		if !slices.Contains(pausable, stage) {
			return nil, requestError(fmt.Sprintf("%q cannot be %s; choose one of %s", stage, outcome, strings.Join(pausable, ", ")))
		}
		if err := change(stage); err != nil {
			return nil, err
		}
		m.options.Logger.Info(outcome+" on request", zap.String("stage", stage))
		return map[string]string{outcome: stage}, nil
	}
}
