package lagmon

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tailrace/lagmon/report"
)

const simStep = 10 * time.Millisecond

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A rig is a monitor on a moving sim.
type rig struct {
	*sim
	t       failer
	monitor *Monitor
	stop    func()
}

func startRig(t failer, s *sim, options Options) *rig {
	options.Pipeline, options.Controls = cmp.Or[Pipeline](options.Pipeline, s), s
	options.Loopback = options.Token == ""
	monitor, err := New(options)
	if err != nil {
		t.Fatalf("New: %v", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { err = monitor.Run(ctx) })
	running.Go(func() {
		for ctx.Err() == nil {
			s.step()
			time.Sleep(simStep)
		}
	})
	return &rig{sim: s, t: t, monitor: monitor, stop: func() {
		cancel()
		if running.Wait(); err != nil {
			t.Fatalf("Run: %v", err)
		}
	}}
}

// settled runs a test on a simulated clock, from a moment at which two indexes are up to date.
func settled(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, newSim("orders", "products"), Options{})
		defer r.stop()
		time.Sleep(2 * time.Second)
		r.expect(report.OK, "")
		test(t, r)
	})
}

// load writes to the first index twenty times a second.
func (r *rig) load(span time.Duration) {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		r.write(0, false)
	}
}

func (r *rig) request(method, path, body string, into any) (code int, text string) {
	r.t.Helper()
	reply := httptest.NewRecorder()
	r.monitor.Handler().ServeHTTP(reply, httptest.NewRequest(method, "http://127.0.0.1:8470"+path, strings.NewReader(body)))
	if into != nil {
		if err := json.Unmarshal(reply.Body.Bytes(), into); err != nil || reply.Code != http.StatusOK {
			r.t.Fatalf("%s %s: %d %s: %v", method, path, reply.Code, reply.Body, err)
		}
	}
	return reply.Code, reply.Body.String()
}

func (r *rig) status() (status report.Status) {
	r.t.Helper()
	r.request("GET", "/v1/status", "", &status)
	return status
}

// expect checks the state, the bottleneck and some words of the diagnosis.
func (r *rig) expect(state, bottleneck string, words ...string) report.Status {
	r.t.Helper()
	status, named := r.status(), ""
	if status.Bottleneck != nil {
		named = *status.Bottleneck
	}
	if status.State != state || named != bottleneck || (status.LagSeconds == nil) != (state == report.Unknown) {
		r.t.Fatalf("got %s at %q, want %s at %q: %s", status.State, named, state, bottleneck, status.Diagnosis)
	}
	for _, word := range words {
		if !strings.Contains(status.Diagnosis, word) {
			r.t.Fatalf("the diagnosis lacks %q: %s", word, status.Diagnosis)
		}
	}
	return status
}

func (r *rig) near(what string, got *float64, want time.Duration) {
	r.t.Helper()
	if got == nil {
		r.t.Fatalf("%s is unknown, want %v", what, want)
	} else if math.Abs(*got-want.Seconds()) > 0.5 {
		r.t.Fatalf("%s is %.3fs, want %v", what, *got, want)
	}
}

func stageLag(status report.Status, name string) *float64 {
	for _, stage := range status.Stages {
		if stage.Name == name {
			return stage.LagSeconds
		}
	}
	return nil
}
