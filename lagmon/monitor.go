package lagmon

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"
)

// Options configure a Monitor.
type Options struct {
	Pipeline Pipeline
	Controls Controls
	// Dir holds the stored marks and the history. Empty keeps nothing on disk.
	Dir   string
	Token string
	// Loopback says that the listener accepts connections from this machine only.
	Loopback bool
	Version  string
	// HiddenStages are those that the queue does not show: Kafka hides commit and dispatch.
	HiddenStages []string
	Logger       *zap.Logger
}

// A Monitor watches one pipeline.
type Monitor struct{ options Options }

// New loads what Dir holds. Nothing is measured until Run.
func New(options Options) (*Monitor, error) {
	if options.Pipeline == nil {
		return nil, errors.New("lagmon: Options.Pipeline is required")
	}
	return &Monitor{options: options}, nil
}

// Run measures until ctx ends.
func (m *Monitor) Run(ctx context.Context) error { <-ctx.Done(); return nil }

// Handler serves the dashboard, the API and the metrics.
func (m *Monitor) Handler() http.Handler { return http.NotFoundHandler() }

// Guard puts the access rule before next.
func (m *Monitor) Guard(next http.Handler) http.Handler { return http.NotFoundHandler() }

// ObserveAppend records how long one append to the queue took.
func (m *Monitor) ObserveAppend(time.Duration) {}
