package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"tailrace/internal/cause"
	"tailrace/internal/config"
)

// A setupError says that the settings under target do not lead to an engine that Tailrace can use. It ends with the fix.
type setupError string

func (e setupError) Error() string { return string(e) }

func newSetupError(problem, fix string) error { return setupError(problem + cause.FixPrefix + fix) }

// IsMisconfigured reports whether only a change of the settings under target, or of the engine's own, can end the error.
func IsMisconfigured(err error) bool {
	_, misconfigured := errors.AsType[setupError](err)
	return misconfigured
}

const (
	addressFix   = "point target.url at the HTTP port of Elasticsearch or OpenSearch, which is usually 9200"
	authorityFix = "set target.tls.ca (--target-ca) to the PEM file of the authority that signed the engine's certificate. " +
		"Elasticsearch writes its own to config/certs/http_ca.crt"
	elasticServerless = "Elastic Cloud Serverless is not supported: it hides index.uuid, by which Tailrace notices that an index " +
		"was replaced, and it limits the refreshes by which Tailrace knows that a change is searchable"
)

// explainFailure words a request to a node that got no answer.
func (c *Client) explainFailure(ctx context.Context, node *url.URL, err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return explainCertificate(untrusted)
	}
	record, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if notTLS && string(record.RecordHeader[:]) == "HTTP/" {
		return newSetupError("the search engine at "+node.Host+" speaks plain HTTP, not HTTPS",
			"start target.url with http:// and remove target.tls, or turn TLS on in the engine")
	}
	// net/http has no type for these two.
	notHTTP, hungUp := strings.Contains(err.Error(), "malformed HTTP"), strings.Contains(err.Error(), "server closed idle connection")
	if notHTTP || hungUp || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		if mismatch := c.requirePlainHTTP(ctx, node); mismatch != nil {
			return mismatch
		}
	}
	var fix string
	switch {
	case notTLS || notHTTP:
		fix = cause.FixPrefix + addressFix
	case strings.Contains(err.Error(), "tls: certificate required"), strings.Contains(err.Error(), "tls: bad certificate"):
		fix = cause.FixPrefix + "set target.tls.cert and target.tls.key to a client certificate that the engine trusts"
	}
	return fmt.Errorf("the search engine is not reachable: %w%s", err, fix)
}

func explainCertificate(err *tls.CertificateVerificationError) error {
	problem := "the search engine's certificate is not accepted: " + err.Err.Error()
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return newSetupError(problem, "use one of the certificate's names in target.url, or set target.tls.server_name to one")
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return newSetupError(problem, "renew the engine's certificate, or correct this machine's clock")
	}
	// Elasticsearch prints its authority's fingerprint at its first start, and sends that certificate last.
	if chain := err.UnverifiedCertificates; len(chain) > 0 && chain[len(chain)-1].IsCA {
		problem += fmt.Sprintf(" (the authority's SHA-256 fingerprint is %x)", sha256.Sum256(chain[len(chain)-1].Raw))
	}
	return newSetupError(problem, authorityFix)
}

// requirePlainHTTP fails if a node with an http:// URL answers a TLS handshake. Elasticsearch just hangs up on a plain
// request to its HTTPS port, and so does a port forwarder while the engine starts, so only a handshake tells them apart.
func (c *Client) requirePlainHTTP(ctx context.Context, node *url.URL) error {
	const patience = 2 * time.Second
	if node.Scheme != "http" || !c.onNetwork || time.Since(c.AnsweredAt()) < patience {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	fix := "start target.url with https://"
	conn, err := new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(node.Hostname(), cmp.Or(node.Port(), "80")))
	if err == nil {
		_ = conn.Close() // nothing was sent
	} else if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		fix += ", and " + authorityFix
	} else {
		return nil
	}
	return newSetupError("the search engine at "+node.Host+" speaks HTTPS, not plain HTTP", fix)
}

// requireEngine fails if an answer's headers show that it comes from something that Tailrace cannot write to.
func requireEngine(node *url.URL, header http.Header) error {
	switch {
	case header.Get("Kbn-Name") != "":
		return newSetupError("the server at "+node.Host+" is Kibana, not Elasticsearch", addressFix)
	case header.Get("Osd-Name") != "":
		return newSetupError("the server at "+node.Host+" is OpenSearch Dashboards, not OpenSearch", addressFix)
	case strings.HasPrefix(header.Get("Server"), "aoss-amazon"):
		return setupError(config.OpenSearchServerless)
	}
	return nil
}

// RequireSupported fails if the engine is Elastic Cloud Serverless, which answers 410 to any request about nodes. It asks
// until it has had one answer, and leaves an outage for other requests to report.
func (c *Client) RequireSupported(ctx context.Context) error {
	if c.supported.Load() {
		return nil
	}
	err := c.call(ctx, esapi.NodesInfoRequest{NodeID: []string{"_local"}, FilterPath: []string{"nodes.*.version"}}, nil)
	if StatusOf(err) == http.StatusGone {
		return newSetupError(elasticServerless, "use a deployment of Elastic Cloud Hosted")
	}
	c.supported.Store(err == nil || IsWithheld(err))
	return nil
}

// RequireIdentity fails if the engine has left out what Identity is made of. No writer starts without one.
func (i *Index) RequireIdentity(name string) error {
	if i.Identity() != "" {
		return nil
	}
	return newSetupError("the search engine does not give the setting index.uuid of "+name+", by which Tailrace notices that an index was replaced",
		"let any proxy pass all of an index's settings. Elastic Cloud Serverless hides this one, and is not supported")
}
