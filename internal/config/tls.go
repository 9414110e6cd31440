package config

import (
	"crypto/tls"
	"crypto/x509"

	"go.yaml.in/yaml/v3"
)

// readClientTLS reads true, false or a map. It gives nil for no TLS settings.
func readClientTLS(r *reader, n *node) *tls.Config {
	if n == nil || n.kind == yaml.ScalarNode && !r.boolean(n, false) {
		return nil
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if n.kind == yaml.ScalarNode {
		return settings
	}
	r.sectionOrScalar(n, clientTLSKeys)
	settings.RootCAs = readAuthorities(r, n.get("ca"))
	settings.Certificates = readKeyPair(r, n)
	settings.ServerName = r.text(n.get("server_name"))
	settings.InsecureSkipVerify = r.boolean(n.get("insecure_skip_verify"), false)
	return settings
}

func readServerTLS(r *reader, n *node) *tls.Config {
	if n == nil {
		return nil
	}
	r.entries(n) // a scalar may stand for this section only if flags give its keys
	r.sectionOrScalar(n, serverTLSKeys)
	certificates := readKeyPair(r, n)
	if certificates == nil {
		r.failf(n, "tls needs cert and key, the PEM files with which to serve HTTPS")
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: certificates}
}

// readAuthorities gives nil, which means the system's, if n is left out.
func readAuthorities(r *reader, n *node) *x509.CertPool {
	if n == nil {
		return nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(r.contents(n)) {
		r.failf(n, "the file that %s names holds no certificate; it must be PEM, with -----BEGIN CERTIFICATE-----", n.path())
	}
	return pool
}

func readKeyPair(r *reader, n *node) []tls.Certificate {
	cert, key := n.get("cert"), n.get("key")
	if cert == nil && key == nil {
		return nil
	}
	if cert == nil || key == nil {
		r.failf(n, "%s needs both cert and key", n.path())
		return nil
	}
	pair, err := tls.X509KeyPair(r.contents(cert), r.contents(key))
	if err != nil {
		r.failf(cert, "%s and %s must be a PEM certificate and its unencrypted key: %w", cert.path(), key.path(), err)
	}
	return []tls.Certificate{pair}
}
