package lagmon

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

func TestBadRequestsGetAJSONError(t *testing.T) {
	settled(t, func(t *testing.T, r *rig) {
		for _, c := range []struct {
			request, body string
			code          int
			word          string
		}{
			{"POST /v1/pause/refresh", "", 400, "choose one of read"},
			{"GET /v1/pause/read", "", 405, "POST"},
			{"POST /v1/wait?timeout=soon", "", 400, "duration"},
			{"POST /v1/wait?strict=maybe", "", 400, "true or false"},
			{"POST /v1/wait", `{"timeuot":"1s"}`, 400, "timeuot"},
			{"GET /v1/history?range=25h", "", 400, "at most 24h"},
			{"GET /v1/trace?index=orders", "", 400, "id=ID"},
			{"GET /v1/trace?index=absent&id=1", "", 404, "absent"},
			{"GET /v1/queues", "", 400, "index=NAME"},
			{"GET /v1/parked?index=absent", "", 404, "absent"},
			{"GET /v1/parked?limit=0", "", 400, "limit"},
			{"GET /v1/parked?offset=-1", "", 400, "offset"},
			{"GET /v1/events", "", 400, "index=NAME"},
			{"GET /v1/events?index=absent", "", 404, "absent"},
			{"POST /v1/parked/retry", `{"ids":["1"]}`, 400, "index"},
			{"POST /v1/parked/retry", strings.Repeat(" ", 2<<20), 413, "1 MiB"},
			{"GET /v2/status", "", 404, "no such route"},
		} {
			method, path, _ := strings.Cut(c.request, " ")
			code, text := r.request(method, path, c.body, nil)
			var reply struct{ Error string }
			if err := json.Unmarshal([]byte(text), &reply); err != nil || code != c.code || !strings.Contains(reply.Error, c.word) {
				t.Errorf("%s: %d %s", c.request, code, text)
			}
		}
		if _, text := r.request("GET", "/v1/parked", "", nil); text != "[]\n" {
			t.Errorf("no parked documents read %q", text)
		}
	})
}

func TestOnlyLagIsOpenWithoutTheToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSim("orders")
		s.sourceDown = true
		r := startRig(t, s, Options{Token: "secret", Documents: new(fakeShop), Rules: new(fakeShop)})
		defer r.stop()
		time.Sleep(time.Second)
		for want, requests := range map[int][]string{
			http.StatusOK: {"GET /", "GET /healthz", "GET /readyz", "GET /metrics", "GET /v1/status", "GET /v1/history", "GET /v1/queues?index=orders",
				"GET /v1/events?index=orders"},
			http.StatusUnauthorized: {"POST /v1/wait", "GET /v1/trace", "GET /v1/parked", "POST /v1/parked/retry",
				"POST /v1/pause/read", "POST /v1/resume/read", "GET /v1/access", "GET /v1/rule", "GET /v1/explain", "GET /v1/document", "POST /v1/document/repair"},
		} {
			for _, request := range requests {
				method, path, _ := strings.Cut(request, " ")
				if code, _ := r.request(method, path, "", nil); code != want {
					t.Errorf("%s: got %d, want %d", request, code, want)
				}
			}
		}
	})
}

func TestMetricsKeepTheConventions(t *testing.T) {
	settled(t, func(t *testing.T, r *rig) {
		r.monitor.ObserveAppend(time.Millisecond)
		_ = r.Pause("dispatch")
		r.load(5 * time.Second)
		_, text := r.request("GET", "/metrics", "", nil)
		if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}
		r.with(func() { r.sourceDown = true })
		time.Sleep(time.Second)
		_, unknown := r.request("GET", "/metrics", "", nil)
		for line, in := range map[string]string{
			`tailrace_bottleneck{stage="dispatch"} 1`:     text,
			`tailrace_bottleneck{stage="read"} 0`:         text,
			`tailrace_paused_seconds{stage="dispatch"} 5`: text,
			`tailrace_append_duration_seconds_count 1`:    text,
			`tailrace_lag_seconds NaN`:                    unknown,
			`tailrace_state{state="unknown"} 1`:           unknown,
		} {
			if !strings.Contains(in, line+"\n") {
				t.Errorf("no line %s", line)
			}
		}
	})
}
