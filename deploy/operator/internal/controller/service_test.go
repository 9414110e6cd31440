package controller

import (
	"context"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tailrace/deploy/operator/internal/api"
	"tailrace/deploy/operator/internal/render"
)

// oneSecret is a cluster in which every Secret has the same value under "cert".
type oneSecret struct {
	client.Client
	value []byte
}

func (c oneSecret) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	if secret, ok := object.(*corev1.Secret); ok {
		secret.Data = map[string][]byte{"cert": c.value}
	}
	return nil
}

func TestOverHTTPSOnlyThePodsOwnCertificateIsTrusted(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }))
	defer server.Close()
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}}
	config := &render.Config{Certificate: "own.pem", Files: map[string]api.SecretKey{"own.pem": {Name: "s", Key: "cert"}}}
	call := func(certificate []byte) error {
		r := &reconciler{Options: Options{HTTP: &http.Client{Transport: transport}}, cluster: oneSecret{value: certificate}}
		pods := r.serviceOf(t.Context(), &api.Pipeline{}, config)
		require.Regexp(t, "^https://", pods.url)
		pods.url = server.URL // the test server's certificate does not name the service
		return pods.call(t.Context(), "/v1/status", nil, new(any))
	}
	assert.NoError(t, call(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	assert.ErrorContains(t, call(nil), "unknown authority")
}
