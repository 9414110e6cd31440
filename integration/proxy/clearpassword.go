package proxy

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// ClearPassword stands before MySQL, and signs clients in as LDAP, PAM, Microsoft Entra and RDS's IAM do: it switches each
// to the plugin mysql_clear_password, with TLS or without.
type ClearPassword struct {
	// Upstream, User and Password are the real server and account, to which an accepted client is connected.
	Upstream, User, Password string
	TLS                      *tls.Config
	// Accept is called with each password that arrives.
	Accept func(user, password string) bool
}

// Listen serves until the test ends, and returns its address.
func (c ClearPassword) Listen(t testing.TB, network, address string) string {
	t.Helper()
	return serve(t, network, address, func(conn net.Conn) {
		if session := (&handshake{Conn: conn}); c.signIn(session) {
			c.forward(session)
		}
	})
}

func (c ClearPassword) signIn(h *handshake) bool {
	const capabilities = mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_SECURE_CONNECTION | mysql.CLIENT_PLUGIN_AUTH | mysql.CLIENT_SSL
	const beforeUser = 32 // a request for TLS ends here
	flags := binary.LittleEndian.AppendUint32(nil, capabilities)
	h.send(slices.Concat([]byte("\x0a8.4.0\x00\x01\x00\x00\x0012345678\x00"), flags[:2], []byte{255, 2, 0}, flags[2:], []byte{21},
		make([]byte, 10), []byte("123456789012\x00"+mysql.AUTH_NATIVE_PASSWORD+"\x00")))
	response := h.receive()
	if len(response) == beforeUser {
		h.Conn = tls.Server(h.Conn, c.TLS)
		response = h.receive()
	}
	if len(response) <= beforeUser {
		return false
	}
	user, _, _ := bytes.Cut(response[beforeUser:], []byte{0})
	h.send([]byte("\xfe" + mysql.AUTH_CLEAR_PASSWORD + "\x00"))
	if password := h.receive(); password == nil || !c.Accept(string(user), strings.TrimSuffix(string(password), "\x00")) {
		h.send([]byte("\xff\x15\x04#28000Access denied for user '" + string(user) + "'"))
		return false
	}
	return true
}

func (c ClearPassword) forward(h *handshake) {
	server, err := client.Connect(c.Upstream, c.User, c.Password, "", func(conn *client.Conn) error {
		conn.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES) // the greeting has offered neither
		conn.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF)
		return nil
	})
	if err != nil {
		return
	}
	h.send([]byte{mysql.OK_HEADER, 0, 0, 2, 0, 0, 0})
	socket, done := server.Conn.Conn, make(chan struct{})
	go func() {
		defer close(done)
		defer h.Close()
		_, _ = io.Copy(h.Conn, socket)
	}()
	_, _ = io.Copy(socket, h.Conn)
	_ = socket.Close()
	<-done
}

// A handshake numbers the packets of a login. After a failure, it receives nil.
type handshake struct {
	net.Conn
	sequence byte
}

func (h *handshake) send(payload []byte) {
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(payload))|uint32(h.sequence)<<24)
	h.sequence++
	_, _ = h.Write(append(header, payload...))
}

func (h *handshake) receive() []byte {
	var header [4]byte
	if _, err := io.ReadFull(h, header[:]); err != nil {
		return nil
	}
	h.sequence++
	payload := make([]byte, mysql.FixedLengthInt(header[:3]))
	if _, err := io.ReadFull(h, payload); err != nil {
		return nil
	}
	return payload
}
