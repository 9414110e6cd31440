package controller

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"tailrace/deploy/operator/internal/api"
	"tailrace/deploy/operator/internal/render"
)

const maxReplyBytes = 8 << 20

// A service is the HTTP API of a running pipeline.
type service struct {
	client     *http.Client
	url, token string
}

// serviceOf gives a pipeline's API, without its token. Over HTTPS it trusts only the pods' own certificate.
func (r *reconciler) serviceOf(ctx context.Context, pipeline *api.Pipeline, config *render.Config) service {
	pods := service{client: r.HTTP, url: render.URL(pipeline, config)}
	key, secure := config.Files[config.Certificate]
	transport, configurable := r.HTTP.Transport.(*http.Transport)
	if !secure || !configurable {
		return pods
	}
	certificate, _ := r.secret(ctx, pipeline, key) // apply reports a Secret that is missing
	transport = transport.Clone()
	transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
	transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificate)
	pods.client = &http.Client{Transport: transport}
	return pods
}

// call makes a GET, or with a body a POST.
func (s service) call(ctx context.Context, path string, body, reply any) error {
	method, text := http.MethodGet, new(bytes.Buffer)
	if body != nil {
		method = http.MethodPost
		if err := json.NewEncoder(text).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, text)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes))
	if response.StatusCode == http.StatusOK {
		return decoder.Decode(reply)
	}
	var failure struct{ Error string }
	_ = decoder.Decode(&failure) // the status is reason enough
	return fmt.Errorf("%s: %.1000s", response.Status, failure.Error)
}
