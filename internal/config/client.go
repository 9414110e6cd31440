package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A Client is what a command needs to talk to `run`.
type Client struct {
	URL   *url.URL
	TLS   *tls.Config // nil for the system's authorities
	Token string
	// NoToken says why the file's token could not be read. That matters only if the server asks for one.
	NoToken error
}

// LoadClient reads the address and the token, and nothing else of the file, so its other variables may be unset.
func LoadClient(flags *pflag.FlagSet, env Env) (*Client, error) {
	r, fileErr := open(flags, env)
	if fileErr != nil {
		r = withoutFile(env)
	}
	served := slices.DeleteFunc(slices.Clone(pipelineOptions), func(o option) bool { return o.key != "listen" && o.key != "tls.cert" })
	overlay(r, flags, slices.Concat(clientOptions, tokenOptions, served))
	given := func(key string) *node {
		if n := r.root.get(key); n != nil && n.layer != fromFile {
			return n
		}
		return nil
	}
	client := &Client{URL: readTailraceURL(r, given("url"))}
	if client.URL == nil && fileErr != nil {
		return nil, fileErr
	}
	if roots := readAuthorities(r, given("ca")); roots != nil {
		client.TLS = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	}
	if client.URL == nil {
		findListener(r, client)
	}
	if r.err != nil {
		return nil, r.err
	}
	client.Token = r.headerSecret(r.root, "token")
	switch {
	case r.err != nil && (given("token") != nil || given("token_file") != nil):
		return nil, r.err
	case r.err != nil:
		client.Token, client.NoToken = "", r.err
	case client.Token == "":
		client.NoToken = fileErr
	}
	return client, nil
}

// findListener points the client at the address on which this configuration serves.
func findListener(r *reader, client *Client) {
	host, port, _ := net.SplitHostPort(readListen(r, r.root.get("listen")))
	if ip := net.ParseIP(host); host == "" || ip != nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	client.URL = &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	cert := r.root.get("tls").get("cert")
	if cert != nil || client.TLS != nil {
		client.URL.Scheme = "https"
	}
	if cert != nil && client.TLS == nil {
		client.TLS = trustOnly(r, cert, host)
	}
}

// trustOnly accepts the configuration's own certificate, which seldom names the loopback address that it is reached by.
func trustOnly(r *reader, cert *node, host string) *tls.Config {
	block, rest := pem.Decode(r.contents(cert))
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		block = &pem.Block{}
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		r.failf(cert, "the file that tls.cert names holds no PEM certificate; correct it, or give --url and --ca")
		return nil
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
	settings.RootCAs.AddCert(leaf)
	switch {
	case leaf.VerifyHostname(host) == nil:
	case len(leaf.DNSNames) > 0:
		settings.ServerName = strings.Replace(leaf.DNSNames[0], "*", "tailrace", 1)
	case len(leaf.IPAddresses) > 0:
		settings.ServerName = leaf.IPAddresses[0].String()
	}
	return settings
}
