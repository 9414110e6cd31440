package config

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
)

func describeSource(s Source) string {
	security := "plain"
	switch {
	case s.TLS == nil:
	case s.AuthorityOnly:
		security = "authority"
	case s.TLS.Get().InsecureSkipVerify:
		security = "encrypted"
	default:
		security = "verified"
	}
	return fmt.Sprintf("%s %s %s %s %s %s", s.Network, s.Address, s.User, s.Password.Get(), s.Database, security)
}

func TestPastedURLs(t *testing.T) {
	for text, want := range map[string]string{
		"jdbc:mysql://db:1/shop?user=u&password=p@s%26s&useSSL=false&serverTimezone=Asia/Shanghai":     "tcp db:1 u p@s&s shop plain",
		"jdbc:mysql://u:p?w@db/shop?allowPublicKeyRetrieval=true&characterEncoding=UTF-8":              "tcp db:3306 u p?w shop plain",
		"jdbc:mysql://db/shop?user=u@server&useSSL=true&enabledTLSProtocols=TLSv1.2":                   "tcp db:3306 u@server  shop encrypted",
		"jdbc:mysql://db/shop?user=u&useSSL=true&requireSSL=false&verifyServerCertificate=false":       "tcp db:3306 u  shop encrypted",
		"jdbc:aws-wrapper:mysql://db/shop?user=u&sslMode=VERIFY_IDENTITY":                              "tcp db:3306 u  shop verified",
		"jdbc:mariadb://db/shop?user=u&useSsl=true":                                                    "tcp db:3306 u  shop verified",
		"jdbc:mariadb://db/shop?user=u&useSsl=true&trustServerCertificate=true":                        "tcp db:3306 u  shop encrypted",
		"jdbc:mariadb://localhost/shop?user=u&localSocket=/run/my.sock":                                "unix /run/my.sock u  shop plain",
		"u:p@s/%40?@tcp(db:1)/shop?parseTime=true&loc=Asia%2FShanghai":                                 "tcp db:1 u p@s/%40? shop plain",
		"jdbc:mysql://db/shop;user=u;password=p":                                                       "tcp db:3306 u p shop plain",
		"jdbc:mysql://db/shop?user=u?password=p;sslMode=REQUIRED":                                      "tcp db:3306 u p shop encrypted",
		"jdbc:mysql://db/shop?user=u&amp;password=p&amp;useSSL=false&amp;verifyServerCertificate=true": "tcp db:3306 u p shop plain",
		"mysql2://u:p?@db/shop?pool=5&encoding=utf8mb4":                                                "tcp db:3306 u p? shop plain",
		"mysql+pymysql://u:p@localhost/shop?unix_socket=/run/my.sock":                                  "unix /run/my.sock u p shop plain",
		"mysql://u:p@db/shop?serverVersion=8.0&charset=utf8mb4":                                        "tcp db:3306 u p shop plain",
		"u:p@tcp([::1]:1)/shop?tls=true":                                                               "tcp [::1]:1 u p shop verified",
		"mysql://u:p@tcp(db)/shop?multiStatements=true&tls=preferred":                                  "tcp db:3306 u p shop encrypted",
		"u@unix(/run/my.sock)/shop?charset=utf8mb4":                                                    "unix /run/my.sock u  shop plain",
		"u:p@/shop?parseTime=true":                                                                     "tcp 127.0.0.1:3306 u p shop plain",
		"u:p@tcp(:1)/shop":                                                                             "tcp 127.0.0.1:1 u p shop plain",
		"mysql://u:p@db/shop?ssl-mode=REQUIRED":                                                        "tcp db:3306 u p shop encrypted",
	} {
		assert.Equal(t, want, describeSource(parse(t, withSource("url: '"+text+"'")).Source), text)
		assert.Equal(t, want, describeSource(parse(t, withSource("url: ${URL}"), "URL="+text).Source), text)
	}
}

func TestPastedURLKeepsTheFilesAuthority(t *testing.T) {
	file := "TAILRACE_CONFIG_YAML=" + withSource("tls: {ca: "+servers.NewCertificates(t).CA+"}")
	for parameter, want := range map[string]string{"useSSL=true": "verified", "sslMode=VERIFY_CA": "authority", "tls=skip-verify": "encrypted"} {
		c, err := Load(commandLine(t, "--source", "jdbc:mysql://db/shop?user=u&"+parameter), env(file))
		require.NoError(t, err)
		assert.Equal(t, "tcp db:3306 u  shop "+want, describeSource(c.Source))
	}

	weaker := "TAILRACE_CONFIG_YAML=" + withSource("tls: {verify: ca, ca: "+servers.NewCertificates(t).CA+"}")
	_, err := Load(commandLine(t, "--source", "mysql://u@db/shop?ssl-mode=VERIFY_IDENTITY"), env(weaker))
	assert.ErrorContains(t, err, "source.tls.verify asks not to")
}

func FuzzAnyPasswordSurvivesPasting(f *testing.F) {
	for _, seed := range []string{"p", "a&b=c", "%40@tcp(x)/y?z=", "/${X}#+ :"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, password string) {
		dsn := (&mysql.Config{User: "u", Passwd: password, Net: "tcp", Addr: "db:1", DBName: "shop", ParseTime: true}).FormatDSN()
		jdbc := "jdbc:mysql://db:1/shop?password=" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20") + "&user=u"
		for _, text := range []string{"jdbc:mysql://db:1/shop?user=u&password=${PW}", "u:${PW}@tcp(db:1)/shop", "${DSN}", "${JDBC}"} {
			source := parse(t, withSource("url: '"+text+"'"), "PW="+password, "DSN="+dsn, "JDBC="+jdbc).Source
			assert.Equal(t, "tcp db:1 u "+password+" shop plain", describeSource(source), text)
		}
	})
}
