package config

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// jdbcURL also matches the forms for a cluster, such as jdbc:mysql:aurora: and jdbc:aws-wrapper:mysql:.
	jdbcURL = regexp.MustCompile(`(?is)^jdbc:(?:[\w-]+:)?(mysql|mariadb):(?:\w+:)?//(.*)$`)
	// jdbcParameters finds where the parameters start. A ? before that, in a password, is not followed by a name and =.
	jdbcParameters = regexp.MustCompile(`\?(?:[\w.-]+=|$)`)
	// misplacedParameter matches a login or a setting of TLS after another database's separator, or after a second ?.
	misplacedParameter = regexp.MustCompile(`(?i)[;?](user|password|sslMode|useSSL|requireSSL|verifyServerCertificate)=`)
	// frameworkURL matches the schemes of Rails and of SQLAlchemy.
	frameworkURL = regexp.MustCompile(`(?s)^(?:mysql2|trilogy|(?:mysql|mariadb)\+\w+)://(.*)$`)
	// goDSN matches user:password@tcp(host:port)/database?parameters. Migration tools put mysql:// in front of it.
	goDSN = regexp.MustCompile(`(?s)^(?:mysql://)?(?:(.*)@)?(tcp[46]?|unix)\(([^()]*)\)/([^/?@]*)(?:\?([^@]*))?$`)
	// localGoDSN matches the short form, which stands for port 3306 of this machine.
	localGoDSN = regexp.MustCompile(`(?s)^([^:/]+(?::(?:[^/].*)?)?)@/([^/?]*(?:\?.*)?)$`)

	// connectionParameter matches the names that decide where a driver connects, or how safely. All others only tune a driver.
	connectionParameter = regexp.MustCompile(`(?i)ssl|tls|cert|keystore|truststore|^(unix_)?socket$|socketFactory|localSocket`)
	// tlsTuning are the exceptions. Go chooses the version and the cipher itself.
	tlsTuning = []string{"enabledtlsprotocols", "tlsversions", "enabledsslprotocols", "enabledsslciphersuites", "tlsciphersuites"}
)

// SourceURL rewrites a JDBC URL, a DSN of Go's MySQL driver, or a framework's URL as a mysql:// URL, and returns any other text as it is.
// It leaves out the parameters that only tune those drivers. A ${NAME} in the text survives.
func SourceURL(text string) string {
	trimmed := strings.TrimSpace(text)
	if parts := jdbcURL.FindStringSubmatch(trimmed); parts != nil {
		return fromJDBC(strings.ToLower(parts[1]), parts[2])
	}
	if parts := frameworkURL.FindStringSubmatch(trimmed); parts != nil {
		_, login, place := cutCredentials("mysql://" + parts[1])
		place, query, _ := strings.Cut(strings.TrimPrefix(place, "mysql://"), "?")
		return joinSourceURL(login, place, strings.Split(query, "&"))
	}
	if parts := goDSN.FindStringSubmatch(localGoDSN.ReplaceAllString(trimmed, "$1@tcp(127.0.0.1)/$2")); parts != nil {
		return fromGoDSN(parts[1], parts[2], parts[3], parts[4], parts[5])
	}
	return text
}

// fromJDBC takes what follows the two slashes.
func fromJDBC(driver, rest string) string {
	var query string
	// A parameter that went unnoticed would leave TLS off, or put the password into a name that messages show.
	rest = misplacedParameter.ReplaceAllString(strings.ReplaceAll(rest, "&amp;", "&"), "?$1=")
	if at := jdbcParameters.FindStringIndex(rest); at != nil {
		rest, query = rest[:at[0]], misplacedParameter.ReplaceAllString(rest[at[0]+1:], "&$1=")
	}
	_, login, place := cutCredentials("mysql://" + rest)
	user, password, _ := strings.Cut(login, ":")
	var kept []string
	for parameter := range strings.SplitSeq(query, "&") {
		switch name, value, _ := strings.Cut(parameter, "="); {
		case name == "user":
			user = strings.ReplaceAll(value, ":", "%3A")
		case name == "password":
			password = value
		case driver == "mariadb" && strings.EqualFold(parameter, "useSsl=true"): // this driver verifies by default, and MySQL's does not
			kept = append(kept, "tls=true")
		default:
			kept = append(kept, parameter)
		}
	}
	if password != "" {
		user += ":" + password
	}
	return joinSourceURL(user, strings.TrimPrefix(place, "mysql://"), kept)
}

func fromGoDSN(login, network, address, database, query string) string {
	parameters := strings.Split(query, "&")
	if network == "unix" {
		address, parameters = "", append(parameters, "socket="+address)
	} else if address == "" || strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	return joinSourceURL(strings.ReplaceAll(login, "%", "%25"), address+"/"+database, parameters) // a DSN has no escapes in its login
}

func joinSourceURL(login, place string, parameters []string) string {
	parameters = slices.DeleteFunc(parameters, func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return !connectionParameter.MatchString(name) || slices.Contains(tlsTuning, strings.ToLower(name))
	})
	if len(parameters) > 0 {
		place += "?" + strings.Join(parameters, "&")
	}
	if place = strings.ReplaceAll(place, "@", "%40"); login != "" {
		place = login + "@" + place
	}
	return "mysql://" + place
}
