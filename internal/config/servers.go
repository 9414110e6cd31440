package config

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"go.yaml.in/yaml/v3"

	"tailrace/internal/secret"
)

const (
	sourceExample = "mysql://user:password@host:3306/database"
	targetExample = "http://host:9200"
)

func readSource(r *reader, n *node) Source {
	r.section(n, sourceKeys)
	at := n.get("url")
	found := address{URL: &url.URL{}}
	if at != nil {
		found = readSourceURL(r, at)
	} else if n.get("socket") == nil {
		r.failf(n, "no source is given; set source.url, --source or TAILRACE_SOURCE to %s", sourceExample)
	}
	parameters := readSourceParameters(r, at, found.RawQuery)
	source := Source{
		Network:        "tcp",
		Address:        net.JoinHostPort(found.Hostname(), cmp.Or(found.Port(), "3306")),
		User:           r.setting(n, "user", at, found.user),
		Password:       r.secret(n, "password", at, found.password, verbatim),
		Database:       r.setting(n, "database", at, strings.Trim(found.Path, "/")),
		CopyRate:       r.integer(n.get("copy_rate"), 0, 0, unbounded),
		MaxConnections: r.integer(n.get("max_connections"), 4, 1, 1024),
	}
	if at != nil && at.unknown && source.Database == "" { // offline, the URL may name one
		source.Database = Unset + "database"
	}
	socket := parameters.socket
	// A URL from a flag or a variable also replaces the file's socket.
	if given := n.get("socket"); given != nil && (at == nil || given.layer >= at.layer) {
		socket = r.path(given)
	}
	source.TLS, source.AuthorityOnly = readSourceTLS(r, n.get("tls"), at, parameters, cmp.Or(found.Hostname(), "localhost"))
	if socket != "" {
		source.Network, source.Address = "unix", socket
	} else if found.Hostname() == "" {
		r.failf(at, "source.url needs a host, as in %s, or ?socket=/path/to/mysqld.sock", sourceExample)
	}
	if source.User == "" {
		r.failf(cmp.Or(at, n), "the source needs a user; write the URL as %s, or set source.user", sourceExample)
	}
	source.AWS = readSourceAWS(r, n.get("aws"), source)
	return source
}

// readSourceAWS reads true, false or a map, once the rest of the source is known.
func readSourceAWS(r *reader, n *node, source Source) *AWS {
	if n == nil || n.kind == yaml.ScalarNode && !r.boolean(n, false) {
		return nil
	}
	r.sectionOrScalar(n, sourceAWSKeys)
	switch at := n.parent.get("url"); {
	case at != nil && at.unknown: // offline, the URL may ask for TLS
	case source.Password != nil:
		r.failf(n, "the source has two logins; remove source.aws, or the password in %s", source.Password)
	case source.Network != "tcp":
		r.failf(n, "source.aws needs the host of the RDS endpoint in source.url, not a socket")
	case source.TLS == nil:
		r.failf(n, "source.aws needs TLS, because the token is sent as it is; set source.tls.ca or --source-ca to Amazon's certificate bundle for RDS")
	}
	return &AWS{Region: strings.TrimSpace(r.text(n.get("region")))}
}

// readSourceURL translates a pasted URL twice: as it is written, and as a variable may hold it whole.
func readSourceURL(r *reader, at *node) address {
	text := SourceURL(expandURL(r, at, SourceURL(r.template(at))))
	_, _, place := cutCredentials(text)
	if hosts, _, _ := strings.Cut(strings.TrimPrefix(place, "mysql://"), "/"); strings.Contains(hosts, ",") {
		r.failf(at, "source.url names several servers, and Tailrace reads one at a time; keep one of them, or a name that leads to any")
	}
	return parseAddress(r, at, text, sourceExample, "mysql", "mariadb")
}

// readSourceTLS combines the section source.tls with the parameters of the URL, at.
func readSourceTLS(r *reader, section, at *node, inURL sourceParameters, serverName string) (settings *secret.TLS, authorityOnly bool) {
	fromURL := inURL.mode.config(serverName)
	// Tailrace's own parameter overrides a section from a lower layer. Another program's does not take its certificates away.
	overrides := section == nil || at != nil && section.layer < at.layer && (inURL.hasOwnMode || section.kind == yaml.ScalarNode)
	if fromURL != nil && overrides {
		return secret.Fixed(at.setting(), fromURL), false
	}
	var verifyCA *node
	if inURL.mode == tlsVerifyCA {
		verifyCA = at
	}
	settings, authorityOnly = readTLSSection(r, section, sourceTLSKeys, serverName), readAuthorityOnly(r, section, verifyCA)
	if authorityOnly && inURL.mode == tlsVerifyIdentity && !inURL.hasOwnMode {
		r.failf(section, "source.url asks to verify the name in MySQL's certificate, and source.tls.verify asks not to; remove one of them")
	}
	return settings, authorityOnly
}

func readTarget(r *reader, n *node) Target {
	r.section(n, targetKeys)
	at, addresses := readTargetAddresses(r, n)
	target := Target{APIKey: r.secret(n, "api_key", nil, "", oneLine), AWS: readAWS(r, n.get("aws")), TLS: readClientTLS(r, n.get("tls"), "")}
	var login address
	for _, found := range addresses {
		target.URLs = append(target.URLs, found.URL)
		requireHTTPS(r, at, found.URL, target.TLS)
		if found.user == "" && found.password == "" {
			continue
		}
		if login.URL != nil && (login.user != found.user || login.password != found.password) {
			r.failf(at, "the URLs of target.url have different logins; give one, as target.user and target.password")
		}
		login = found
	}
	target.User, target.Password = r.setting(n, "user", at, login.user), r.secret(n, "password", at, login.password, verbatim)
	if target.User == "" && target.Password != nil {
		r.failf(n, "the target has a password but no user; set target.user")
	}
	if target.User != "" && target.APIKey != nil || target.AWS != nil && (target.User != "" || target.APIKey != nil) {
		r.failf(n, "the target has more than one login; keep one of user and password, api_key, and aws")
	}
	return target
}

// requireHTTPS refuses to send in the clear what the user meant to protect.
func requireHTTPS(r *reader, at *node, address *url.URL, settings *secret.TLS) {
	if settings != nil && address.Scheme == "http" {
		r.failf(at, "%s starts with http://, so its TLS settings would have no effect; use https:// or remove them", at.path())
	}
}
