package pipeline

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/pace"
	"tailrace/lagmon/report"
	"tailrace/queue"
)

const (
	// relayedHeader keeps two processes that each take the other for the source from passing a request to and fro.
	relayedHeader = "Tailrace-Relayed"
	// A status that takes longer than statusPatience comes from a source that is frozen or cut off.
	statusPatience = 3 * time.Second
)

// A front is what a process on Kafka shows over HTTP: its own pipeline while it is the source, and otherwise that of
// the process which is.
type front struct {
	Options
	probes    *probes
	idle      http.Handler
	transport *http.Transport
	active    atomic.Pointer[http.HandlerFunc]
	cluster   atomic.Pointer[queue.Kafka]
	waiting   atomic.Pointer[string] // why there is no cluster yet
}

func newFront(options Options, probes *probes) *front {
	f := &front{Options: options, probes: probes, transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: statusPatience}).DialContext, DisableKeepAlives: true, TLSClientConfig: trustPeers(options.Config.TLS),
	}}
	f.explain("Connecting to Kafka.")
	routes := healthRoutes()
	routes.HandleFunc("GET /metrics", f.serveMetrics)
	for _, open := range []string{"/{$}", "/assets/", "/v1/status", "/v1/history", "/v1/queues"} {
		routes.HandleFunc("GET "+open, f.relay)
	}
	// To the source, a relayed request comes from this process, so this one's own rule must hold too.
	routes.Handle("/", access(options.Config).Admit(http.HandlerFunc(f.relay)))
	f.idle = routes
	return f
}

// trustPeers accepts the certificate that this process serves itself, and otherwise what the system's authorities signed.
func trustPeers(own *tls.Config) *tls.Config {
	if own == nil {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error { // verified here
		chain := state.PeerCertificates
		if slices.Equal(chain[0].Raw, own.Certificates[0].Certificate[0]) {
			return nil
		}
		if state.ServerName == "" {
			return errors.New("its certificate differs from this process's, so it needs a host name in queue.advertise")
		}
		options := x509.VerifyOptions{DNSName: state.ServerName, Intermediates: x509.NewCertPool()}
		for _, certificate := range chain[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := chain[0].Verify(options)
		return err
	}}
}

func (f *front) explain(why string) { f.waiting.Store(&why) }

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if active := f.active.Load(); active != nil {
		(*active)(w, r)
	} else {
		f.idle.ServeHTTP(w, r)
	}
}

// lend has a pipeline answer until the context ends. Its long calls end then too.
func (f *front) lend(ctx context.Context, routes http.Handler) error {
	f.active.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		routes.ServeHTTP(w, r.WithContext(call))
	})))
	<-ctx.Done()
	f.active.Store(nil)
	return nil
}

// address is where other processes reach this one. A loopback address has the name of its machine as a fragment.
func (f *front) address(ctx context.Context) string {
	if f.Config.Queue.Advertise != "" {
		return f.Config.Queue.Advertise
	}
	machine, _ := os.Hostname() // an empty name still compares
	host, port, _ := net.SplitHostPort(f.Config.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = machine
		// This sends nothing. It only asks which of our addresses faces Kafka, and so most likely the others.
		if route, err := new(net.Dialer).DialContext(ctx, "udp", f.Config.Queue.Kafka.Brokers[0]); err == nil {
			host, _, _ = net.SplitHostPort(route.LocalAddr().String())
			_ = route.Close()
		}
	}
	address := url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if f.Config.TLS != nil {
		address.Scheme = "https"
	}
	if isLoopback(address.Host) {
		address.Fragment = machine
	}
	return address.String()
}

// source gives the active source's address, or a sentence on why it cannot be asked.
func (f *front) source(r *http.Request) (address string, target *url.URL, why string) {
	cluster := f.cluster.Load()
	if cluster == nil {
		return "", nil, *f.waiting.Load()
	}
	address, here := cluster.Leader()
	target, err := url.Parse(address)
	if err != nil || address == "" || here || r.Header.Get(relayedHeader) != "" {
		return "", nil, "No source is active. If one runs and can reach Kafka, it takes over within 15 s."
	}
	if machine, _ := os.Hostname(); target.Fragment != "" && target.Fragment != machine {
		return "", nil, fmt.Sprintf("This is not the active source. That one listens only on the loopback address of %s: ask there, or change its listen.", target.Fragment)
	}
	target.Fragment = ""
	return address, target, ""
}

// serveMetrics leaves the lag to the source. Without one it reports the state unknown, so that an alert fires.
func (f *front) serveMetrics(w http.ResponseWriter, r *http.Request) {
	text := "# HELP tailrace_standby This process is not the active source.\n# TYPE tailrace_standby gauge\ntailrace_standby 1\n"
	if !f.sourceAnswers(r) {
		text += "# TYPE tailrace_state gauge\ntailrace_state{state=\"unknown\"} 1\n"
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	_, _ = io.WriteString(w, text) // the caller may have left
}

func (f *front) sourceAnswers(r *http.Request) bool {
	_, target, _ := f.source(r)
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
	reply, err := f.transport.RoundTrip(probe)
	return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
}

// relay passes a request on to the active source, and gives up on it when another is elected.
func (f *front) relay(w http.ResponseWriter, r *http.Request) {
	address, target, why := f.source(r)
	if target == nil {
		f.unavailable(w, r, why)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if r.URL.Path == "/v1/status" {
		ctx, cancel = context.WithTimeout(ctx, statusPatience)
		defer cancel()
	}
	go func() { // ends with this call
		defer cancel()
		_ = pace.Poll(ctx, func() (bool, error) {
			now, _ := f.cluster.Load().Leader()
			return now != address, nil
		})
	}()
	errorLog, _ := zap.NewStdLogAt(f.Logger, zap.DebugLevel) // the level is valid
	(&httputil.ReverseProxy{
		Transport: f.transport, FlushInterval: -1, ErrorLog: errorLog,
		Rewrite: func(call *httputil.ProxyRequest) {
			call.SetURL(target)
			call.Out.Host = call.In.Host // a page's origin is compared with it
			call.Out.Header.Set(relayedHeader, "1")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			f.unavailable(w, r, fmt.Sprintf("The source at %s does not answer (%s). If it is down, a standby takes over within 15 s.", target, err))
		},
	}).ServeHTTP(w, r.WithContext(ctx))
}

// unavailable answers a status with "unknown", and all else with 503, which commands try again.
func (f *front) unavailable(w http.ResponseWriter, r *http.Request, why string) {
	health := f.probes.health()
	if problem := health.Kafka.Problem; problem != "" {
		why = "No source can work, because Kafka does not answer (" + problem + "). To fix it: check its brokers and the network to them."
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if r.URL.Path != "/v1/status" {
		w.WriteHeader(http.StatusServiceUnavailable)
		_ = json.NewEncoder(w).Encode(map[string]string{"error": why}) // the caller may have left
		return
	}
	status := report.Status{
		State: report.Unknown, Diagnosis: why, Notes: []string{}, Indexes: map[string]report.Index{}, Paused: map[string]time.Time{},
		Time: time.Now(), Version: f.Version,
		Source: report.Source{Reachable: health.MySQL.OK, Problem: health.MySQL.Problem},
		Target: report.Target{Reachable: health.Engine.OK, Problem: health.Engine.Problem},
	}
	for name := range strings.FieldsSeq("read commit dispatch pull index refresh") {
		status.Stages = append(status.Stages, report.Stage{Name: name, Hidden: name == "commit" || name == "dispatch"})
	}
	_ = json.NewEncoder(w).Encode(status)
}
