package front

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"

	"tailrace/internal/config"
	"tailrace/internal/secret"
)

// AdvertisedAddress is where other processes reach this one. A loopback address has the name of its machine as a fragment.
func AdvertisedAddress(ctx context.Context, settings *config.Config) string {
	if settings.Queue.Advertise != "" {
		return settings.Queue.Advertise
	}
	machine, _ := os.Hostname() // an empty name still compares
	host, port, _ := net.SplitHostPort(settings.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = machine
		// This sends nothing. It only asks which of our addresses faces Kafka, and so most likely the others.
		if route, err := new(net.Dialer).DialContext(ctx, "udp", settings.Queue.Kafka.Brokers[0]); err == nil {
			host, _, _ = net.SplitHostPort(route.LocalAddr().String())
			_ = route.Close()
		}
	}
	address := url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if settings.TLS != nil {
		address.Scheme = "https"
	}
	if IsLoopback(address.Host) {
		address.Fragment = machine
	}
	return address.String()
}

// trustPeers accepts the certificate that this process serves itself, and otherwise what the system's authorities signed.
func trustPeers(own *secret.TLS) *tls.Config {
	if own == nil {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error { // verified here
		chain := state.PeerCertificates
		if slices.Equal(chain[0].Raw, own.Get().Certificates[0].Certificate[0]) {
			return nil
		}
		if state.ServerName == "" {
			return errors.New("its certificate differs from this process's, so it needs a host name in queue.advertise")
		}
		options := x509.VerifyOptions{DNSName: state.ServerName, Intermediates: x509.NewCertPool()}
		for _, certificate := range chain[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := chain[0].Verify(options)
		return err
	}}
}
