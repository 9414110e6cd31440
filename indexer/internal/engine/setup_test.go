package engine

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/config"
	"tailrace/internal/secret"
)

// failureAt gives the error of a first request to an address.
func failureAt(t *testing.T, address string, settings *tls.Config) error {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	target := config.Target{URLs: []*url.URL{parsed}}
	if settings != nil {
		target.TLS = secret.Fixed("target.tls", settings)
	}
	client, err := New(t.Context(), target)
	require.NoError(t, err)
	defer client.Close()
	return client.Ping(t.Context(), "products")
}

// listen gives each connection to serve, and then closes it.
func listen(t *testing.T, serve func(net.Conn)) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serve(conn)
			_ = conn.Close()
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return listener.Addr().String()
}

func TestAWrongSchemeOrCertificateGetsItsFix(t *testing.T) {
	t.Parallel()
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	plain := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(plain.Close)
	hangsUp := listen(t, func(conn net.Conn) { _ = tls.Server(conn, secure.TLS).Handshake() }) // as Elasticsearch does
	starting := listen(t, func(net.Conn) {})
	other := listen(t, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 4096))
		_, _ = io.WriteString(conn, "This is not an HTTP port")
	})
	for _, each := range []struct {
		address  string
		settings *tls.Config
		want     string
		final    bool
	}{
		{"http://" + hangsUp, nil, "start target.url with https://, and set target.tls.ca", true},
		{"http://" + secure.Listener.Addr().String(), nil, "start target.url with https://", true},
		{"https://" + plain.Listener.Addr().String(), nil, "start target.url with http:// ", true},
		{secure.URL, nil, "SHA-256 fingerprint is ", true},
		{secure.URL, &tls.Config{ServerName: "other.invalid", MinVersion: tls.VersionTLS12}, "target.tls.server_name", true},
		{"http://" + starting, nil, "is not reachable", false},
		{"http://" + other, nil, addressFix, false},
		{"https://" + other, nil, addressFix, false},
		{plain.URL, nil, addressFix, false},
	} {
		err := failureAt(t, each.address, each.settings)
		require.ErrorContains(t, err, each.want, each.address)
		assert.Equal(t, each.final, IsMisconfigured(err), err)
	}
}

func TestHeadersShowWhatElseAnswers(t *testing.T) {
	t.Parallel()
	for header, want := range map[string]string{
		"kbn-name: kibana":      "is Kibana",
		"osd-name: node":        "is OpenSearch Dashboards",
		"Server: aoss-amazon-m": "OpenSearch Serverless is not supported",
		"Location: https://es/": "start target.url with https://",
		"Location: /login":      addressFix,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
			w.WriteHeader(http.StatusFound)
		}))
		assert.ErrorContains(t, failureAt(t, server.URL, nil), want)
		server.Close()
	}
}

func TestADenialGivesItsReasonAndItsFix(t *testing.T) {
	t.Parallel()
	const exception = `{"error": {"type": "security_exception", "reason": "`
	for body, want := range map[string]string{
		`{"Message": "User: anonymous is not authorized to perform: es:ESHttpPost"}`: "es:ESHttpPost. To fix it: set target.aws.region",
		`{"Message": "User: role/x is not authorized to perform: es:ESHttpPost"}`:    "403, User: role/x is not authorized to perform: es:ESHttpPost. To fix it: allow",
		`{"message": "Signature expired: 1 is now earlier than 2"}`:                  "clock",
		exception + `granted by the index privileges [maintenance,manage,all]"}}`:    "the index privilege manage. ",
		exception + `granted by the cluster privileges [monitor,manage,all]"}}`:      "the cluster privilege monitor",
		exception + `no permissions for [indices:data/read/mget] and User [x]"}}`:    "the permission indices:data/read/mget. ",
	} {
		_, err := answering(t, http.StatusForbidden, body).Documents(t.Context(), "i", []string{"key"})
		assert.ErrorContains(t, err, want)
	}
	_, err := answering(t, http.StatusBadRequest, `{"message": "quoted"}`).Documents(t.Context(), "i", []string{"key"})
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "quoted")
}

func TestAGatewaysMessageLosesTheCredentials(t *testing.T) {
	t.Parallel()
	sent := http.Header{"Authorization": {"Basic hunter2=="}, "X-Amz-Security-Token": {"hunter3"}}
	for _, message := range []string{
		"Refused.\n\nThe Canonical String for this request should have been\n'GET\n/\nx-amz-security-token:hunter4'",
		"Refused. The Canonical String for this request should have been 'x-amz-security-token:hunter4'",
		"Refused. Authorization=Basic hunter4",
		"Refused 'hunter2' and 'hunter3'",
	} {
		safe := withoutCredentials(message, sent)
		assert.Contains(t, safe, "Refused")
		assert.NotContains(t, safe, "hunter")
	}
}
