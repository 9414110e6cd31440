package config

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const tailraceExample = "http://host:8470"

// An address is a URL with its credentials taken out.
type address struct {
	*url.URL
	user, password string
}

var (
	nextURL       = regexp.MustCompile(`(?i),\s*https?://`)
	percentEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
)

func splitURLs(text string) []string {
	var urls []string
	start := 0
	for _, match := range nextURL.FindAllStringIndex(text, -1) {
		urls = append(urls, text[start:match[0]])
		start = match[0] + 1
	}
	return append(urls, text[start:])
}

// cutCredentials splits scheme://credentials@rest at the last @, so that a password may hold any symbol unescaped.
func cutCredentials(text string) (scheme, credentials, rest string) {
	start, end := strings.Index(text, "://")+len("://"), strings.LastIndex(text, "@")
	if start < len("://") || end < start {
		return "", "", text
	}
	return text[:start], text[start:end], text[end+1:]
}

func escapeAll(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		fmt.Fprintf(&escaped, "%%%02X", b)
	}
	return escaped.String()
}

// unescape decodes %XX and leaves any other % as it is.
func unescape(text string) string {
	return percentEscape.ReplaceAllStringFunc(text, func(match string) string {
		decoded, _ := hex.DecodeString(match[1:])
		return string(decoded)
	})
}

// expandURL puts variables in, so that those in the place of a user or password come through parsing unchanged.
func expandURL(r *reader, n *node, template string) string {
	scheme, credentials, rest := cutCredentials(template)
	if scheme == "" {
		return r.expand(n, template, nil)
	}
	escape := escapeAll
	if !strings.Contains(credentials, ":") { // one variable may hold user:password
		escape = func(value string) string { return strings.Replace(escapeAll(value), "%3A", ":", 1) }
	}
	return r.expand(n, scheme, nil) + r.expand(n, credentials, escape) + "@" + r.expand(n, rest, nil)
}

// parseAddress parses one expanded URL. Errors quote nothing of it, since any part of a mistyped one may be the password.
func parseAddress(r *reader, n *node, text, example string, schemes ...string) address {
	scheme, credentials, rest := cutCredentials(strings.TrimSpace(text))
	parsed, err := url.Parse(scheme + rest)
	switch {
	case err != nil || parsed.Fragment != "" || strings.Contains(parsed.Host, ","):
		r.failf(n, "%s is not a valid URL; write it as %s", n.path(), example)
	case !slices.Contains(schemes, parsed.Scheme) || parsed.Opaque != "":
		r.failf(n, "%s must start with %s://, as in %s", n.path(), strings.Join(schemes, ":// or "), example)
	case parsed.Port() != "" && !validPort(parsed.Port(), 1):
		r.failf(n, "the port of %s must be from 1 to 65535", n.path())
	default:
		user, password, _ := strings.Cut(credentials, ":")
		return address{URL: parsed, user: unescape(user), password: unescape(password)}
	}
	return address{URL: &url.URL{}}
}

// readHTTPAddresses reads a URL, a list of them, or several with commas between.
func readHTTPAddresses(r *reader, n *node, example string) []address {
	var addresses []address
	for _, item := range r.list(n) {
		for _, template := range splitURLs(r.template(item)) {
			for _, text := range splitURLs(expandURL(r, item, template)) {
				found := parseAddress(r, item, text, example, "http", "https")
				if found.Hostname() == "" || found.RawQuery != "" {
					r.failf(item, "%s needs a host and takes no ?parameters; write it as %s", item.path(), example)
				}
				found.Path, found.RawPath = strings.TrimRight(found.Path, "/"), strings.TrimRight(found.RawPath, "/")
				addresses = append(addresses, found)
			}
		}
	}
	return addresses
}

// readTailraceURL reads the address of another Tailrace process, or gives nil.
func readTailraceURL(r *reader, n *node) *url.URL {
	addresses := readTailraceURLs(r, n)
	if len(addresses) == 0 {
		return nil
	}
	if len(addresses) > 1 {
		r.failf(n, "%s must be one URL, such as %s; only status and wait take several", n.path(), tailraceExample)
	}
	return addresses[0]
}

// readTailraceURLs reads the addresses of other Tailrace processes, each once.
func readTailraceURLs(r *reader, n *node) (urls []*url.URL) {
	for _, found := range readHTTPAddresses(r, n, tailraceExample) {
		if cmp.Or(found.user, found.password) != "" {
			r.failf(n, "%s must be one URL without a user or password, such as %s; Tailrace signs in with the token instead", n.path(), tailraceExample)
		}
		if !slices.ContainsFunc(urls, func(known *url.URL) bool { return known.String() == found.String() }) {
			urls = append(urls, found.URL)
		}
	}
	return urls
}

func validPort(port string, least uint64) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number >= least
}

func readListen(r *reader, n *node) string {
	return typed(r, n, DefaultListen, "host:port, such as "+DefaultListen, func(text string) (string, bool) {
		_, port, err := net.SplitHostPort(text)
		return text, err == nil && validPort(port, 0)
	})
}
