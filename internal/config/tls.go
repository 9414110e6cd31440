package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"go.yaml.in/yaml/v3"

	"tailrace/internal/secret"
)

// readClientTLS reads true, false or a map. It gives nil for no TLS settings. serverName is the default for server_name.
func readClientTLS(r *reader, n *node, serverName string) *secret.TLS {
	return readTLSSection(r, n, clientTLSKeys, serverName)
}

// readAuthorityOnly reports whether MySQL's certificate may have any name. n is source.tls, and inURL is the URL if that
// asks for VERIFY_CA.
func readAuthorityOnly(r *reader, n, inURL *node) bool {
	asked, setting := inURL, "VERIFY_CA in source.url"
	if given := n.get("verify"); given != nil && (inURL == nil || given.layer >= inURL.layer) {
		if r.choice(given, "identity", "ca") != "ca" {
			return false
		}
		asked, setting = given, "source.tls.verify: ca"
	}
	switch {
	case asked == nil:
		return false
	case n.get("ca") == nil: // anybody can get a certificate for some name from the system's authorities
		r.failf(asked, "%s needs the authority that signed MySQL's certificate; set source.tls.ca or --source-ca to its PEM file", setting)
	case r.boolean(n.get("insecure_skip_verify"), false):
		r.failf(asked, "%s contradicts source.tls.insecure_skip_verify; remove one of them", setting)
	}
	return true
}

func readTLSSection(r *reader, n *node, keys keyList, serverName string) *secret.TLS {
	if n == nil || n.kind == yaml.ScalarNode && !r.boolean(n, false) {
		return nil
	}
	r.sectionOrScalar(n, keys)
	base := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: serverName, InsecureSkipVerify: r.boolean(n.get("insecure_skip_verify"), false)}
	if name := r.text(n.get("server_name")); name != "" {
		base.ServerName = name
	}
	return readTLSFiles(r, n, base, n.get("ca"), n.get("cert"), n.get("key"))
}

func readServerTLS(r *reader, n *node) *secret.TLS {
	if n == nil {
		return nil
	}
	r.entries(n) // a scalar may stand for this section only if flags give its keys
	r.sectionOrScalar(n, serverTLSKeys)
	if n.get("cert") == nil && n.get("key") == nil {
		r.failf(n, "tls needs cert and key, the PEM files with which to serve HTTPS")
	}
	return readTLSFiles(r, n, &tls.Config{MinVersion: tls.VersionTLS12}, nil, n.get("cert"), n.get("key"))
}

// readTLSFiles adds to base the authorities and the key pair in the files that these nodes name. Each may be nil.
func readTLSFiles(r *reader, section *node, base *tls.Config, ca, cert, key *node) *secret.TLS {
	if (cert == nil) != (key == nil) {
		r.failf(section, "%s needs both cert and key", section.path())
		return nil
	}
	var files []*node
	if ca != nil {
		files = append(files, ca)
	}
	if cert != nil {
		files = append(files, cert, key)
	}
	if files == nil {
		return secret.Fixed(section.path(), base)
	}
	return fromFiles(r, section.path(), files, func(contents [][]byte) (*tls.Config, error) {
		settings := base.Clone()
		if ca != nil {
			settings.RootCAs = x509.NewCertPool()
			if !settings.RootCAs.AppendCertsFromPEM(contents[0]) {
				return nil, fmt.Errorf("the file that %s names holds no certificate; it must be PEM, with -----BEGIN CERTIFICATE-----", ca.path())
			}
			contents = contents[1:]
		}
		if cert != nil {
			pair, err := tls.X509KeyPair(contents[0], contents[1])
			if err != nil {
				return nil, fmt.Errorf("%s and %s must be a PEM certificate and its unencrypted key: %w", cert.path(), key.path(), err)
			}
			settings.Certificates = []tls.Certificate{pair}
		}
		return settings, nil
	})
}
