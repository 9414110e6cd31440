package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
)

func withSASL(keys string) string {
	return minimal + "queue: {kafka: {brokers: ['k:1'], sasl: {" + keys + "}}}"
}

func TestLoginsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	const client = "mechanism: oauthbearer, client_id: c, client_secret: hunter2, "
	variables := env("CA=" + servers.NewCertificates(t).CA)
	for text, want := range map[string]string{
		withSource("url: mysql://u@db/shop?ssl-mode=VERIFY_CA"):                                          "set source.tls.ca",
		withSource("{url: 'mysql://u@db/shop', tls: {verify: ca}}"):                                      "set source.tls.ca",
		withSource("{url: 'mysql://u@db/shop', tls: {verify: ca, ca: ${CA}, insecure_skip_verify: on}}"): "contradicts",
		withSource("{url: 'mysql://u:hunter2@db/shop', tls: true, aws: true}"):                           "two logins",
		withSource("{url: 'mysql://u@/shop?socket=/s', tls: true, aws: true}"):                           "not a socket",
		withSASL("mechanism: aws-msk-iam"):                                                               "set queue.kafka.tls",
		withSASL("mechanism: aws-msk-iam, password: hunter2"):                                            "sasl.password has no effect",
		withSASL("user: u, password: hunter2, scope: s"):                                                 "sasl.scope has no effect",
		withSASL("mechanism: oauthbearer"):                                                               "needs token_url",
		withSASL("mechanism: oauthbearer, token_url: 'https://idp', client_id: c"):                       "needs client_secret",
		withSASL(client + "token_file: ${CA}"):                                                           "no effect with token_file",
		withSASL(client + "token_url: 'http://idp/token'"):                                               "must start with https://",
		withSASL(client + "token_url: 'https://c:hunter2@idp/token'"):                                    "without a user or password",
		withSASL(client + "token_url: 'https://idp', extensions: {extension_logicalCluster: a}"):         "only letters",
		withSASL(client + `token_url: 'https://idp', extensions: {a: "b\x01c"}`):                         "printable ASCII",
	} {
		_, err := Parse("t.yaml", []byte(text), variables)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOAuthFilesAreFollowed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "secret")
	for _, keys := range []string{"token_file: ${FILE}", "token_url: 'https://idp', client_id: c, client_secret_file: ${FILE}"} {
		require.NoError(t, os.WriteFile(path, []byte("first\n"), 0o600))
		c := parse(t, withSASL("mechanism: oauthbearer, "+keys), "FILE="+path)
		require.NoError(t, os.WriteFile(path, []byte("second\n"), 0o600))
		oauth := c.Queue.Kafka.SASL.OAuth
		assert.Equal(t, "second", oauth.Token.Get()+oauth.ClientSecret.Get())
		require.NoError(t, os.Remove(path))
		assert.ErrorContains(t, c.CheckSecretFiles(), "queue.kafka.sasl.")
	}
}
