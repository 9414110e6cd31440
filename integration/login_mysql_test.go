package integration

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

var testKeys = aws.Credentials{AccessKeyID: "TESTKEY", SecretAccessKey: "test-secret", SessionToken: "test/session+token"}

// awsVariables give a process these credentials, and no other source of credentials or of a region.
func awsVariables(keys aws.Credentials, more ...string) []string {
	return append([]string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=", "AWS_WEB_IDENTITY_TOKEN_FILE=",
		"AWS_PROFILE=", "AWS_REGION=", "AWS_DEFAULT_REGION=",
		"AWS_ACCESS_KEY_ID=" + keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + keys.SecretAccessKey, "AWS_SESSION_TOKEN=" + keys.SessionToken,
	}, more...)
}

// presigned gives the query of a URL as testKeys sign it at an X-Amz-Date, or nil if that is not a recent one.
func presigned(address, service, region, date string) url.Values {
	at, err := time.Parse("20060102T150405Z", date)
	request, badAddress := http.NewRequest(http.MethodGet, address, nil)
	if err != nil || badAddress != nil || time.Since(at) > 15*time.Minute {
		return nil
	}
	signed, _, _ := sigv4.NewSigner().PresignHTTP(context.Background(), testKeys, request, fmt.Sprintf("%x", sha256.Sum256(nil)), service, region, at)
	return queryOf(signed)
}

func queryOf(address string) url.Values {
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query)
	return values
}

func serverTLS(t *testing.T, files *servers.Certificates) *tls.Config {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(files.ServerCert, files.ServerKey)
	require.NoError(t, err)
	return &tls.Config{Certificates: []tls.Certificate{pair}}
}

// requireCheck runs check, which must end with a status and mention the words.
func requireCheck(t *testing.T, p *harness.Pipeline, status int, words ...string) string {
	t.Helper()
	result := p.Standalone("check")
	require.Equal(t, status, result.Code, result.Output())
	harness.Mentions(t, result.Output(), words...)
	return result.Output()
}

// dropConnections makes the pipeline sign in to MySQL again.
func dropConnections(t *testing.T, p *harness.Pipeline) {
	t.Helper()
	root := p.Database.Server.Root
	var ids string
	require.NoError(t, root.QueryRow("SELECT COALESCE(GROUP_CONCAT(id), '') FROM information_schema.processlist WHERE user = ?", p.Database.User).Scan(&ids))
	for id := range strings.SplitSeq(ids, ",") {
		_, _ = root.Exec("KILL " + id) // it may have ended by itself
	}
}

func TestMySQLWithItsGeneratedCertificates(t *testing.T) {
	t.Parallel()
	skipWithoutTLS12(t)
	server := servers.MySQL(t)
	var dataDir string
	require.NoError(t, server.Root.QueryRow("SELECT @@datadir").Scan(&dataDir))
	if server.IsMariaDB() || dataDir == "/var/lib/mysql/" {
		t.Skip("MariaDB generates no certificates, and those of a server in a container are out of reach")
	}
	authority, err := os.ReadFile(filepath.Join(dataDir, "ca.pem"))
	require.NoError(t, err)
	another, err := os.ReadFile(servers.NewCertificates(t).CA)
	require.NoError(t, err)
	p, _ := counters(t, server, 10)
	p.Database.Exec(t, "ALTER USER "+p.Database.User+" REQUIRE SSL")

	p.Set("source.tls.ca", p.WriteFile("ca.pem", string(another)))
	require.NotContains(t, requireCheck(t, p, 1, "source.tls.ca"), "source.tls.verify", "leaving out the name would not help")
	p.WriteFile("ca.pem", string(authority))
	requireCheck(t, p, 1, "not for this name", "source.tls.verify")

	p.Set("source.url", p.Database.URLAt(server.Addr)+"?ssl-mode=VERIFY_CA")
	copyAndStream(t, p)
	p.WriteFile("ca.pem", string(another))
	requireCheck(t, p, 1, "unknown authority", "source.tls.ca")
	dropConnections(t, p)
	p.Eventually("the new file is in force", func() bool { return strings.Contains(p.Log(), "unknown authority") })
	p.WriteFile("ca.pem", string(another)+string(authority))
	changeCounters(t, p.Database, 2)
	p.RequireEqual()
}

