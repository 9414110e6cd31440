package config

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
)

func FuzzAnyPasswordSurvivesAURL(f *testing.F) {
	for _, password := range []string{"p@ss:w/o?r#d", "100%", "%41", `"'\ `, "${PW}", "a\nb", "é€\xff", ",http://x", "null", "007"} {
		f.Add(password)
	}
	f.Fuzz(func(t *testing.T, password string) {
		whole := url.URL{Scheme: "mysql", User: url.UserPassword("u", password), Host: "db", Path: "/shop"}
		for _, source := range []string{"{url: mysql://u:${PW}@db/shop}", "{url: mysql://${LOGIN}@db/shop}", "{url: ${URL}}", "{url: mysql://u@db/shop, password: ${PW}}"} {
			c := parse(t, "source: "+source+"\ntarget:\n  url: http://e:${PW}@a, http://e:${PW}@b\n"+indexLine,
				"PW="+password, "LOGIN=u:"+password, "URL="+whole.String())
			require.Equal(t, []string{"u", password, "db:3306"}, []string{c.Source.User, c.Source.Password.Get(), c.Source.Address}, source)
			require.Equal(t, []string{password, "[http://a http://b]"}, []string{c.Target.Password.Get(), fmt.Sprint(c.Target.URLs)})
		}
	})
}

func TestSourceAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"url: mysql://u:p@s/#?%s%40@db:1/shop":                 "tcp db:1 u p@s/#?%s@ shop",
		"url: mariadb://u@[::1]/my%20shop":                     "tcp [::1]:3306 u  my shop",
		"url: mysql://u@/shop?socket=/run/my.sock":             "unix /run/my.sock u  shop",
		"{socket: /s, user: u, password: 007, database: shop}": "unix /s u 007 shop",
	} {
		s := parse(t, withSource(text)).Source
		assert.Equal(t, want, fmt.Sprintf("%s %s %s %s %s", s.Network, s.Address, s.User, s.Password.Get(), s.Database))
	}
}

func TestTargetAddresses(t *testing.T) {
	for _, value := range []string{"['https://a/es/', 'https://b:1']", "'https://a/es, https://b:1'", "${URLS}"} {
		target := parse(t, withTarget("aws: {region: r}, url: "+value), "URLS=https://a/es,https://b:1").Target
		assert.Equal(t, "[https://a/es https://b:1]", fmt.Sprint(target.URLs))
		assert.Equal(t, &AWS{Region: "r", Service: "es"}, target.AWS)
	}
}

func TestTLSSettings(t *testing.T) {
	files := servers.NewCertificates(t)
	c := parse(t, "source: {url: 'mysql://u@db/shop', tls: {ca: ${CA}, cert: ${CERT}, key: ${KEY}}}\n"+
		"target: {url: 'https://es', tls: {server_name: n, insecure_skip_verify: yes}}\n"+indexLine,
		"CA="+files.CA, "CERT="+files.ClientCert, "KEY="+files.ClientKey)
	assert.Equal(t, []any{"db", false, 1}, []any{c.Source.TLS.Get().ServerName, c.Source.TLS.Get().InsecureSkipVerify, len(c.Source.TLS.Get().Certificates)})
	assert.NotNil(t, c.Source.TLS.Get().RootCAs)
	assert.Equal(t, []any{"n", true}, []any{c.Target.TLS.Get().ServerName, c.Target.TLS.Get().InsecureSkipVerify})

	assert.Equal(t, "db", parse(t, withSource("url: mysql://u@db/shop?tls=true")).Source.TLS.Get().ServerName)
	assert.Nil(t, parse(t, withSource("url: mysql://u@db/shop\n  tls: false")).Source.TLS)

	_, err := Parse("t.yaml", []byte(minimal+"tls: {cert: ${CERT}, key: ${KEY}}"), env("CERT="+files.ServerCert, "KEY="+files.ClientKey))
	assert.ErrorContains(t, err, "tls.cert and tls.key must be a PEM certificate and its unencrypted key")
}

func TestClientNeedsOnlyAddressAndToken(t *testing.T) {
	flags := commandLine(t, "--config", "testdata/shop.yaml")
	client, err := LoadClient(flags, env("KEY=k"))
	require.NoError(t, err)
	assert.Equal(t, []string{"http://127.0.0.1:9000", "k"}, []string{client.URL.String(), client.Token.Get()})

	client, err = LoadClient(flags, env("TAILRACE_URL=https://far:1/"))
	require.NoError(t, err)
	assert.Equal(t, "https://far:1", client.URL.String())
	assert.ErrorContains(t, client.NoToken, "${KEY}, which is not set")

	client, err = LoadClient(commandLine(t), env())
	require.NoError(t, err)
	assert.Equal(t, "http://127.0.0.1:8470", client.URL.String())

	_, err = LoadClient(commandLine(t), env("TAILRACE_CONFIG_YAML=listen: [oops"))
	assert.ErrorContains(t, err, "not valid YAML")
}
