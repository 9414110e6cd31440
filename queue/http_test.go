package queue_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

func ask(m *machine, line, body string) (int, string) {
	method, path, _ := strings.Cut(line, " ")
	reply := httptest.NewRecorder()
	// A plain Reader hides the length, as a chunked request does.
	m.ServeHTTP(reply, httptest.NewRequest(method, "/v1/queue/"+path, io.MultiReader(strings.NewReader(body))))
	return reply.Code, reply.Body.String()
}

func TestPlainJSONIsEnoughToConsume(t *testing.T) {
	m := newMachine(t, queue.Options{})
	must := func(line, body string) string {
		status, reply := ask(m, line, body)
		require.Equal(t, http.StatusOK, status, reply)
		return regexp.MustCompile(`"stored_at":"[^"]+",`).ReplaceAllString(reply, "")
	}
	must("POST topics", `{"topic": "a/b c", "queues": 1}`)
	var joined struct{ Member json.Number }
	require.NoError(t, json.Unmarshal([]byte(must("POST members", `{"group": "g", "topic": "a/b c", "mode": "pop"}`)), &joined))
	member := "members/" + joined.Member.String()
	require.JSONEq(t, `[]`, must("POST "+member+"/receive", ""))
	must("POST append", `{"messages": [{"topic": "a/b c", "tag": "x", "key": "1", "body": "text"},
		{"topic": "a/b c", "key": "2", "body": {"base64": "AP8="}}], "state": [{"key": "k", "value": "v"}]}`)
	require.JSONEq(t, `[{"key": "k", "value": "v"}]`, must("GET state?prefix=k", ""))
	require.JSONEq(t, `[{"delivery": 1, "messages": [{"topic": "a/b c", "queue": 0, "offset": 0, "tag": "x", "key": "1", "body": "text"}]}]`,
		must("POST "+member+"/receive?wait=1m&limit=1", ""))
	require.Contains(t, must("POST "+member+"/receive?wait=1m", ""), `"body":{"base64":"AP8="}`)

	for _, bad := range []string{`{"acks": [{"delivery": 9, "done": true}]}`, `{"acks": [{"delivery": 1, "finished": [[0, 2]]}]}`, `{"lease_ms": 1}`} {
		status, _ := ask(m, "POST "+member+"/ack", bad)
		require.Equal(t, http.StatusBadRequest, status, bad)
	}
	must("POST "+member+"/ack", `{"acks": [{"delivery": 1, "done": true}], "commit": true, "lease_ms": 500}`)
	queuetest.Eventually(t, "the shortened lease has run out", func() bool { return len(groupStatus(t, m, "g").Consumers) == 0 })
	status, reply := ask(m, "POST "+member+"/ack", `{"acks": [{"delivery": 2, "done": true}]}`)
	require.Equal(t, http.StatusGone, status)
	require.Contains(t, reply, `"code":"lease_lost"`)
	require.JSONEq(t, `[{"appended": 2, "dispatched": 2, "pulled": 1, "finished": 1, "throttled": false, "owner": ""}]`,
		must("GET offsets?group=g&topic=a/b+c", ""))
}

func TestBadRequestsAreRefusedWithTheCause(t *testing.T) {
	m := newMachine(t, queue.Options{})
	queuetest.NewKit(t, m.Broker, "t", 2)
	for _, c := range []struct {
		line, body string
		status     int
		says       string
	}{
		{"POST topics", `{"topic": "u", "queus": 1}`, 400, "queus"},
		{"POST topics", `{"topic": "u"} {}`, 400, "more than one"},
		{"POST topics", `{"topic": `, 400, "JSON"},
		{"POST topics", `{"topic": "` + strings.Repeat("x", 2*mebibyte), 413, "1048576"},
		{"POST append", `{"messages": [{"key": ` + strings.Repeat("[", 100_000), 400, "depth"},
		{"POST append", `{"messages": [{"topic": "t", "body": {"a": 1}}]}`, 400, "base64"},
		{"POST groups/reset", `{"group": "t-group", "topic": "t"}`, 400, "time"},
		{"POST members", `{"group": "g", "topic": "t", "sql": "` + strings.Repeat("(", 5000) + `"}`, 400, "nesting"},
		{"POST members", `{"group": "g", "topic": "missing"}`, 404, "missing"},
		{"POST members/x/ack", ``, 400, "number"},
		{"DELETE groups", ``, 400, "group is missing"},
		{"GET pull?topic=t&sql=" + url.QueryEscape(strings.Repeat("a OR ", 5000)), ``, 400, "16384"},
		{"GET pull?topic=t&cursor=abc", ``, 400, "cursor"},
		{"GET pull?topic=t&cursor=0.1.5.0", ``, 400, "past the end"},
		{"GET pull?topic=t&queues=2", ``, 400, "0 to 1"},
		{"GET pull?topic=t&wait=10", ``, 400, "duration"},
		{"GET query?topic=t&limit=-1", ``, 400, "limit"},
		{"GET append", ``, 405, ""},
	} {
		status, reply := ask(m, c.line, c.body)
		require.Equal(t, c.status, status, "%.40s: %s", c.line, reply)
		require.Contains(t, reply, c.says)
	}
	require.Len(t, groupStatus(t, m, "t-group").Queues, 2)
}

func TestPullWaitsForAMatch(t *testing.T) {
	client := dial(t, newMachine(t, queue.Options{}))
	kit := queuetest.NewKit(t, client, "t", 2)
	kit.Route = &queue.Route{Topic: "t", Tag: "wanted"}
	kit.Send("k", "before the cursor")
	request := queue.PullRequest{Topic: "t", Filter: queue.Filter{SQL: "TAGS = 'wanted'"}}
	start, err := client.Pull(t.Context(), request)
	require.NoError(t, err)
	require.Empty(t, start.Messages)

	request.Cursor, request.Wait = start.Cursor, time.Minute
	pulled := make(chan queue.PullResult)
	go func() {
		result, _ := client.Pull(t.Context(), request)
		pulled <- result
	}()
	queuetest.NewKit(t, client, "t", 2).Send("k", "untagged")
	kit.Send("k", "match")
	require.Equal(t, []string{"match"}, bodiesOf(queuetest.Await(t, pulled).Messages))
	queuetest.Eventually(t, "Log has an answer", func() bool { return client.Log().Wrote > 0 })
}

func TestClientSendsItsTokenOverTLS(t *testing.T) {
	m := newMachine(t, queue.Options{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer right" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		m.ServeHTTP(w, r)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(server.Certificate())

	stranger, err := queue.Dial(server.URL, "mistyped", trust)
	require.NoError(t, err)
	require.ErrorContains(t, stranger.EnsureTopic(t.Context(), "t", 1), "token")
	require.NoError(t, stranger.Close())
	require.ErrorIs(t, stranger.EnsureTopic(t.Context(), "t", 1), queue.ErrClosed)

	client, err := queue.Dial(server.URL+"/", "right", trust)
	require.NoError(t, err)
	kit := queuetest.NewKit(t, client, "t", 1)
	kit.Send("k", "secure")
	require.Equal(t, []string{"secure"}, kit.Listen(queue.Subscription{}).Bodies(1))
	require.NoError(t, m.Close())
	_, err = client.Query(t.Context(), "t", []byte("private"), 0)
	require.ErrorIs(t, err, queue.ErrUnreachable)
	_ = client.Close() // its consumer may have had something left to commit

	for _, address := range []string{"", "broker:8470", "ftp://broker", "http://user:hunter2@broker"} {
		_, err := queue.Dial(address, "", nil)
		require.ErrorIs(t, err, queue.ErrInvalid)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
