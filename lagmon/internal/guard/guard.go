// Package guard holds the access rule for routes that show keys or change state.
package guard

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// MaxBody is the most that a guarded request may carry.
const MaxBody = 1 << 20

// A Rule lets a request in if it has the token, or if there is none and both ends are on this machine.
type Rule struct {
	Token    string
	Loopback bool
}

// Wrap puts the rule before next, and limits request bodies to MaxBody.
func (rule Rule) Wrap(next http.Handler) http.Handler {
	return rule.Admit(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > MaxBody {
			Refuse(w, http.StatusRequestEntityTooLarge, "the request body is over 1 MiB")
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, MaxBody)
		next.ServeHTTP(w, r)
	}))
}

// Admit puts the rule before a handler that has limits of its own.
func (rule Rule) Admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case crossSite(r):
			Refuse(w, http.StatusForbidden, "requests from another site's page are refused")
		case rule.Token != "" && !rule.hasToken(r):
			w.Header().Set("WWW-Authenticate", `Bearer realm="tailrace"`)
			Refuse(w, http.StatusUnauthorized,
				"the token is missing or wrong: set TAILRACE_TOKEN, or send the header Authorization: Bearer TOKEN")
		case rule.Token == "" && !rule.Loopback:
			Refuse(w, http.StatusForbidden,
				"this needs a token because listen is not a loopback address: set token or TAILRACE_TOKEN and restart")
		case rule.Token == "" && !localName(r.Host):
			// Any site can point its own name at 127.0.0.1, and its page then counts as the same origin.
			Refuse(w, http.StatusForbidden, "without a token this answers only to localhost or a loopback address: use one, or set token")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (rule Rule) hasToken(r *http.Request) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing hashes hides the token's length too.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(rule.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// crossSite differs from http.CrossOriginProtection in that it also covers GET, since some of those show keys.
func crossSite(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	if origin == "" {
		return false
	}
	parsed, err := url.Parse(origin)
	return err != nil || parsed.Host == "" || !strings.EqualFold(parsed.Host, r.Host)
}

func localName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || (err == nil && address.IsLoopback())
}

// Refuse sends the API's error reply.
func Refuse(w http.ResponseWriter, code int, message string) {
	Reply(w, code, map[string]string{"error": message})
}

// Reply sends a value as JSON that no browser will cache or take for a page.
func Reply(w http.ResponseWriter, code int, value any) {
	beginReply(w, code)
	// An error here means that the client has gone.
	_ = json.NewEncoder(w).Encode(value)
}

func beginReply(w http.ResponseWriter, code int) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
}

// A List passes the elements of a JSON array to send, so that a long one is never in memory whole.
type List func(send func(element any) error) error

// Reply sends the array. It returns an error only if it has sent nothing. After a later one it leaves the array open,
// so that no client takes a part of it for the whole.
func (l List) Reply(w http.ResponseWriter) error {
	begun := false
	err := l(func(element any) error {
		text, err := json.Marshal(element)
		if err != nil {
			return err
		}
		separator := ","
		if !begun {
			beginReply(w, http.StatusOK)
			begun, separator = true, "["
		}
		_, err = w.Write(append([]byte(separator), text...))
		return err
	})
	switch {
	case !begun && err != nil:
		return err
	case !begun:
		Reply(w, http.StatusOK, []any{})
	case err == nil:
		_, _ = io.WriteString(w, "]\n") // an error means that the client has gone
	}
	return nil
}
