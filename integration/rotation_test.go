package integration

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// A secretSet is one generation of every secret, in a folder. One text serves as both passwords and as the token.
type secretSet struct {
	dir, text      string
	server, client tls.Certificate
	authority      *x509.CertPool
}

func newSecretSet(t *testing.T, text string) *secretSet {
	t.Helper()
	files := servers.NewCertificates(t)
	s := &secretSet{dir: filepath.Dir(files.CA), text: text, authority: x509.NewCertPool()}
	ca, err := os.ReadFile(files.CA)
	require.NoError(t, err)
	s.authority.AppendCertsFromPEM(ca)
	s.server, err = tls.LoadX509KeyPair(files.ServerCert, files.ServerKey)
	require.NoError(t, err)
	s.client, err = tls.LoadX509KeyPair(files.ClientCert, files.ClientKey)
	require.NoError(t, err)
	for _, name := range []string{"mysql", "engine", "token"} {
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, name), []byte(text+"\n"), 0o600))
	}
	return s
}

// mount makes the set the content of a volume, as Kubernetes does: it swaps the link that all the files' links go through.
func (s *secretSet) mount(t *testing.T, volume string) {
	t.Helper()
	require.NoError(t, os.Symlink(s.dir, filepath.Join(volume, "..data_tmp")))
	require.NoError(t, os.Rename(filepath.Join(volume, "..data_tmp"), filepath.Join(volume, "..data")))
}

// TestRotatedSecrets has a source and an indexer, so it covers MySQL, the engine, the listener and a client of the broker.
func TestRotatedSecrets(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 10)
	withoutSpotChecks(p)
	old, next := newSecretSet(t, p.Database.Password), newSecretSet(t, "the-next-secret")
	volume := t.TempDir()
	old.mount(t, volume)
	file := func(name string) string {
		_ = os.Symlink(filepath.Join("..data", name), filepath.Join(volume, name)) // some are named twice
		return filepath.Join(volume, name)
	}

	var accepted atomic.Pointer[secretSet]
	accepted.Store(old)
	engine := proxy.NewSearchTLS(t, p.Search.URL, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{accepted.Load().server}, ClientAuth: tls.RequireAnyClientCert}, nil
	}})
	var password atomic.Pointer[string]
	password.Store(&old.text)
	engine.Inject(func(request *proxy.Request) proxy.Fault {
		if !slices.Equal(request.TLS.PeerCertificates[0].Raw, accepted.Load().client.Certificate[0]) {
			return proxy.Fault{Drop: true}
		}
		if _, given, _ := request.BasicAuth(); given != *password.Load() {
			return proxy.Fault{Status: http.StatusUnauthorized}
		}
		return proxy.Fault{}
	})
	mysql := p.ProxySource()
	p.Set("source", map[string]any{"url": fmt.Sprintf("mysql://%s@%s/%s", p.Database.User, mysql.Addr, p.Database.Name), "password_file": file("mysql")})
	p.Set("target", map[string]any{"url": engine.URL, "user": "tailrace", "password_file": file("engine"),
		"tls": map[string]any{"ca": file("ca.pem"), "cert": file("client.pem"), "key": file("client-key.pem")}})
	p.Set("token_file", file("token"))
	p.Set("tls", map[string]any{"cert": file("server.pem"), "key": file("server-key.pem")})
	p.Set("queue", map[string]any{"url": "https://" + p.Listen(), "tls": map[string]any{"ca": file("ca.pem")}})
	p.Start("--role", "source")
	indexer := p.StartIndexer()
	p.RequireEqual()
	statusNames := func(words string) {
		t.Helper()
		p.Eventually("the status names "+words, func() bool { return strings.Contains(p.Status().Text, words) })
	}

	t.Log("a file that is empty or missing leaves the last good value in use")
	require.NoError(t, os.WriteFile(filepath.Join(old.dir, "mysql"), nil, 0o600))
	require.NoError(t, os.Remove(filepath.Join(old.dir, "engine")))
	mysql.Cut()
	changeCounters(t, p.Database, 1)
	p.RequireEqual()
	statusNames("the last good value of target.password_file stays in use")

	t.Log("the servers change before the files do")
	password.Store(&next.text)
	statusNames("the password in target.password_file")
	p.Database.Server.Exec(t, fmt.Sprintf("ALTER USER %s IDENTIFIED BY '%s'", p.Database.User, next.text))
	mysql.Cut()
	statusNames("the password in source.password_file")
	changeCounters(t, p.Database, 2)

	t.Log("everything is rotated")
	accepted.Store(next)
	next.mount(t, volume)
	p.RequireEqual()
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: next.authority}, DisableKeepAlives: true}}
	for _, path := range []string{"/v1/wait", "/v1/queue/topics"} {
		code, body := postStatus(client, "https://"+p.Listen()+path, old.text)
		assert.Equal(t, http.StatusUnauthorized, code, body)
	}
	p.Eventually("each loop that has failed has run again", func() bool { return !strings.Contains(p.Status().Text, "password_file") })
	assert.True(t, indexer.Running())
	assert.NotContains(t, p.WholeLog(), next.text)
}
