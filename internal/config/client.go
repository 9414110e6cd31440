package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"tailrace/internal/secret"
)

// A Client is what a command needs to talk to `run`.
type Client struct {
	URL   *url.URL
	TLS   *secret.TLS // nil for the system's authorities
	Token *secret.Text
	// NoToken says why the file's token could not be read. That matters only if the server asks for one.
	NoToken error
}

// LoadClient reads the address and the token, and nothing else of the file, so its other variables may be unset.
func LoadClient(flags *pflag.FlagSet, env Env) (*Client, error) {
	client, _, err := loadClient(flags, env, false)
	return client, err
}

// LoadClients is LoadClient for a command that takes several addresses. They share the token and the authority.
func LoadClients(flags *pflag.FlagSet, env Env) ([]*Client, error) {
	first, others, err := loadClient(flags, env, true)
	if err != nil {
		return nil, err
	}
	clients := []*Client{first}
	for _, address := range others {
		client := *first
		client.URL = address
		clients = append(clients, &client)
	}
	return clients, nil
}

func loadClient(flags *pflag.FlagSet, env Env, several bool) (client *Client, others []*url.URL, err error) {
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
	client = &Client{}
	if !several {
		client.URL = readTailraceURL(r, given("url"))
	} else if all := readTailraceURLs(r, given("url")); len(all) > 0 {
		client.URL, others = all[0], all[1:]
	}
	if client.URL == nil && fileErr != nil {
		return nil, nil, fileErr
	}
	if ca := given("ca"); ca != nil {
		client.TLS = readTLSFiles(r, ca, &tls.Config{MinVersion: tls.VersionTLS12}, ca, nil, nil)
	}
	if client.URL == nil {
		findListener(r, client)
	}
	if r.err != nil {
		return nil, nil, r.err
	}
	client.Token = r.secret(r.root, "token", nil, "", oneLine)
	switch {
	case r.err != nil && (given("token") != nil || given("token_file") != nil):
		return nil, nil, r.err
	case r.err != nil:
		client.Token, client.NoToken = nil, r.err
	case client.Token == nil:
		client.NoToken = fileErr
	}
	return client, others, nil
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
		client.TLS = fromFiles(r, cert.path(), []*node{cert}, func(contents [][]byte) (*tls.Config, error) { return trustOnly(contents[0], host) })
	}
}

// trustOnly accepts the configuration's own certificate, which seldom names the loopback address that it is reached by.
func trustOnly(cert []byte, host string) (*tls.Config, error) {
	block, rest := pem.Decode(cert)
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		block = &pem.Block{}
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, errors.New("the file that tls.cert names holds no PEM certificate; correct it, or give --url and --ca")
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
	return settings, nil
}
