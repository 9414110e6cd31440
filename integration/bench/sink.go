//go:build linux

package main

import (
	"bytes"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A sink stands before the engine and counts acknowledged documents. Every request but _bulk is passed on,
// so a contender that reads documents back finds the real index, which is empty unless passBulks is set.
type sink struct {
	*httptest.Server
	engineURL   string
	engine      *httputil.ReverseProxy
	passBulks   bool // else the sink acknowledges them itself
	observer    atomic.Pointer[func(body []byte)]
	passedItems atomic.Int64 // all that were sent on to the engine, whatever it answered
}

// A tally collects one phase's documents, each id once.
type tally struct {
	phase, want   int
	started, done chan struct{}

	mu          sync.Mutex
	seen        []bool
	count, head int // head counts the first request's documents, which precede the clock
	first, last time.Time
	delays      []float64
}

func (b *bench) newSink(passBulks bool) *sink {
	s := &sink{engineURL: b.search.URL, engine: httputil.NewSingleHostReverseProxy(must(url.Parse(b.search.URL))), passBulks: passBulks}
	s.expect(-1, 1)
	s.Server = httptest.NewServer(s)
	return s
}

func (s *sink) expect(phase, want int) *tally {
	t := &tally{phase: phase, want: want, started: make(chan struct{}), done: make(chan struct{})}
	s.observe(t.add)
	return t
}

// observe has each acknowledged bulk request given to add, in place of the last observer.
func (s *sink) observe(add func(body []byte)) { s.observer.Store(&add) }

func (t *tally) rate() float64 { return float64(t.want-t.head) / t.last.Sub(t.first).Seconds() }

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.HasSuffix(r.URL.Path, "/_bulk") {
		s.engine.ServeHTTP(w, r)
		return
	}
	body, _ := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(r.Body); err != nil {
		return // a contender that was stopped in mid-request
	}
	var reply []byte
	status := http.StatusOK
	if s.passBulks {
		for range bulkItems(body.Bytes()) {
			s.passedItems.Add(1)
		}
		status, reply = post(s.engineURL+r.URL.RequestURI(), body.Bytes())
	} else {
		reply = acknowledge(body.Bytes())
	}
	if status == http.StatusOK && !bytes.Contains(reply, []byte(`"errors":true`)) {
		(*s.observer.Load())(body.Bytes())
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(reply)
}

// bulkItems yields each action of a bulk request with its document, which is nil for a delete.
func bulkItems(body []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(action, document []byte) bool) {
		for rest := body; len(rest) > 0; {
			var action, document []byte
			action, rest, _ = bytes.Cut(rest, []byte("\n"))
			if !bytes.HasPrefix(action, []byte(`{"delete"`)) {
				document, rest, _ = bytes.Cut(rest, []byte("\n"))
			}
			if !yield(action, document) {
				return
			}
		}
	}
}

func acknowledge(body []byte) []byte {
	reply := []byte(`{"errors":false,"items":[`)
	for _, document := range bulkItems(body) {
		if document == nil {
			reply = append(reply, `{"delete":{"status":200}},`...)
		} else {
			reply = append(reply, `{"index":{"status":201}},`...)
		}
	}
	return append(bytes.TrimSuffix(reply, []byte(",")), "]}"...)
}

func (t *tally) add(body []byte) {
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.count
	for line := range bytes.Lines(body) {
		if number(line, `"phase":`) != t.phase {
			continue
		}
		id := number(line, `"id":`)
		if id >= len(t.seen) {
			t.seen = append(t.seen, make([]bool, id+1-len(t.seen))...)
		}
		if !t.seen[id] {
			t.seen[id] = true
			t.count++
			if t.phase >= paced {
				t.delays = append(t.delays, float64(now.UnixMicro()-int64(number(line, `"sent_us":`)))/1000)
			}
		}
	}
	if before == 0 && t.count > 0 {
		t.first, t.head = now, t.count
		close(t.started)
	}
	if before < t.want && t.count >= t.want {
		t.last = now
		close(t.done)
	}
}

// number reads the digits after key, or gives -2.
func number(line []byte, key string) (n int) {
	_, rest, found := bytes.Cut(line, []byte(key))
	if !found {
		return -2
	}
	for i := 0; i < len(rest) && rest[i] >= '0' && rest[i] <= '9'; i++ {
		n = n*10 + int(rest[i]-'0')
	}
	return n
}

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16, DisableCompression: true}}

func post(url string, body []byte) (int, []byte) {
	response, err := web.Post(url, "application/json", bytes.NewReader(body))
	check(err)
	defer response.Body.Close()
	var reply bytes.Buffer
	must(reply.ReadFrom(response.Body))
	return response.StatusCode, reply.Bytes()
}