func clearPasswordFront(t *testing.T, p *harness.Pipeline, files *servers.Certificates, accept func(user, password string) bool) proxy.ClearPassword {
	t.Helper()
	d := p.Database
	return proxy.ClearPassword{Upstream: d.Server.Addr, User: d.User, Password: d.Password, TLS: serverTLS(t, files), Accept: accept}
}

func TestAClearPasswordNeedsTLSOrASocket(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 10)
	// An Entra token is far longer than a password.
	files, password := servers.NewCertificates(t), strings.Repeat("long-token", 300)
	var received atomic.Int64
	front := clearPasswordFront(t, p, files, func(_, given string) bool {
		received.Add(1)
		return given == password
	})
	address := front.Listen(t, "tcp", "127.0.0.1:0")
	p.Set("source", map[string]any{"url": "mysql://ldap@" + address + "/" + p.Database.Name, "password": password})
	requireCheck(t, p, 1, "mysql_clear_password", "source.tls")
	p.Refused("mysql_clear_password", "source.tls")
	require.Zero(t, received.Load())

	p.Set("source.tls.ca", files.CA)
	copyAndStream(t, p)
	p.Stop()

	dir, err := os.MkdirTemp("", "socket") //nolint:usetesting // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	p.Set("source.tls", false)
	p.Set("source.socket", front.Listen(t, "unix", filepath.Join(dir, "s")))
	requireCheck(t, p, 0)
}

func TestRDSWithAnIAMLogin(t *testing.T) {
	t.Parallel()
	const host, region = "shop.c9akciq32.eu-west-1.rds.amazonaws.com", "eu-west-1"
	p, _ := counters(t, servers.MySQL(t), 10)
	files := servers.NewCertificates(t)
	var endpoint atomic.Value
	var oldest atomic.Int64 // tokens from before this second count as expired
	address := clearPasswordFront(t, p, files, func(user, token string) bool {
		date := queryOf(token).Get("X-Amz-Date")
		want := presigned(fmt.Sprintf("https://%s?Action=connect&DBUser=%s&X-Amz-Expires=900", endpoint.Load(), user), "rds-db", region, date)
		signedAt, _ := time.Parse("20060102T150405Z", date)
		return strings.HasPrefix(token, fmt.Sprint(endpoint.Load())) && want.Encode() == queryOf(token).Encode() && signedAt.Unix() >= oldest.Load()
	}).Listen(t, "tcp", "127.0.0.1:0")
	endpoint.Store(address)

	p.Env = awsVariables(testKeys)
	p.Set("source", map[string]any{"url": "mysql://iam@" + address + "/" + p.Database.Name, "aws": true})
	p.Refused("source.aws needs TLS")
	p.Set("source.tls.ca", files.CA)
	requireCheck(t, p, 1, "source.aws.region")
	p.Env = awsVariables(aws.Credentials{}, "AWS_REGION="+region)
	p.Refused("no AWS credentials", "AWS_ACCESS_KEY_ID")
	p.Env = awsVariables(testKeys, "AWS_REGION="+region)
	requireCheck(t, p, 0)
	p.Set("source.aws", map[string]any{"region": "us-east-1"})
	requireCheck(t, p, 1, "IAM token", "rds-db:connect")

	// Through a tunnel, the token is for the name in the certificate. That name's region wins over the environment's.
	_, port, _ := net.SplitHostPort(address)
	endpoint.Store(net.JoinHostPort(host, port))
	p.Env = awsVariables(testKeys, "AWS_REGION=us-east-1")
	p.Set("source.aws", true)
	p.Set("source.tls", map[string]any{"ca": files.CA, "server_name": host, "verify": "ca"})
	copyAndStream(t, p)

	oldest.Store(time.Now().Unix() + 1)
	time.Sleep(time.Until(time.Unix(oldest.Load(), 0)))
	dropConnections(t, p)
	changeCounters(t, p.Database, 2)
	p.RequireEqual()
	require.NotContains(t, p.WholeLog(), "X-Amz-")
}
