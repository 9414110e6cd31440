package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
	"tailrace/internal/secret"
)

func TestEachSecretFileIsReadAgain(t *testing.T) {
	t.Parallel()
	before, after := servers.NewCertificates(t), servers.NewCertificates(t)
	file := filepath.Join(t.TempDir(), "secret")
	write(t, file, "http://one\n")
	load := func() *Config {
		return parse(t, `x-tls: &tls {ca: "${CA}", cert: "${CERT}", key: "${KEY}"}
source: {url: 'mysql://u@db/shop', password_file: "${FILE}", tls: *tls}
target: {url: 'https://es', api_key_file: "${FILE}", tls: *tls}
token_file: ${FILE}
tls: {cert: "${CERT}", key: "${KEY}"}
alerts: {webhook_file: "${FILE}"}
queue: {url: 'https://broker', tls: *tls, clusters: [{brokers: ['k:1'], tls: *tls, sasl: {user: u, password_file: "${FILE}"}}]}
`+indexLine, "FILE="+file, "CA="+before.CA, "CERT="+before.ClientCert, "KEY="+before.ClientKey)
	}
	c := load()
	kafka, first := c.Queue.Clusters[0], c.Source.TLS.Get()
	assert.Same(t, first, c.Source.TLS.Get())

	require.NoError(t, os.Rename(after.ClientCert, before.ClientCert))
	assert.Same(t, first, c.Source.TLS.Get(), "the key does not fit yet")
	require.ErrorContains(t, c.CheckSecretFiles(), "source.tls.cert and source.tls.key must be")

	require.NoError(t, os.Rename(after.ClientKey, before.ClientKey))
	require.NoError(t, os.Rename(after.CA, before.CA))
	write(t, file, "http://two\n")
	require.NoError(t, c.CheckSecretFiles())
	for _, text := range []*secret.Text{c.Source.Password, c.Target.APIKey, c.Token, c.Alerts.Webhook, kafka.SASL.Password} {
		assert.Equal(t, "http://two", text.Get(), text)
	}
	fresh := load()
	want := fresh.Source.TLS.Get()
	require.False(t, want.RootCAs.Equal(first.RootCAs))
	for _, side := range []*secret.TLS{c.Source.TLS, c.Target.TLS, c.Queue.TLS, kafka.TLS, c.TLS} {
		assert.Equal(t, want.Certificates[0].Certificate, side.Get().Certificates[0].Certificate, side)
		assert.True(t, side == c.TLS || want.RootCAs.Equal(side.Get().RootCAs), side)
	}
	assert.Empty(t, Differences(c, fresh))
}

func TestAPasswordKnowsItsSetting(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct{ source, variable string }{
		"source.url":               {"{url: 'mysql://u:p@db/shop'}", "UNUSED=1"},
		"source.password":          {"{url: 'mysql://u@db/shop', password: p}", "UNUSED=1"},
		"TAILRACE_SOURCE_PASSWORD": {"{url: 'mysql://u:p@db/shop'}", "TAILRACE_SOURCE_PASSWORD=q"},
	} {
		loaded, err := Load(commandLine(t), env(c.variable, "TAILRACE_CONFIG_YAML=source: "+c.source+"\n"+targetLine+indexLine))
		require.NoError(t, err)
		assert.Equal(t, want, loaded.Source.Password.Setting())
	}
}

func TestAlerts(t *testing.T) {
	t.Parallel()
	_, err := Parse("t.yaml", []byte(minimal+"alerts: {webhook: hooks.example/hidden}"), env())
	require.ErrorContains(t, err, "alerts.webhook must be a URL")
	assert.NotContains(t, err.Error(), "hidden")

	running := parse(t, minimal+"alerts: {webhook: 'http://a'}")
	for _, text := range []string{"", "alerts: {webhook: 'http://b'}", "alerts: {webhook: 'http://a', lag_over: 5s}"} {
		assert.Equal(t, []string{"alerts"}, Differences(running, parse(t, minimal+text)))
		assert.Empty(t, NeedRestart(running, parse(t, minimal+text)))
	}
}
