package secret

import (
	"crypto/tls"
	"net/http"
	"sync"
)

// A Transport sends each request with the TLS settings of that moment. An http.Transport cannot change its authorities,
// so new settings get a new one, and requests in flight end on the old one's connections.
type Transport struct {
	template *http.Transport
	settings func() *tls.Config

	mu      sync.Mutex
	builtOn *tls.Config
	current *http.Transport
}

// NewTransport makes a Transport from a template without TLS settings. The function must return the same pointer for as
// long as the settings stay the same, and nil for the system's authorities.
func NewTransport(template *http.Transport, settings func() *tls.Config) *Transport {
	return &Transport{template: template, settings: settings}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	current, replaced := t.choose()
	if replaced != nil {
		replaced.CloseIdleConnections()
	}
	return current.RoundTrip(request)
}

func (t *Transport) choose() (current, replaced *http.Transport) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if settings := t.settings(); t.current == nil || settings != t.builtOn {
		replaced, t.current, t.builtOn = t.current, t.template.Clone(), settings
		t.current.TLSClientConfig = settings.Clone()
	}
	return t.current, replaced
}

// CloseIdleConnections closes the connections that no request is using.
func (t *Transport) CloseIdleConnections() {
	t.mu.Lock()
	current := t.current
	t.mu.Unlock()
	if current != nil {
		current.CloseIdleConnections()
	}
}
