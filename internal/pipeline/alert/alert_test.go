package alert

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"tailrace/internal/config"
	"tailrace/internal/secret"
	"tailrace/lagmon/report"
	"tailrace/queue"
)

const hookURL = "https://hidden-host.invalid/hidden-path"

// A world is a pipeline's status, its stored state and the receiver, all in memory.
type world struct {
	t    *testing.T
	log  queue.Queue
	logs *observer.ObservedLogs
	core *zap.Logger

	mu     sync.Mutex
	status report.Status
	answer func(*http.Request) (int, error) // nil takes every post
	texts  []string
	leader string
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		broker, err := queue.Open(queue.Options{Dir: t.TempDir()})
		require.NoError(t, err)
		defer broker.Close()
		core, logs := observer.New(zap.DebugLevel)
		w := &world{t: t, log: broker, logs: logs, core: zap.New(core)}
		w.be(report.OK, 0, 0)
		test(t, w)
	})
}

func (w *world) with(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	var answer func(*http.Request) (int, error)
	w.with(func() { answer = w.answer })
	code := http.StatusOK
	if answer != nil {
		var err error
		if code, err = answer(request); err != nil {
			return nil, err
		}
	}
	var body struct{ Text string }
	if err := json.NewDecoder(request.Body).Decode(&body); err == nil && code == http.StatusOK {
		w.with(func() { w.texts = append(w.texts, body.Text) })
	}
	return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader(hookURL))}, nil
}

// start runs the notifier of one process, which stands by.
func (w *world) start(name string) (n *Notifier, stop func()) {
	settings := config.Alerts{Webhook: secret.Fixed("alerts.webhook", hookURL), LagOver: 10 * time.Second}
	n = New(Options{Settings: func() config.Alerts { return settings }, Name: name, Logger: w.core})
	n.client.Transport = w
	n.SetAddress(name)
	n.SetStandby(func() (leader, diagnosis string) {
		w.with(func() { leader = w.leader })
		return leader, "Kafka is down."
	})
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	return n, func() {
		cancel()
		running.Wait()
	}
}

func (w *world) elect(n *Notifier) (depose func()) {
	w.with(func() { w.leader = n.options.Name })
	return n.Follow(func() (status *report.Status) {
		w.with(func() { status = new(w.status) })
		return status
	}, w.log)
}

// be holds a state for a time.
func (w *world) be(state string, lag float64, span time.Duration) {
	w.with(func() {
		w.status = report.Status{State: state, Diagnosis: "It is " + state + ".", Indexes: map[string]report.Index{"i": {State: state, LagSeconds: &lag}}}
	})
	time.Sleep(span)
}

func (w *world) take() (texts []string) {
	synctest.Wait()
	w.with(func() { texts, w.texts = w.texts, nil })
	return texts
}

func TestOneMessageAtEachEndOfTrouble(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		n, stop := w.start("a")
		defer stop()
		w.elect(n)
		w.be(report.Unknown, 0, 8*time.Second)
		w.be(report.Behind, 500, time.Second)
		w.be(report.Copying, 500, 20*time.Second)
		w.be(report.Behind, 9, 20*time.Second)
		assert.Empty(t, w.take(), "a start, a copy and some lag are no trouble")

		w.be(report.Behind, 11, 4*time.Second)
		w.be(report.Stalled, 30, 20*time.Second)
		w.be(report.Unknown, 0, 20*time.Second)
		w.be(report.OK, 0, 20*time.Second)
		assert.Equal(t, []string{"Alert: a is in trouble. It is behind.", "Resolved: a has recovered. It is ok."}, w.take())

		w.be(report.Degraded, 0, 20*time.Second)
		w.be(report.Stalled, 0, 20*time.Second)
		w.be(report.Degraded, 0, 20*time.Second)
		w.be(report.OK, 0, 20*time.Second)
		assert.Equal(t, []string{
			"Alert: a needs attention. It is degraded.", "Alert: a is in trouble. It is stalled.",
			"Resolved: a has recovered. It is degraded.", "Resolved: a needs no more attention. It is ok.",
		}, w.take())
	})
}

