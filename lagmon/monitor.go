package lagmon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"tailrace/internal/pace"
	"tailrace/lagmon/internal/guard"
	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/internal/meter"
	"tailrace/lagmon/internal/store"
	"tailrace/lagmon/report"
)

// Options configure a Monitor.
type Options struct {
	Pipeline Pipeline
	Controls Controls
	// Dir holds the stored mark and the history. Empty keeps nothing on disk.
	Dir   string
	Token string
	// CurrentToken takes the place of Token if it is set. Each request calls it.
	CurrentToken func() string
	// Loopback says that the listener accepts connections from this machine only.
	Loopback bool
	Version  string
	// HiddenStages are those that the queue does not show: Kafka hides commit and dispatch.
	HiddenStages []string
	Logger       *zap.Logger
	// Dependencies returns at once. Without it, they are all taken to be healthy.
	Dependencies func() Dependencies
	// Inspect lets a trace say whether the document is right. It may be nil.
	Inspect Inspector
	// Documents and Rules serve the dashboard's page of an index. If one is nil, its routes do not exist.
	Documents Documents
	Rules     Rules
	// BeforeWait is called at the start of each wait, before its first sample. It returns at once, and may be nil.
	BeforeWait func()
	// HasExecuted reports whether the source has committed the transactions of a GTID set, as a query that began after the
	// call finds. Its error is ErrBadRequest for a set that it will never have. It may be nil.
	HasExecuted func(ctx context.Context, gtids string) (bool, error)
	// Rereads rises whenever keys are sent again because their writes may not have counted. It may be nil.
	Rereads func() uint64
	// Loops is where the pipeline's background loops report, and the monitor's own. It may be nil.
	Loops *Loops
	// Amend adds to each status what the monitor cannot see. It returns at once, and may be nil.
	Amend func(*report.Status)
}

// A Monitor watches one pipeline. Sampling, following, refreshing and recording each have their own goroutines,
// and none holds the lock during a call that may hang, so that lag keeps growing whatever is stuck.
type Monitor struct {
	options Options
	hidden  [marks.Done]bool
	store   *store.Store
	handler http.Handler
	// startedAt is when the monitor was made.
	startedAt time.Time

	appendLatency *meter.Latency
	stageLatency  [marks.Done]*meter.Latency

	sampleNow, followNow chan struct{}
	stopped              chan struct{}
	goroutines           sync.WaitGroup

	// attempts counts the samples that have begun, which orders them against a wait where a clock may not.
	attempts atomic.Uint64

	// listing is held from asking for the indexes until the answer is taken, so that an older list never wins.
	listing pace.Lock

	mu     sync.Mutex
	source marks.Source
	sample sample
	// readerMovedAt is when the reader was last seen to advance.
	readerMovedAt time.Time
	// admitted is the number of the newest mark that the indexes were given.
	admitted  uint64
	indexes   []*watched
	byName    map[string]*watched
	ready     bool
	waiters   int
	refreshes int
	// forced holds the newest forced refresh of each list of indexes, by their names.
	forced map[string]*forcedRefresh
	// appendWaits holds the last few looks at what holds appends back.
	appendWaits                   [5]string
	changes, backlog, bytesBehind meter.Rate
}

// New loads what Dir holds. Nothing is measured until Run, which also closes the files.
func New(options Options) (*Monitor, error) {
	if options.Pipeline == nil || options.Controls == nil {
		return nil, errors.New("the lag monitor needs Options.Pipeline and Options.Controls")
	}
	if options.Logger == nil {
		options.Logger = zap.NewNop()
	}
	if options.Dependencies == nil {
		options.Dependencies = allHealthy
	}
	if options.CurrentToken == nil {
		options.CurrentToken = func() string { return options.Token }
	}
	if options.Rereads == nil {
		options.Rereads = func() uint64 { return 0 }
	}
	if options.Loops == nil {
		options.Loops = new(Loops)
	}
	m := &Monitor{
		options:   options,
		startedAt: time.Now(),
		forced:    map[string]*forcedRefresh{},
		sampleNow: make(chan struct{}, 1),
		followNow: make(chan struct{}, 1),
		stopped:   make(chan struct{}),
	}
	for _, name := range options.HiddenStages {
		stage := slices.Index([]string{marks.Commit.String(), marks.Dispatch.String()}, name)
		if stage < 0 {
			return nil, fmt.Errorf("only commit and dispatch can be hidden, not %q", name)
		}
		m.hidden[marks.Commit+marks.Stage(stage)] = true
	}
	var err error
	if m.store, err = store.Open(options.Dir); err != nil {
		return nil, fmt.Errorf("open the lag monitor's files: %w", err)
	}
	// A stored moment in the future means that the clock was set back, and then it says nothing.
	if caughtUp := m.store.CaughtUp(); caughtUp.Before(time.Now()) {
		m.source.Resume(caughtUp)
	}
	registry := prometheus.NewRegistry()
	m.registerMetrics(registry)
	m.handler = m.routes(registry)
	return m, nil
}

// Run measures until ctx ends. It may be called once.
func (m *Monitor) Run(ctx context.Context) error {
	m.goroutines.Go(func() { m.keepSampling(ctx) })
	m.goroutines.Go(func() { m.keepFollowing(ctx) })
	m.keepRecording(m.options.Loops.Watch(ctx))
	close(m.stopped)
	m.goroutines.Wait()
	return m.store.Close()
}

// Handler serves the dashboard, the API and the metrics.
func (m *Monitor) Handler() http.Handler { return m.handler }

// Access is the rule for routes that show keys or change state.
type Access = guard.Rule

// Guard puts the access rule before next, and limits request bodies to 1 MiB.
func (m *Monitor) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Access{Token: m.options.CurrentToken(), Loopback: m.options.Loopback}.Wrap(next).ServeHTTP(w, r)
	})
}

// ObserveAppend records how long one append to the queue took.
func (m *Monitor) ObserveAppend(took time.Duration) { m.appendLatency.Observe(took) }

func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
