package sim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/integration/sim/fakemysql"
	"tailrace/integration/sim/fakesearch"
)

// longestDelay bounds one leg of a request.
const longestDelay = 300 * time.Millisecond

// delays decides how long requests take. Since no two end at the same instant, that decides the order in which
// goroutines run. A draw depends on the seed, the time and the kind of request, and not on how many came before.
type delays struct {
	seed         uint64
	stallPercent atomic.Int64
}

// draw returns a random number. Only the start of what counts, because the rest may hold names that Tailrace drew at random.
func (d *delays) draw(what string) uint64 {
	key := uint64(time.Now().UnixNano())
	for _, letter := range []byte(what[:min(len(what), 16)]) {
		key = key*31 + uint64(letter)
	}
	var source rand.PCG
	source.Seed(key, d.seed)
	return source.Uint64()
}

func (d *delays) of(what string) time.Duration {
	number, limit := d.draw(what), time.Millisecond
	if int64(number%100) < d.stallPercent.Load() {
		limit = longestDelay
	}
	return 1 + time.Duration(number/100%uint64(limit))
}

// engineWeather is how the engine treats requests at present.
type engineWeather struct {
	down, losesReplies, overloaded atomic.Bool
	// restarts counts those of the engine. Each one drops the requests that are on their way.
	restarts atomic.Int64
	// afterBulk, if set, is called with each bulk request once it has been applied, before its reply is sent.
	afterBulk atomic.Pointer[func(body []byte)]
}

func (w *engineWeather) itemStatus(d *delays, id string) int {
	if w.overloaded.Load() && d.draw(id)%2 == 0 {
		return http.StatusTooManyRequests
	}
	return 0
}

// A network is what lies between the machine and its two servers.
type network struct {
	mysql   *fakemysql.Server
	engine  *fakesearch.Engine
	weather *engineWeather
	delays  *delays
	events  *timeline
}

var (
	errSevered   = errors.New("the process is dead")
	errRefused   = errors.New("connection refused")
	errReplyLost = errors.New("connection reset by peer")
)

// A link is one process's use of the network. It is a config.Dialer and an http.RoundTripper.
type link struct {
	*network
	severed atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

// sever is the death of the process, as the servers see it. Requests that were on their way still arrive.
func (l *link) sever() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.severed.Store(true)
	for _, conn := range l.conns {
		_ = conn.Close() // it may be closed already
	}
}

func (l *link) DialContext(ctx context.Context, _, _ string) (net.Conn, error) {
	conn, err := l.mysql.Dial(ctx)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.severed.Load() {
		return nil, errors.Join(errSevered, conn.Close())
	}
	l.conns = append(l.conns, conn)
	return conn, nil
}

func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.severed.Load() {
		return nil, errSevered
	}
	// The request may outlive its sender, which then reuses the body's buffer.
	sent := request.WithContext(context.Background())
	var body []byte
	if request.Body != nil {
		var err error
		body, err = io.ReadAll(request.Body)
		if err = errors.Join(err, request.Body.Close()); err != nil {
			return nil, err
		}
		sent.Body = io.NopCloser(bytes.NewReader(body))
	}
	kind := request.Method
	if last := path.Base(request.URL.Path); strings.HasPrefix(last, "_") {
		kind += last
	}

	type reply struct {
		response *http.Response
		err      error
	}
	replied, restarts := make(chan reply, 1), l.weather.restarts.Load()
	time.AfterFunc(l.delays.of(kind), func() {
		if l.events.tracing {
			l.events.trace("engine", request.Method+" "+request.URL.RequestURI()+" "+strings.ReplaceAll(string(body), "\n", " "))
		}
		response, err := l.deliver(sent, body, kind, restarts) //nolint:bodyclose // the caller of RoundTrip closes it
		time.Sleep(l.delays.of(kind))
		replied <- reply{response, err}
	})
	select {
	case r := <-replied:
		return r.response, r.err
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func (l *link) deliver(request *http.Request, body []byte, kind string, restartsBefore int64) (*http.Response, error) {
	if l.weather.down.Load() || l.weather.restarts.Load() != restartsBefore {
		return nil, errRefused
	}
	response, err := l.engine.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if hook := l.weather.afterBulk.Load(); hook != nil && strings.HasSuffix(kind, "_bulk") {
		(*hook)(body)
	}
	if l.weather.losesReplies.Load() && l.delays.draw("lose"+kind)%2 == 0 {
		l.events.note("reply dropped", "%s %s", request.Method, request.URL.Path)
		return nil, errors.Join(errReplyLost, response.Body.Close())
	}
	return response, nil
}
