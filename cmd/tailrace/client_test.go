package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
	"tailrace/internal/config"
)

func clientFor(t *testing.T, args ...string) (client *apiClient) {
	status, _, stderr := runWithProbe(t, func(command *cobra.Command) (err error) {
		client, err = newAPIClient(command)
		return err
	}, append([]string{"probe"}, args...)...)
	require.Zero(t, status, stderr)
	return client
}

func echoWithToken(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer t0ken" {
		http.Error(w, `{"error": "wrong token"}`, http.StatusUnauthorized)
		return
	}
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func TestClientCalls(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(echoWithToken))
	defer server.Close()
	t.Setenv("TAILRACE_CONFIG_YAML", "source: {url: ${UNSET}}\ntoken: ${PROBE_TOKEN}\nlisten: "+strings.Replace(server.URL, "http://127.0.0.1", "0.0.0.0", 1))

	err := clientFor(t).call(t.Context(), http.MethodGet, "/", nil, nil)
	var refused *apiError
	require.ErrorAs(t, err, &refused)
	assert.Equal(t, http.StatusUnauthorized, refused.Status)
	assert.Regexp(t, `^wrong token; give the token .*PROBE_TOKEN}, which is not set`, err.Error())

	client := clientFor(t, "--token=t0ken")
	var reply any
	require.NoError(t, client.call(t.Context(), http.MethodPost, "/", uint64(1<<64-1), &reply))
	assert.Equal(t, json.Number("18446744073709551615"), reply)
	assert.ErrorContains(t, client.call(t.Context(), http.MethodGet, "/", nil, &reply), "is not Tailrace's")

	server.Close()
	err = client.call(t.Context(), http.MethodGet, "/", nil, nil)
	assert.ErrorIs(t, err, errUnreachable)
	assert.ErrorContains(t, err, server.URL+": nothing listens there; start `tailrace run`")
}

func TestClientOverTLS(t *testing.T) {
	files := servers.NewCertificates(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(echoWithToken))
	text := fmt.Sprintf("{source: {url: 'mysql://u@db/shop'}, target: {url: 'http://es'}, tables: '*', token: t0ken, listen: %q, tls: {cert: %q, key: %q}}",
		server.Listener.Addr(), files.ServerCert, files.ServerKey)
	settings, err := config.Parse("t.yaml", []byte(text), nil)
	require.NoError(t, err)
	server.TLS, server.Config.ErrorLog = settings.TLS.Get(), log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	t.Setenv("TAILRACE_CONFIG_YAML", text)

	get := func(args ...string) error {
		return clientFor(t, args...).call(t.Context(), http.MethodGet, "/", nil, nil)
	}
	assert.NoError(t, get())
	assert.NoError(t, get("--url", server.URL, "--ca", files.CA))
	assert.ErrorContains(t, get("--url", server.URL), "give its authority with --ca")
}

func TestClientStreams(t *testing.T) {
	for ending, want := range map[string]string{"{\"error\": \"gave up\"}\n": "gave up", `{"n":`: "unexpected EOF", "<html>\n": "not JSON"} {
		received := make(chan struct{})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			flush := http.NewResponseController(w).Flush
			_, _ = io.WriteString(w, "\n{\"n\":1}\n")
			_ = flush()
			<-received // so the line must arrive before the reply ends
			_, _ = io.WriteString(w, ending)
			_ = flush()
			if !strings.HasSuffix(ending, "\n") {
				panic(http.ErrAbortHandler)
			}
		}))
		err := clientFor(t, "--url", server.URL).stream(t.Context(), http.MethodGet, "/", nil, func(line json.RawMessage) error {
			assert.JSONEq(t, `{"n":1}`, string(line))
			close(received)
			return nil
		})
		assert.ErrorContains(t, err, want)
		server.Close()
	}
}
