package integration

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// copyAndStream checks a way of connecting on both paths, which use different connections.
func copyAndStream(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	startEqual(p)
	changeCounters(t, p.Database, 1)
	p.RequireEqual()
}

func tlsSettings(trusted, own *servers.Certificates) map[string]any {
	return map[string]any{"ca": trusted.CA, "cert": own.ClientCert, "key": own.ClientKey}
}

// requireCertificateRefused checks that Tailrace names a certificate that it cannot verify, and indexes nothing.
func requireCertificateRefused(p *harness.Pipeline) {
	p.Start()
	p.Eventually("the certificate is named", func() bool { return strings.Contains(p.Log(), "certificate") })
	if p.Running() {
		p.Eventually("wait fails", func() bool { return p.Try("wait", "--timeout", "1s") != nil })
	}
	p.Kill()
}

// skipWithoutTLS12 skips a test on the builds of MySQL 5.7 that use yaSSL, which has no protocol that Tailrace accepts.
func skipWithoutTLS12(t *testing.T) {
	t.Helper()
	var protocols string
	harness.Must(t, servers.MySQL(t).Root.QueryRow("SELECT @@tls_version").Scan(&protocols))
	if !strings.Contains(protocols, "TLSv1.2") {
		t.Skipf("the server has only %s", protocols)
	}
}

func TestMySQLOverTLS(t *testing.T) {
	t.Parallel()
	skipWithoutTLS12(t)
	certificates := servers.NewCertificates(t)
	p, _ := counters(t, servers.PrivateMySQL(t, servers.MySQLOptions{TLS: certificates}), 10)
	p.Database.Exec(t, "ALTER USER "+p.Database.User+" REQUIRE X509")
	p.Set("source.tls", tlsSettings(servers.NewCertificates(t), certificates))
	requireCertificateRefused(p)
	p.Set("source.tls", tlsSettings(certificates, certificates))
	copyAndStream(t, p)
}

func TestEngineOverTLS(t *testing.T) {
	t.Parallel()
	certificates := servers.NewCertificates(t)
	pair, err := tls.LoadX509KeyPair(certificates.ServerCert, certificates.ServerKey)
	harness.Must(t, err)
	ca, err := os.ReadFile(certificates.CA)
	harness.Must(t, err)
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(ca)
	p, _ := counters(t, servers.MySQL(t), 10)
	front := proxy.NewSearchTLS(t, p.Search.URL, &tls.Config{
		Certificates: []tls.Certificate{pair}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
	})
	p.Set("target.url", front.URL)
	p.Set("target.tls", tlsSettings(servers.NewCertificates(t), certificates))
	requireCertificateRefused(p)
	p.Set("target.tls", tlsSettings(certificates, certificates))
	copyAndStream(t, p)
}

func TestMySQLBySocketWithAPasswordFile(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{})
	p, _ := counters(t, server, 10)
	p.Database.Password = `p@ss:/#?%41 ${x}`
	p.Database.Exec(t, fmt.Sprintf("ALTER USER %s IDENTIFIED BY '%s'", p.Database.User, p.Database.Password))
	p.Set("source", map[string]any{
		"socket": server.Socket, "database": p.Database.Name, "user": p.Database.User,
		"password_file": p.WriteFile("password", p.Database.Password+"\n"),
	})
	copyAndStream(t, p)
}

// requireLogin runs a pipeline through a proxy that turns away each request that check does not pass.
func requireLogin(t *testing.T, p *harness.Pipeline, check func(*proxy.Request) bool) {
	t.Helper()
	front := p.ProxyTarget()
	front.Inject(func(request *proxy.Request) proxy.Fault {
		if check(request) {
			return proxy.Fault{}
		}
		t.Errorf("%s %s has the Authorization %q", request.Method, request.URL, request.Header.Get("Authorization"))
		return proxy.Fault{Status: http.StatusUnauthorized}
	})
	copyAndStream(t, p)
}

func TestAPIKey(t *testing.T) {
	t.Parallel()
	const key = "dGVzdC1pZDp0ZXN0LWtleQ=="
	p, _ := counters(t, servers.MySQL(t), 10)
	p.Env = []string{"SEARCH_KEY=" + key}
	p.Set("target.api_key", "${SEARCH_KEY}")
	requireLogin(t, p, func(request *proxy.Request) bool {
		scheme, given, _ := strings.Cut(request.Header.Get("Authorization"), " ")
		return strings.EqualFold(scheme, "ApiKey") && given == key
	})
}

func TestSigV4(t *testing.T) {
	t.Parallel()
	credentials := aws.Credentials{AccessKeyID: "TESTKEY", SecretAccessKey: "test-secret", SessionToken: "test-session"}
	p, _ := counters(t, servers.MySQL(t), 10)
	p.Env = []string{
		"AWS_ACCESS_KEY_ID=" + credentials.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + credentials.SecretAccessKey,
		"AWS_SESSION_TOKEN=" + credentials.SessionToken, "AWS_EC2_METADATA_DISABLED=true",
	}
	p.Set("target.aws.region", "eu-west-1")
	requireLogin(t, p, func(request *proxy.Request) bool {
		return signature(request, credentials) == request.Header.Get("Authorization")
	})
}

// signature signs the request as it arrived, as the service would in order to check it.
func signature(request *proxy.Request, credentials aws.Credentials) string {
	again, err := http.NewRequest(request.Method, "http://"+request.Host+request.RequestURI, http.NoBody)
	if err != nil {
		return err.Error()
	}
	_, names, _ := strings.Cut(request.Header.Get("Authorization"), "SignedHeaders=")
	names, _, _ = strings.Cut(names, ",")
	for name := range strings.SplitSeq(names, ";") {
		if name == "content-length" {
			again.ContentLength = int64(len(request.Sent))
		} else if name != "host" {
			again.Header[http.CanonicalHeaderKey(name)] = request.Header.Values(name)
		}
	}
	at, _ := time.Parse("20060102T150405Z", request.Header.Get("X-Amz-Date"))
	payload := fmt.Sprintf("%x", sha256.Sum256(request.Sent))
	if err := sigv4.NewSigner().SignHTTP(context.Background(), credentials, again, payload, "es", "eu-west-1", at); err != nil {
		return err.Error()
	}
	return again.Header.Get("Authorization")
}

func TestSeveralNodesWithOneDown(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 1000)
	first, second := proxy.NewSearch(t, p.Search.URL), proxy.NewSearch(t, p.Search.URL)
	p.Set("target.url", []string{first.URL, second.URL})
	first.Inject(proxy.Outage)
	copyAndStream(t, p)
	first.Inject(nil)
	second.Inject(proxy.Outage)
	changeCounters(t, p.Database, 2)
	p.RequireEqual()
}
