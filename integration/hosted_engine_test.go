package integration

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// secureFront puts a proxy that serves HTTPS before the engine, and gives its authority's file.
func secureFront(t *testing.T, p *harness.Pipeline) (front *proxy.Search, ca string) {
	t.Helper()
	certificates := servers.NewCertificates(t)
	pair, err := tls.LoadX509KeyPair(certificates.ServerCert, certificates.ServerKey)
	require.NoError(t, err)
	return proxy.NewSearchTLS(t, p.Search.URL, &tls.Config{Certificates: []tls.Certificate{pair}}), certificates.CA
}

// requireTargetRefused checks that check, init and run all say the words about an engine, and gives all that they print.
func requireTargetRefused(t *testing.T, p *harness.Pipeline, url string, words ...string) (printed string) {
	t.Helper()
	p.Set("target.url", url)
	p.WriteConfig()
	checked := p.Command("check")
	require.Equal(t, 1, checked.Code, checked.Output())
	harness.Mentions(t, checked.Stdout, words...)
	initialized := p.Command("init", "--stdout", "--source", p.Database.URL(), "--target", url, "--prefix", p.Database.Name)
	require.Zero(t, initialized.Code, initialized.Output())
	harness.Mentions(t, initialized.Stderr, words...)
	ran := p.Refused(words...)
	p.Process = nil // or the next command would fail because it has ended
	return checked.Output() + initialized.Output() + ran.Output()
}

func answerAll(fault proxy.Fault) proxy.Rule {
	return func(*proxy.Request) proxy.Fault { return fault }
}

func TestAWrongTargetGetsItsFix(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 10)
	secure, ca := secureFront(t, p)
	plain := proxy.NewSearch(t, p.Search.URL)
	withoutTLS := strings.Replace(secure.URL, "https:", "http:", 1)
	requireTargetRefused(t, p, withoutTLS, "speaks HTTPS", "start target.url with https://")
	requireTargetRefused(t, p, strings.Replace(p.Search.URL, "http:", "https:", 1), "speaks plain HTTP", "start target.url with http://")
	requireTargetRefused(t, p, secure.URL, "unknown authority", "target.tls.ca", "http_ca.crt")
	plain.Inject(answerAll(proxy.Fault{Status: http.StatusUnauthorized}))
	requireTargetRefused(t, p, plain.URL, "401", "set target.user and target.password")
	plain.Inject(answerAll(proxy.Fault{Status: http.StatusNotFound, Header: http.Header{"Kbn-Name": {"kibana"}}, Body: `{"error":"Not Found"}`}))
	requireTargetRefused(t, p, plain.URL, "is Kibana", "9200")

	// The cluster 127 in the domain 0.0.1 is the proxy.
	id := "shop:" + base64.StdEncoding.EncodeToString([]byte(strings.TrimPrefix(secure.URL, "https://127.")+"$127$kibana"))
	initialized := p.Command("init", "--stdout", "--source", p.Database.URL(), "--target-cloud-id", id, "--target-ca", ca, "--prefix", p.Database.Name)
	harness.Mentions(t, initialized.Stdout, "cloud_id: "+id)
	assert.NotContains(t, initialized.Stderr, "problem")
	p.Set("target", map[string]any{"cloud_id": id, "tls": map[string]any{"ca": ca}})
	startEqual(p)
	p.Stop()

	p.Set("target", map[string]any{"url": withoutTLS})
	p.Start()
	awaitHeadline(t, p, "speaks HTTPS", "start target.url with https://")
}

func TestElasticCloudServerlessIsRefused(t *testing.T) {
	t.Parallel()
	p, _ := counters(t, servers.MySQL(t), 10)
	front := p.ProxyTarget()
	front.Inject(func(request *proxy.Request) proxy.Fault {
		if strings.HasPrefix(request.URL.Path, "/_nodes") {
			return proxy.Fault{Status: http.StatusGone, Body: `{"error":{"root_cause":[{"type":"api_not_available_exception"}],"status":410}}`}
		}
		if request.Method != http.MethodGet {
			t.Errorf("%s %s was sent to an engine that is refused", request.Method, request.URL)
		}
		return proxy.Fault{}
	})
	requireTargetRefused(t, p, front.URL, "Elastic Cloud Serverless is not supported", "index.uuid", "Elastic Cloud Hosted")

	// An engine that only hides the setting is named too, and its index is written once it stops.
	front.Inject(answerAll(proxy.Fault{Hide: regexp.MustCompile(`"index\.uuid":"[^"]*",`)}))
	p.Start()
	awaitHeadline(t, p, "does not give the setting index.uuid")
	checked := p.Command("check")
	assert.Equal(t, 1, checked.Code)
	harness.Mentions(t, checked.Stdout, "does not give the setting index.uuid")
	front.Inject(nil)
	p.RequireEqual()
}

// amazonPaths are those of Amazon OpenSearch Service's supported operations that Tailrace uses. All paths of an index are.
var amazonPaths = regexp.MustCompile(`^/([^_]|_aliases$|_cluster/health|_ingest/pipeline|_nodes|_search)`)

// amazonDomain answers as that service does to an operation that it lacks, and to a request over its size limit.
func amazonDomain(request *proxy.Request) proxy.Fault {
	const limit = 10 << 20
	switch {
	case !amazonPaths.MatchString(request.URL.Path):
		return proxy.Fault{Status: http.StatusUnauthorized, Body: fmt.Sprintf(`{"Message":"Your request: '%s' is not allowed."}`, request.URL.Path)}
	case request.Size > limit:
		return proxy.Fault{Status: http.StatusRequestEntityTooLarge, Body: fmt.Sprintf(`{"Message":"Request size exceeded %d bytes"}`, limit)}
	}
	return proxy.Fault{}
}

func TestAmazonOpenSearchService(t *testing.T) {
	t.Parallel()
	const token = "test-session-token"
	p, index := counters(t, servers.MySQL(t), 10)
	p.Env = []string{
		"AWS_ACCESS_KEY_ID=TESTKEY", "AWS_SECRET_ACCESS_KEY=test-secret", "AWS_SESSION_TOKEN=" + token, "AWS_EC2_METADATA_DISABLED=true",
		"TAILRACE_TARGET_AWS_REGION=eu-west-1",
	}
	front := p.ProxyTarget()
	front.Inject(answerAll(proxy.Fault{Status: http.StatusForbidden, Body: `{"message":"The request signature we calculated does not match the ` +
		`signature you provided.\n\nThe Canonical String for this request should have been\n'GET\n/\n\nx-amz-security-token:` + token + `\n'"}`}))
	printed := requireTargetRefused(t, p, front.URL, "signature we calculated does not match", "correct the AWS credentials")
	assert.NotContains(t, printed, token)

	front.Inject(amazonDomain)
	p.Do("check")
	copyAndStream(t, p)
	p.Do("reindex", index)
	p.Do("verify", index)
	p.RequireEqual()
}
