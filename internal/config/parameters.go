package config

import (
	"crypto/tls"
	"slices"
	"strings"
)

// A tlsMode is how much a URL asks of the connection to MySQL. The modes are in rising order, and have MySQL's names.
type tlsMode int

const (
	tlsDisabled tlsMode = iota
	tlsRequired
	tlsVerifyCA
	tlsVerifyIdentity
)

// tlsModes holds each parameter that sets the mode, in lower case: Tailrace's own, and those of MySQL's client and of the
// drivers for Java and Go. Where a driver would fall back to a plain connection, Tailrace requires TLS.
var tlsModes = map[string]tlsMode{
	"tls=false": tlsDisabled, "tls=preferred": tlsRequired, "tls=skip-verify": tlsRequired, "tls=true": tlsVerifyIdentity,

	"sslmode=disabled": tlsDisabled, "sslmode=preferred": tlsRequired, "sslmode=required": tlsRequired,
	"sslmode=verify_ca": tlsVerifyCA, "sslmode=verify_identity": tlsVerifyIdentity,
	"sslmode=disable": tlsDisabled, "sslmode=trust": tlsRequired, "sslmode=verify-ca": tlsVerifyCA, "sslmode=verify-full": tlsVerifyIdentity,

	"usessl=false": tlsDisabled, "usessl=true": tlsRequired, "requiressl=false": tlsDisabled, "requiressl=true": tlsRequired,
	"verifyservercertificate=false": tlsDisabled, "verifyservercertificate=true": tlsVerifyCA,
	"trustservercertificate=false": tlsDisabled, "trustservercertificate=true": tlsDisabled,
}

// frameworkParameters are what Symfony, Laravel and Prisma add to a mysql:// URL. They mean nothing to Tailrace.
var frameworkParameters = []string{"charset", "serverVersion", "connection_limit", "pool_timeout", "connect_timeout", "reconnect"}

// sourceParameters is what the query of source.url says.
type sourceParameters struct {
	socket string
	mode   tlsMode
	// hasOwnMode is set if the parameter tls is given.
	hasOwnMode bool
}

// readSourceParameters takes the highest mode if several are given. Errors quote no value, since one may be a password.
func readSourceParameters(r *reader, at *node, query string) (found sourceParameters) {
	var given []string
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		key := strings.Replace(strings.ToLower(parameter), "ssl-mode=", "sslmode=", 1)
		mode, setsMode := tlsModes[key]
		switch {
		case parameter == "" || slices.Contains(frameworkParameters, name):
		case (name == "socket" || name == "localSocket" || name == "unix_socket") && value != "":
			found.socket = unescape(value)
		case setsMode:
			found.mode, given = max(found.mode, mode), append(given, key)
			found.hasOwnMode = found.hasOwnMode || name == "tls"
		case connectionParameter.MatchString(name) && len(name) < 40 && value != "":
			r.failf(at, "Tailrace cannot follow the parameter %s of source.url as it is; remove it, and put any certificates under source.tls. "+
				"The URL takes tls=true, false or skip-verify, and MySQL's ssl-mode", name)
		default:
			r.failf(at, "source.url takes only the parameters socket=PATH, ssl-mode=MODE and tls=true, false or skip-verify; remove the others%s",
				Nearest(name, []string{"socket"}))
		}
	}
	// Connector/J ignores its other switches after useSSL=false, but not sslMode.
	if slices.Contains(given, "usessl=false") && !strings.Contains(strings.Join(given, " "), "sslmode=") && !found.hasOwnMode {
		found.mode = tlsDisabled
	}
	if slices.Contains(given, "trustservercertificate=true") {
		found.mode = min(found.mode, tlsRequired)
	}
	return found
}

// config gives the settings for a mode that needs no files, or nil.
func (m tlsMode) config(serverName string) *tls.Config {
	if m != tlsRequired && m != tlsVerifyIdentity {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, ServerName: serverName, InsecureSkipVerify: m == tlsRequired}
}
