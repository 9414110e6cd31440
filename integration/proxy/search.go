package proxy

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Search forwards HTTP to a search engine, and records every write that the engine accepted.
type Search struct {
	URL string

	upstream string
	client   *http.Client
	closing  chan struct{}

	mu     sync.Mutex
	rule   Rule
	faults int
	bulks  int // not yet answered
	writes []Write
}

// A Request is what a Rule judges.
type Request struct {
	*http.Request
	Sent   []byte  // the body as it came, perhaps compressed
	Size   int     // of the body once inflated
	Writes []Write // nil unless this is a bulk request
}

// A Fault is what happens to one request. The zero Fault forwards it.
type Fault struct {
	Delay     time.Duration   // wait this long first
	Hold      <-chan struct{} // wait for this to close first
	Drop      bool            // close the connection, and forward nothing
	Status    int             // answer with this status, and forward nothing
	Body      string          // the JSON to answer with, if Status is set
	Header    http.Header     // the headers to answer with, if Body is set
	Hide      *regexp.Regexp  // forward, then take what this matches out of the reply
	Reject    map[int]bool    // answer 429 for the writes at these places, and forward the rest
	LoseReply bool            // forward, then close the connection
}

func (f Fault) isZero() bool {
	return f.Delay == 0 && f.Hold == nil && !f.Drop && f.Status == 0 && f.Hide == nil && len(f.Reject) == 0 && !f.LoseReply
}

// A Rule chooses each request's fault. Calls come one at a time.
type Rule func(*Request) Fault

// NewSearch starts a proxy that lasts as long as the test.
func NewSearch(t testing.TB, upstream string) *Search {
	t.Helper()
	return NewSearchTLS(t, upstream, nil)
}

// NewSearchTLS is NewSearch, serving HTTPS unless config is nil.
func NewSearchTLS(t testing.TB, upstream string, config *tls.Config) *Search {
	t.Helper()
	p := &Search{
		upstream: upstream,
		client:   &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}},
		closing:  make(chan struct{}),
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if server.TLS = config; config != nil {
		server.StartTLS()
	} else {
		server.Start()
	}
	p.URL = server.URL
	t.Cleanup(func() {
		close(p.closing)
		server.Close()
		p.client.CloseIdleConnections()
	})
	return p
}

// Inject makes rule judge all later requests. Nil forwards them all.
func (p *Search) Inject(rule Rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rule = rule
}

// Faults counts the requests that met a fault.
func (p *Search) Faults() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults
}

// BulksInFlight counts the bulk requests that are being held or forwarded.
func (p *Search) BulksInFlight() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bulks
}

func (p *Search) countBulks(more int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bulks += more
}

// Writes returns the writes that the engine has accepted for an index, under any of its names.
func (p *Search) Writes(index string) []Write {
	p.mu.Lock()
	defer p.mu.Unlock()
	var writes []Write
	for _, write := range p.writes {
		if write.Index == index || strings.HasPrefix(write.Index, index+"-") {
			writes = append(writes, write)
		}
	}
	return writes
}

// Compact forgets all but the last write of each document, which is all that Backward needs to judge later ones.
func (p *Search) Compact() {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := map[[2]string]Write{}
	for _, write := range p.writes {
		key := [2]string{write.Index, write.ID}
		if kept, seen := last[key]; !seen || write.SeqNo > kept.SeqNo {
			last[key] = write
		}
	}
	p.writes = slices.Collect(maps.Values(last))
}

func (p *Search) judge(request *Request) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rule == nil {
		return Fault{}
	}
	fault := p.rule(request)
	if !fault.isZero() {
		p.faults++
	}
	return fault
}

func (p *Search) serve(w http.ResponseWriter, r *http.Request) {
	request, body, err := readRequest(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if request.Writes != nil {
		p.countBulks(1)
		defer p.countBulks(-1)
	}
	fault := p.judge(request)
	time.Sleep(fault.Delay)
	if fault.Hold != nil {
		select {
		case <-fault.Hold:
		case <-p.closing:
			fault.Drop = true
		}
	}
	var answer reply
	switch {
	case fault.Drop:
	case fault.Body != "":
		answer = reply{fault.Status, fault.Header, []byte(fault.Body)}
	case fault.Status != 0:
		answer = refusal(fault.Status)
	case request.Writes != nil:
		answer, err = p.forwardBulk(request, fault.Reject)
	default:
		answer, err = p.forward(r, r.URL.RequestURI(), body)
	}
	if err != nil || fault.Drop || fault.LoseReply {
		panic(http.ErrAbortHandler)
	}
	if fault.Hide != nil {
		answer.body = fault.Hide.ReplaceAll(answer.body, nil)
	}
	maps.Copy(w.Header(), answer.header)
	w.Header().Del("Content-Length")
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body)
}

func readRequest(r *http.Request) (*Request, []byte, error) {
	sent, err := io.ReadAll(r.Body)
	body := sent
	if err == nil && r.Header.Get("Content-Encoding") == "gzip" {
		var inflater *gzip.Reader
		if inflater, err = gzip.NewReader(bytes.NewReader(sent)); err == nil {
			body, err = io.ReadAll(inflater)
		}
	}
	request := &Request{Request: r, Sent: sent, Size: len(body)}
	if err == nil && strings.HasSuffix(r.URL.Path, "/_bulk") {
		request.Writes, err = parseBulk(body)
	}
	return request, body, err
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

var jsonHeader = http.Header{"Content-Type": {"application/json"}}

func refusal(status int) reply {
	switch status {
	case http.StatusRequestEntityTooLarge:
		return reply{status: status} // the engines send no body with this one
	case http.StatusTooManyRequests:
		return reply{status, jsonHeader, fmt.Appendf(nil, `{"error":%s,"status":%d}`, queueFull, status)}
	}
	return reply{status, http.Header{"Content-Type": {"text/html"}}, []byte("<h1>" + http.StatusText(status) + "</h1>")}
}

// forward outlives its client on purpose: an engine applies a request whose sender has died.
func (p *Search) forward(r *http.Request, uri string, body []byte) (reply, error) {
	outgoing, err := http.NewRequest(r.Method, p.upstream+uri, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	outgoing.Header = r.Header.Clone()
	outgoing.Header.Del("Content-Encoding")
	outgoing.Header.Del("Accept-Encoding")
	response, err := p.client.Do(outgoing)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, answer}, err
}