func TestFlappingDoesNotFlood(t *testing.T) {
	t.Parallel()
	var e episode
	began, messages := time.Now(), 0
	for second := range 24 * 3600 {
		if e.observe(began.Add(time.Duration(second)*time.Second), false, second%180 < 10, time.Minute) {
			messages++
		}
	}
	assert.Equal(t, 7, messages, "three ends, and then it stays open")
	later := began.Add(24 * time.Hour)
	assert.True(t, e.observe(later.Add(longestCalm), false, false, time.Minute))
	e.observe(later.Add(time.Hour), false, true, time.Minute)
	require.True(t, e.observe(later.Add(time.Hour+steadyFor), false, true, time.Minute))
	assert.Equal(t, usualCalm, e.calm(time.Minute))
}

func TestOnlyOneProcessReports(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		a, killA := w.start("a")
		b, stopB := w.start("b")
		defer stopB()
		w.elect(a)
		w.be(report.Stalled, 0, 15*time.Second)
		killA()
		deposeB := w.elect(b)
		w.be(report.Stalled, 0, 15*time.Second)
		w.be(report.OK, 0, 15*time.Second)
		assert.Equal(t, []string{"Alert: a is in trouble. It is stalled.", "Resolved: b has recovered. It is ok."}, w.take())

		a, stopA := w.start("a")
		defer stopA()
		deposeB()
		time.Sleep(15 * time.Second)
		w.elect(a)
		time.Sleep(15 * time.Second)
		assert.Equal(t, []string{
			"Alert: b is in trouble. Kafka is down.", "Resolved: b has handed over to another process, which reports any trouble that remains.",
		}, w.take())
	})
}

func TestAFailingReceiver(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		n, stop := w.start("a")
		defer stop()
		w.elect(n)
		fail := func(state string, answer func(*http.Request) (int, error)) {
			w.with(func() { w.answer = answer })
			w.be(state, 99, 15*time.Second)
		}
		fail(report.Stalled, func(r *http.Request) (int, error) { return 0, errors.New("dial " + r.URL.Host) })
		fail(report.OK, func(*http.Request) (int, error) { return http.StatusTooManyRequests, nil })
		fail(report.OK, func(r *http.Request) (int, error) {
			<-r.Context().Done()
			return 0, r.Context().Err()
		})
		fail(report.OK, nil)
		time.Sleep(longestRetry)
		assert.Equal(t, []string{"Alert: a is in trouble. It is stalled.", "Resolved: a has recovered. It is ok."}, w.take())

		fail(report.Stalled, func(*http.Request) (int, error) { return http.StatusNotFound, nil })
		fail(report.OK, nil)
		assert.Equal(t, []string{"Resolved: a has recovered. It is ok."}, w.take(), "a refusal is not repeated")
		require.Equal(t, 2, w.logs.Len())
		for _, line := range w.logs.All() {
			fields, err := json.Marshal(line.ContextMap())
			require.NoError(t, err)
			assert.NotContains(t, line.Message+string(fields), "hidden")
		}
	})
}

func TestTheOldestMessageIsDropped(t *testing.T) {
	t.Parallel()
	n := New(Options{Logger: zap.NewNop()})
	for i := range 100 {
		n.enqueue(strings.Repeat("x", i))
	}
	require.Len(t, n.waiting, maxWaiting)
	assert.Len(t, n.waiting[maxWaiting-1].text, 99)
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	assert.JSONEq(t, `{"text": "&lt;!channel&gt; *a* &amp;amp; &lt;http://x|y&gt; z", "mrkdwn": false}`, string(encode("<!channel> *a* &amp; <http://x|y>\nz")))
	assert.Less(t, len(encode(strings.Repeat("é", 100_000))), 3*maxTextRunes)
}
