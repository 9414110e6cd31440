package front

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/lagmon"
	"tailrace/lagmon/report"
)

const (
	// relayedHeader keeps two processes that each take the other for the source from passing a request to and fro.
	relayedHeader = "Tailrace-Relayed"
	// A status that takes longer than statusTimeout comes from a source that is frozen or cut off.
	statusTimeout = 3 * time.Second
)

// An Election knows the address of the active source, and whether that is this process.
type Election interface {
	Leader() (address string, here bool)
}

// ProxyOptions configure a Proxy.
type ProxyOptions struct {
	Config  *config.Config
	Version string
	// Health is what the status shows while no source answers.
	Health func() lagmon.Dependencies
	Logger *zap.Logger
}

// A Proxy is what a process on Kafka shows over HTTP: its own routes while it is the source, and otherwise those of
// the process that is. With the embedded broker, it says what the start waits for until the broker is open.
type Proxy struct {
	options   ProxyOptions
	standby   http.Handler
	transport *http.Transport
	active    atomic.Pointer[http.HandlerFunc]
	election  atomic.Pointer[Election]
	waiting   atomic.Pointer[string] // why there is no election yet
	// leadFailure is why this process has failed to become the source since it last was.
	leadFailure atomic.Pointer[string]
}

// SetElection tells the proxy where to learn of the active source, once Kafka is connected.
func (p *Proxy) SetElection(election Election) { p.election.Store(&election) }

// Leader gives the address of the active source. It is empty while none is known.
func (p *Proxy) Leader() string {
	election := p.election.Load()
	if election == nil {
		return ""
	}
	address, _ := (*election).Leader()
	return address
}

// NewProxy makes a Proxy that stands by.
func NewProxy(options ProxyOptions) *Proxy {
	p := &Proxy{options: options, transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: statusTimeout}).DialContext, DisableKeepAlives: true, TLSClientConfig: trustPeers(options.Config.TLS),
	}}
	p.SetWaiting("Connecting to Kafka.")
	routes := HealthRoutes()
	routes.HandleFunc("GET /metrics", p.serveMetrics)
	for _, open := range []string{"/{$}", "/assets/", "/v1/status", "/v1/history", "/v1/queues", "/v1/events"} {
		routes.HandleFunc("GET "+open, p.relay)
	}
	// To the source, a relayed request comes from this process, so this one's own rule must hold too.
	routes.Handle("/", Admit(options.Config, http.HandlerFunc(p.relay)))
	p.standby = routes
	return p
}

// SetWaiting gives the sentence that requests are answered with until SetElection.
func (p *Proxy) SetWaiting(why string) { p.waiting.Store(&why) }

// SetLeadFailure says why this process could not become the source. It is shown while no other is.
func (p *Proxy) SetLeadFailure(why string) { p.leadFailure.Store(&why) }

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if active := p.active.Load(); active != nil {
		(*active)(w, r)
	} else {
		p.standby.ServeHTTP(w, r)
	}
}

// ServeLocally answers with this process's own routes until the context ends. Their long calls end then too.
func (p *Proxy) ServeLocally(ctx context.Context, routes http.Handler) error {
	p.leadFailure.Store(nil)
	p.active.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		routes.ServeHTTP(w, r.WithContext(call))
	})))
	<-ctx.Done()
	p.active.Store(nil)
	return nil
}

// WhyNoSource is the diagnosis for as long as no source is active.
func (p *Proxy) WhyNoSource() string {
	why := "No source is active. If one runs and can reach Kafka, it takes over within 15 s."
	if p.election.Load() == nil {
		why = *p.waiting.Load()
	} else if failure := p.leadFailure.Load(); failure != nil {
		why = "No source is active. This process last failed to become the source in Kafka: " + *failure
	}
	return cmp.Or(describeOutage(p.options.Health()), why)
}

// source gives the active source's address, or a sentence on why it cannot be asked.
func (p *Proxy) source(r *http.Request) (address string, target *url.URL, why string) {
	election := p.election.Load()
	if election == nil {
		return "", nil, *p.waiting.Load()
	}
	address, here := (*election).Leader()
	target, err := url.Parse(address)
	if err != nil || address == "" || here || r.Header.Get(relayedHeader) != "" {
		return "", nil, p.WhyNoSource()
	}
	if machine, _ := os.Hostname(); target.Fragment != "" && target.Fragment != machine {
		return "", nil, fmt.Sprintf("This is not the active source. That one listens only on the loopback address of %s: ask there, or change its listen.", target.Fragment)
	}
	target.Fragment = ""
	return address, target, ""
}

