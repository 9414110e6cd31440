package integration

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// An identityProvider gives short-lived tokens for client credentials, and judges them as Confluent Cloud does.
type identityProvider struct {
	secret atomic.Value
	expiry sync.Map // by token
	issued atomic.Int64
}

func (i *identityProvider) issue(lifetime time.Duration) string {
	token := "bearer-" + rand.Text()
	i.expiry.Store(token, time.Now().Add(lifetime))
	i.issued.Add(1)
	return token
}

func (i *identityProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	id, secret, _ := r.BasicAuth()
	if id != "tailrace" || secret != i.secret.Load() || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "kafka read" {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error": "invalid_client", "error_description": "%s%s is wrong"}`, secret, r.FormValue("client_secret"))
		return
	}
	// It grants some seconds more than it says, so that a busy machine does not fail the test.
	fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 2}`, i.issue(8*time.Second))
}

func (i *identityProvider) login(message []byte) ([]byte, time.Duration, error) {
	token, extensions, _ := strings.Cut(strings.TrimPrefix(string(message), "n,,\x01auth=Bearer "), "\x01")
	known, _ := i.expiry.Load(token)
	expiry, _ := known.(time.Time)
	if extensions != "identityPoolId=pool-1\x01logicalCluster=lkc-1\x01\x01" || time.Now().After(expiry) {
		return nil, 0, errors.New("Authentication failed")
	}
	return nil, 3 * time.Second, nil
}

func confluentPolicy(name, value string) string {
	if size, _ := strconv.Atoi(value); name == "segment.bytes" && size < 50<<20 {
		return fmt.Sprintf("Config property 'segment.bytes' with value '%d' is lower than the minimum allowed value of 52428800.", size)
	}
	if name == "min.cleanable.dirty.ratio" {
		return "Altering config property '" + name + "' is disallowed."
	}
	return ""
}

func topicSetting(t *testing.T, topic, name string) string {
	t.Helper()
	described, err := servers.Kafka(t).Admin(t).DescribeTopicConfigs(t.Context(), topic)
	require.NoError(t, err)
	for _, each := range described[0].Configs {
		if each.Key == name {
			return each.MaybeValue()
		}
	}
	return ""
}

func stateTopicOf(p *harness.Pipeline) string { return "tailrace-" + p.Database.Name + "-state" }

func TestKafkaAsOnConfluentCloud(t *testing.T) {
	t.Parallel()
	files, provider := servers.NewCertificates(t), new(identityProvider)
	provider.secret.Store("client-secret-1")
	endpoint := httptest.NewServer(provider)
	t.Cleanup(endpoint.Close)
	address := proxy.HostedKafka{
		Upstream: servers.Kafka(t).Brokers[0], TLS: serverTLS(t, files), Mechanism: "OAUTHBEARER", Login: provider.login, Policy: confluentPolicy,
	}.Listen(t)
	p, _ := counters(t, servers.MySQL(t), 10)
	extensions := map[string]any{"logicalCluster": "lkc-1", "identityPoolId": "pool-1"}
	p.Set("log.level", "debug")
	p.Set("queue.kafka", map[string]any{"brokers": []string{address}, "tls": map[string]any{"ca": files.CA}, "sasl": map[string]any{
		"mechanism": "oauthbearer", "token_url": endpoint.URL, "client_id": "tailrace", "scope": "kafka read", "extensions": extensions,
		"client_secret_file": p.WriteFile("secret", "client-secret-0"),
	}})
	printed := requireCheck(t, p, 1, "invalid_client", "queue.kafka.sasl.client_secret_file")
	p.Refused("invalid_client", "queue.kafka.sasl.client_secret_file")

	p.WriteFile("secret", "client-secret-1")
	requireCheck(t, p, 0)
	copyAndStream(t, p)
	require.Equal(t, "compact", topicSetting(t, stateTopicOf(p), "cleanup.policy"))
	require.Equal(t, "52428800", topicSetting(t, stateTopicOf(p), "segment.bytes"))

	provider.secret.Store("client-secret-2")
	p.WriteFile("secret", "client-secret-2")
	before := provider.issued.Load()
	p.Eventually("tokens are renewed with the new secret", func() bool { return provider.issued.Load() >= before+3 })
	changeCounters(t, p.Database, 2)
	p.RequireEqual()
	require.NotContains(t, p.Log(), "the queue has failed")

	// A secret that the provider refuses in mid-run is named, and waited for.
	provider.secret.Store("client-secret-3")
	p.Eventually("the setting is named", func() bool { return strings.Contains(p.Log(), "queue.kafka.sasl.client_secret_file") })
	changeCounters(t, p.Database, 3)
	p.WriteFile("secret", "client-secret-3")
	p.RequireEqual()
	p.Stop()

	p.Set("queue.kafka.sasl", map[string]any{"mechanism": "oauthbearer", "extensions": extensions, "token_file": p.WriteFile("token", provider.issue(0))})
	printed += requireCheck(t, p, 1, "SASL_AUTHENTICATION_FAILED", "queue.kafka.sasl.token_file")
	p.WriteFile("token", provider.issue(time.Hour)+"\n")
	requireCheck(t, p, 0)
	require.NotRegexp(t, `client-secret-\d|bearer-[A-Z2-7]`, printed+p.WholeLog())
}

// mskLogin verifies the signature with the AWS SDK, which franz-go does not use to make it.
func mskLogin(message []byte) ([]byte, time.Duration, error) {
	var given map[string]string
	err := json.Unmarshal(message, &given)
	want := presigned("https://127.0.0.1/?Action=kafka-cluster:Connect&X-Amz-Expires=900", "kafka-cluster", "eu-west-1", given["x-amz-date"])
	for name := range want {
		if given[strings.ToLower(name)] != want.Get(name) {
			err = errors.New("Access denied")
		}
	}
	if err != nil || want == nil || given["version"] != "2020_10_22" {
		return nil, 0, errors.Join(errors.New("not signed in"), err)
	}
	return []byte(`{"version": "2020_10_22", "request-id": "1"}`), time.Hour, nil
}

// serverlessPolicy allows only the settings that MSK Serverless lets a user choose.
func serverlessPolicy(name, _ string) string {
	if name == "cleanup.policy" || name == "max.message.bytes" || strings.HasPrefix(name, "retention.") {
		return ""
	}
	return "Amazon MSK Serverless can't alter topic configuration " + name
}

func TestKafkaMigrationToMSKWithAnIAMLogin(t *testing.T) {
	t.Parallel()
	files := servers.NewCertificates(t)
	address := proxy.HostedKafka{
		Upstream: servers.Kafka(t).Brokers[0], TLS: serverTLS(t, files), Mechanism: "AWS_MSK_IAM", Login: mskLogin, Policy: serverlessPolicy,
		HideConfigs: true,
	}.Listen(t)
	p, _ := counters(t, servers.MySQL(t), 10)
	p.Set("queue.clusters", []any{map[string]any{
		"brokers": []string{address}, "tls": map[string]any{"ca": files.CA}, "sasl": map[string]any{"mechanism": "aws-msk-iam"},
	}})
	p.Env = awsVariables(aws.Credentials{}, "AWS_REGION=eu-west-1")
	requireCheck(t, p, 1, "no AWS credentials", "AWS_ACCESS_KEY_ID")
	p.Env = awsVariables(testKeys)
	requireCheck(t, p, 1, "AWS_REGION")
	p.Env = awsVariables(testKeys, "AWS_REGION=eu-west-1", "AWS_SECRET_ACCESS_KEY=another")
	requireCheck(t, p, 1, "Access denied", "kafka-cluster:Connect")

	p.Env = awsVariables(testKeys, "AWS_REGION=eu-west-1")
	startEqual(p)
	p.Do("queue", "migrate", "--all", "--to", address)
	changeCounters(t, p.Database, 1)
	p.RequireEqual()
	require.Equal(t, "compact", topicSetting(t, stateTopicOf(p), "cleanup.policy"))
	require.Equal(t, "delete", topicSetting(t, kafkaTopicOf(p, "t"), "cleanup.policy"))
	requireCheck(t, p, 0, "allow DescribeConfigs")
}

func TestKafkaStateTopicMadeByHand(t *testing.T) {
	t.Parallel()
	cluster := servers.Kafka(t)
	admin := cluster.Admin(t)
	p, _ := counters(t, servers.MySQL(t), 10)
	onKafka(p, cluster)
	topic := stateTopicOf(p)
	_, err := admin.CreateTopic(t.Context(), 3, 1, map[string]*string{"unclean.leader.election.enable": new("true")}, topic)
	require.NoError(t, err)
	setPolicy := func(policy string) {
		require.Eventually(t, func() bool {
			_, err := admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: &policy}}, topic)
			return err == nil && topicSetting(t, topic, "cleanup.policy") == policy
		}, harness.Patience, 20*time.Millisecond)
	}
	for _, policy := range []string{"delete", "compact,delete"} {
		setPolicy(policy)
		requireCheck(t, p, 1, topic+" has cleanup.policy="+policy, "--add-config cleanup.policy=compact")
		p.Refused(topic+" has cleanup.policy="+policy, "--add-config cleanup.policy=compact")
	}
	setPolicy("compact")
	requireCheck(t, p, 0, "unclean.leader.election.enable=false")
	copyAndStream(t, p)
	harness.Mentions(t, p.Log(), "unclean.leader.election.enable=false")
}
