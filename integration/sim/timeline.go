package sim

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// A timeline holds the events of one run, and its first failure. It formats them only when they are asked for.
type timeline struct {
	began   time.Time
	tracing bool

	mu      sync.Mutex
	events  []event
	counts  map[string]int
	failure error
}

type event struct {
	at           time.Duration
	kind, format string
	values       []any
}

func newTimeline(tracing bool) *timeline {
	return &timeline{began: time.Now(), tracing: tracing, counts: map[string]int{}}
}

func (t *timeline) note(kind, format string, values ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[kind]++
	if t.failure == nil {
		t.events = append(t.events, event{time.Since(t.began), kind, format, values})
	}
}

// count is note for what is not worth a line.
func (t *timeline) count(kind string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[kind]++
}

// trace is note for the requests, which are too many to keep in every run.
func (t *timeline) trace(kind, text string) {
	if t.tracing {
		t.note(kind, "%s", text)
	}
}

// fail ends the timeline, unless err is nil.
func (t *timeline) fail(err error) {
	if err == nil {
		return
	}
	t.note("FAILURE", "%v", err)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failure = cmp.Or(t.failure, err)
}

func (t *timeline) failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure != nil
}

// result sums up the run so far. A cause, if given, explains any other failure and replaces it.
func (t *timeline) result(cause error) Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	events := t.events
	return Result{Failure: cmp.Or(cause, t.failure), Counts: maps.Clone(t.counts), Timeline: func() string {
		var text strings.Builder
		for _, e := range events {
			fmt.Fprintf(&text, "%10.6f %-19s %s\n", e.at.Seconds(), e.kind, fmt.Sprintf(e.format, e.values...))
		}
		return text.String()
	}}
}

// logger returns one that writes to the timeline for as long as alive is true.
func (t *timeline) logger(alive func() bool) *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", SkipLineEnding: true, EncodeDuration: zapcore.StringDurationEncoder})
	enabled := zap.LevelEnablerFunc(func(level zapcore.Level) bool { return level >= zap.InfoLevel && alive() })
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(logWriter{t}), enabled))
}

type logWriter struct{ *timeline }

func (w logWriter) Write(line []byte) (int, error) {
	w.note("log", "%s", string(line))
	return len(line), nil
}
