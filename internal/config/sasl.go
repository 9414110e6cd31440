package config

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"tailrace/internal/secret"
)

// The SASL mechanisms that take no password.
const (
	MechanismOAuth = "oauthbearer"
	MechanismIAM   = "aws-msk-iam"
)

var mechanisms = []string{"plain", "scram-sha-256", "scram-sha-512", MechanismOAuth, MechanismIAM}

// SASL is a login to Kafka.
type SASL struct {
	Mechanism, User string
	Password        *secret.Text
	OAuth           *OAuth // for MechanismOAuth
}

// OAuth says where bearer tokens come from: a file, or else an identity provider that takes client credentials.
type OAuth struct {
	Token                     *secret.Text
	TokenURL, ClientID, Scope string
	ClientSecret              *secret.Text
	Extensions                map[string]string
}

func readSASL(r *reader, n *node, encrypted bool) *SASL {
	if r.section(n, saslKeys) == nil {
		return nil
	}
	sasl := &SASL{Mechanism: r.choice(n.get("mechanism"), mechanisms...)}
	switch sasl.Mechanism {
	case MechanismOAuth:
		sasl.OAuth = readOAuth(r, n)
	case MechanismIAM:
		refuseUnused(r, n, "the mechanism "+MechanismIAM)
		if !encrypted {
			r.failf(n, "the mechanism %s needs TLS; set %s.tls: true", MechanismIAM, n.parent.path())
		}
	default:
		refuseUnused(r, n, "the mechanism "+sasl.Mechanism, "user", "password", "password_file")
		sasl.User, sasl.Password = r.required(n, "user", "tailrace"), r.secret(n, "password", nil, "", verbatim)
		if sasl.Password == nil {
			r.failf(n, "%s needs password or password_file", n.path())
		}
	}
	return sasl
}

// refuseUnused refuses the keys that belong to another kind of login than the chosen one.
func refuseUnused(r *reader, n *node, chosen string, used ...string) {
	for _, child := range r.entries(n) {
		if !child.null() && child.key != "mechanism" && !slices.Contains(used, child.key) {
			r.failf(child, "%s has no effect with %s; remove one of them", child.path(), chosen)
		}
	}
}

func readOAuth(r *reader, n *node) *OAuth {
	oauth := &OAuth{Extensions: readExtensions(r, n.get("extensions"))}
	if n.get("token_file") != nil {
		refuseUnused(r, n, "token_file", "token_file", "extensions")
		oauth.Token = r.secret(n, "token", nil, "", oneLine)
		return oauth
	}
	refuseUnused(r, n, "the mechanism "+MechanismOAuth, "token_url", "client_id", "client_secret", "client_secret_file", "scope", "extensions")
	oauth.TokenURL, oauth.Scope = readTokenURL(r, n), r.text(n.get("scope"))
	oauth.ClientID, oauth.ClientSecret = r.required(n, "client_id", "tailrace"), r.secret(n, "client_secret", nil, "", verbatim)
	if oauth.ClientSecret == nil {
		r.failf(n, "%s needs client_secret or client_secret_file", n.path())
	}
	return oauth
}

func readTokenURL(r *reader, sasl *node) string {
	at := sasl.get("token_url")
	if at == nil {
		r.failf(sasl, "%s needs token_url with client_id and client_secret, or token_file", sasl.path())
		return ""
	}
	text := strings.TrimSpace(r.text(at))
	switch parsed, err := url.Parse(text); {
	case err != nil || parsed.Hostname() == "" || parsed.User != nil:
		r.failf(at, "%s must be a URL without a user or password, such as https://login.example.com/oauth2/token", at.path())
	case parsed.Scheme == "http" && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()):
	case parsed.Scheme != "https":
		r.failf(at, "%s must start with https://, because the client secret is sent there", at.path())
	}
	return text
}

// RFC 7628 allows these in an extension. Kafka refuses a login with anything else.
var (
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[ -~]+$`)
)

func readExtensions(r *reader, n *node) map[string]string {
	extensions := map[string]string{}
	for _, each := range r.entries(n) {
		extensions[each.key] = r.text(each)
		if !extensionName.MatchString(each.key) || each.key == "auth" {
			r.failf(each, "each name in %s must be only letters and not auth, such as logicalCluster", n.path())
		} else if each.null() || !extensionValue.MatchString(extensions[each.key]) {
			r.failf(each, "%s must be printable ASCII, and not empty", each.path())
		}
	}
	return extensions
}

// secrets lists those that may come from files. Some are nil.
func (s *SASL) secrets() []*secret.Text {
	switch {
	case s == nil:
		return nil
	case s.OAuth != nil:
		return []*secret.Text{s.OAuth.Token, s.OAuth.ClientSecret}
	}
	return []*secret.Text{s.Password}
}
