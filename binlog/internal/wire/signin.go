package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/internal/config"
)

var (
	// ErrClearPassword means that the password was not sent, because anybody on the network could have read it.
	ErrClearPassword = errors.New("the server asks for the password in clear text (mysql_clear_password), and the connection has no TLS")
	// ErrCertificateName means that the name is all that is wrong with the server's certificate.
	ErrCertificateName = errors.New("a trusted authority has signed the certificate, but not for this name")
)

// signIn returns the connection over which to send commands, which is socket or TLS on top of it.
func signIn(ctx context.Context, socket net.Conn, source config.Source) (net.Conn, error) {
	secure, watched := tlsSettings(source), socket
	if secure == nil && source.Network != "unix" {
		watched = &clearPasswordGuard{Conn: socket}
	}
	signedIn, err := client.ConnectWithDialer(ctx, source.Network, source.Address, source.User, source.Password.Get(), "",
		func(context.Context, string, string) (net.Conn, error) { return watched, nil },
		func(c *client.Conn) error {
			c.BufferSize = 4096
			c.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES)
			c.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF)
			c.SetTLSConfig(secure)
			return nil
		})
	if guard, ok := watched.(*clearPasswordGuard); ok && guard.asked {
		return nil, ErrClearPassword
	}
	switch {
	case err != nil && failsOnlyByName(err, secure):
		return nil, fmt.Errorf("%w: %w", ErrCertificateName, err)
	case err != nil:
		return nil, err
	case secure == nil:
		return socket, nil
	}
	return signedIn.Conn.Conn, nil
}

// tlsSettings gives the settings for one connection, from the files as they are now, or nil for no TLS.
func tlsSettings(source config.Source) *tls.Config {
	if source.TLS == nil {
		return nil
	}
	settings := source.TLS.Get().Clone()
	if settings.ServerName == "" {
		settings.ServerName, _, _ = net.SplitHostPort(source.Address)
	}
	if source.AuthorityOnly {
		settings.InsecureSkipVerify = true // crypto/tls has no other way to leave the name out
		settings.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyAuthority(state.PeerCertificates, settings.RootCAs)
		}
	}
	return settings
}

// verifyAuthority verifies all of a server's chain but its names. crypto/tls refuses an empty chain before this.
func verifyAuthority(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

// failsOnlyByName verifies the chain itself, because crypto/x509 reports a wrong name before it looks for the authority.
func failsOnlyByName(err error, settings *tls.Config) bool {
	failure, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok && verifyAuthority(failure.UnverifiedCertificates, settings.RootCAs) == nil
}

// A clearPasswordGuard writes nothing more once the server has named the plugin mysql_clear_password. go-mysql would
// answer that with the password whether the connection is encrypted or not, and has no option against it.
type clearPasswordGuard struct {
	net.Conn
	tail  []byte // the last bytes read, since the name may be split between two reads
	asked bool
}

func (g *clearPasswordGuard) Read(buffer []byte) (int, error) {
	n, err := g.Conn.Read(buffer)
	g.tail = append(g.tail, buffer[:n]...)
	g.asked = g.asked || bytes.Contains(g.tail, []byte(mysql.AUTH_CLEAR_PASSWORD+"\x00"))
	g.tail = g.tail[max(0, len(g.tail)-len(mysql.AUTH_CLEAR_PASSWORD)):]
	return n, err
}

func (g *clearPasswordGuard) Write(data []byte) (int, error) {
	if g.asked {
		return 0, ErrClearPassword
	}
	return g.Conn.Write(data)
}