// serveMetrics leaves the lag to the source. Without one it reports the state unknown, so that an alert fires.
func (p *Proxy) serveMetrics(w http.ResponseWriter, r *http.Request) {
	text := "# HELP tailrace_standby This process is not the active source.\n# TYPE tailrace_standby gauge\ntailrace_standby 1\n"
	if !p.sourceAnswers(r) {
		text += "# TYPE tailrace_state gauge\ntailrace_state{state=\"unknown\"} 1\n"
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	_, _ = io.WriteString(w, text) // the caller may have left
}

func (p *Proxy) sourceAnswers(r *http.Request) bool {
	_, target, _ := p.source(r)
	if target == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Second)
	defer cancel()
	probe, err := http.NewRequestWithContext(ctx, http.MethodHead, target.JoinPath("/").String(), nil)
	if err != nil {
		return false
	}
	probe.Header.Set(relayedHeader, "1") // so only an active source has the dashboard
	reply, err := p.transport.RoundTrip(probe)
	return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
}

// relay passes a request on to the active source, and gives up on it when another is elected.
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request) {
	address, target, why := p.source(r)
	if target == nil {
		p.unavailable(w, r, why)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if r.URL.Path == "/v1/status" {
		ctx, cancel = context.WithTimeout(ctx, statusTimeout)
		defer cancel()
	}
	go func() { // ends with this call
		defer cancel()
		_ = pace.Poll(ctx, func() (bool, error) {
			return p.Leader() != address, nil
		})
	}()
	errorLog, _ := zap.NewStdLogAt(p.options.Logger, zap.DebugLevel) // the level is valid
	(&httputil.ReverseProxy{
		Transport: p.transport, FlushInterval: -1, ErrorLog: errorLog,
		Rewrite: func(call *httputil.ProxyRequest) {
			call.SetURL(target)
			call.Out.Host = call.In.Host // a page's origin is compared with it
			call.Out.Header.Set(relayedHeader, "1")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			p.unavailable(w, r, fmt.Sprintf("The source at %s does not answer (%s). If it is down, a standby takes over within 15 s.", target, err))
		},
	}).ServeHTTP(w, r.WithContext(ctx))
}

// describeOutage words a failure of what the queue lies on, or gives "".
func describeOutage(health lagmon.Dependencies) string {
	switch {
	case strings.Contains(health.Kafka.Problem, cause.FixPrefix):
		return "No source can work, because " + health.Kafka.Problem + "."
	case health.Kafka.Problem != "":
		return "No source can work, because Kafka does not answer (" + health.Kafka.Problem + "). To fix it: check its brokers and the network to them."
	case health.Disk.Problem != "":
		return "Tailrace cannot open its data directory, because the disk does not take writes (" + health.Disk.Problem + "). To fix it: free some space under data_dir, or repair the disk."
	}
	return ""
}

// unavailable answers a status with "unknown", and all else with 503, which commands try again.
func (p *Proxy) unavailable(w http.ResponseWriter, r *http.Request, why string) {
	health := p.options.Health()
	why = cmp.Or(describeOutage(health), why)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if r.URL.Path != "/v1/status" {
		w.WriteHeader(http.StatusServiceUnavailable)
		_ = json.NewEncoder(w).Encode(map[string]string{"error": why}) // the caller may have left
		return
	}
	status := report.Status{
		State: report.Unknown, Diagnosis: why, Notes: []string{}, Indexes: map[string]report.Index{}, Paused: map[string]time.Time{},
		Time: time.Now(), Version: p.options.Version,
		Source: report.Source{Reachable: health.MySQL.OK, Problem: health.MySQL.Problem},
		Target: report.Target{Reachable: health.Engine.OK, Problem: health.Engine.Problem},
	}
	for name := range strings.FieldsSeq("read commit dispatch pull index refresh") {
		status.Stages = append(status.Stages, report.Stage{Name: name, Hidden: name == "commit" || name == "dispatch"})
	}
	_ = json.NewEncoder(w).Encode(status)
}
