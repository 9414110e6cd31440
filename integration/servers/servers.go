// Package servers gives tests and the demo real MySQL and search servers.
//
// A server runs in a container where a Docker engine has or can pull its image.
// Otherwise it is installed once under the user's cache directory and run natively.
// Either way it listens on loopback and dies with the process that started it.
package servers

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
)

// The variables that choose servers.
const (
	// EnvMySQL is the host:port of a running MySQL whose root has no password.
	EnvMySQL = "TAILRACE_TEST_MYSQL"
	// EnvSearch is the URL of a running search engine without security.
	EnvSearch = "TAILRACE_TEST_SEARCH"
	// EnvSource names the version of MySQL or MariaDB to start, such as mysql-8.4.
	EnvSource = "TAILRACE_TEST_SOURCE"
	// EnvEngine names the search engine to start, such as opensearch-3.
	EnvEngine = "TAILRACE_TEST_ENGINE"
	// EnvDocker set to "off" starts native servers without looking for Docker, and "only" never starts one.
	EnvDocker = "TAILRACE_TEST_DOCKER"
)

var sharedMySQL = sync.OnceValues(func() (server *MySQLServer, err error) {
	if addr := os.Getenv(EnvMySQL); addr != "" {
		server, err = ConnectMySQL(addr)
	} else {
		server, err = StartMySQL(MySQLOptions{})
	}
	if err == nil {
		server.shared = true
	}
	return server, err
})

var sharedSearch = sync.OnceValues(func() (*SearchServer, error) {
	if url := os.Getenv(EnvSearch); url != "" {
		return ConnectSearch(url)
	}
	return StartSearch(SearchOptions{})
})

// MySQL returns the server that all tests of this process share. Change nothing global on it.
func MySQL(t testing.TB) *MySQLServer {
	t.Helper()
	server, err := sharedMySQL()
	must(t, err)
	return server
}

// Search returns the engine that all tests of this process share. Change nothing global on it.
func Search(t testing.TB) *SearchServer {
	t.Helper()
	server, err := sharedSearch()
	must(t, err)
	return server
}

// PrivateMySQL starts a server that only this test uses, and removes it when the test ends.
func PrivateMySQL(t testing.TB, options MySQLOptions) *MySQLServer {
	t.Helper()
	server, err := StartMySQL(options)
	must(t, err)
	t.Cleanup(server.Close)
	return server
}

// PrivateSearch starts an engine that only this test uses, and removes it when the test ends.
func PrivateSearch(t testing.TB, options SearchOptions) *SearchServer {
	t.Helper()
	server, err := StartSearch(options)
	must(t, err)
	t.Cleanup(server.Close)
	return server
}

// UniqueName returns a name for a database, a user or an index that no other test has.
func UniqueName(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:10])
}

// FreeAddr returns a loopback address on which nothing listens.
//
// Its port lies below the range from which the kernel numbers outgoing connections,
// so that none of them takes it while a server is starting or restarting. Nor does another process get it from
// FreeAddr, because this one claims it by holding the UDP port of the same number until it ends.
func FreeAddr() (string, error) {
	const first, count, tries = 20000, 12000, 200
	var err error
	for range tries {
		var seed [2]byte
		_, _ = rand.Read(seed[:])
		addr := fmt.Sprintf("127.0.0.1:%d", first+(int(seed[0])<<8|int(seed[1]))%count)
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		claims.Store(addr, claim)
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", fmt.Errorf("find a free port on loopback: %w", err)
}

// claims keeps the sockets from the garbage collector, which would close them.
var claims sync.Map

func portOf(addr string) string {
	return addr[strings.LastIndexByte(addr, ':')+1:]
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
