package proposal

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// secretVariables name the variable that stands in a file for each secret.
var secretVariables = map[string]string{
	"source.url": "MYSQL_PASSWORD", "source.password": "MYSQL_PASSWORD", "target.url": "SEARCH_PASSWORD", "target.password": "SEARCH_PASSWORD",
	"target.api_key": "SEARCH_API_KEY", "token": "TAILRACE_TOKEN", "alerts.webhook": "TAILRACE_ALERTS_WEBHOOK",
	"seal_secret": "TAILRACE_SEAL_SECRET",
}

var (
	pathKey = regexp.MustCompile(`(_file|socket|data_dir|\.ca|\.cert|\.key)$`)
	// A password runs to the last @ of its URL, as when a configuration is read.
	urlPassword   = regexp.MustCompile(`(?s)^([^:]*://[^:]*:)(.*)(@[^@]*)$`)
	nextURL       = regexp.MustCompile(`(?i),\s*(https?://)`)
	percentEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
)

// A header is the part of a file before its indexes, and the secrets that it leaves to variables.
type header struct {
	text    string
	secrets map[string]string
}

func newHeader(given map[string]string) (h header, err error) {
	h.secrets = map[string]string{}
	rank := func(key string) int {
		section, _, _ := strings.Cut(key, ".")
		return -slices.Index([]string{"target", "source"}, section)
	}
	keys := slices.Sorted(maps.Keys(given))
	slices.SortStableFunc(keys, func(a, b string) int { return rank(a) - rank(b) })
	var open []string
	for _, key := range keys {
		value := given[key]
		if pathKey.MatchString(key) { // a file's paths start from its own folder
			if value, err = filepath.Abs(value); err != nil {
				return h, err
			}
		}
		path := strings.Split(key, ".")
		for depth, name := range path[:len(path)-1] {
			if depth >= len(open) || open[depth] != name {
				open = append(open[:min(depth, len(open))], name)
				h.text += strings.Repeat("  ", depth) + name + ":\n"
			}
		}
		open = open[:len(path)-1]
		h.text += strings.Repeat("  ", len(open)) + path[len(open)] + ": " + h.conceal(key, value) + "\n"
	}
	return h, nil
}

// conceal gives a setting as YAML, with a variable in place of its secret.
func (h *header) conceal(key, value string) string {
	variable, secret := secretVariables[key]
	if !secret {
		return scalar(literal(value))
	} else if !strings.HasSuffix(key, ".url") {
		h.secrets[variable] = value
		return "${" + variable + "}"
	}
	urls := strings.Split(nextURL.ReplaceAllString(value, "\x00$1"), "\x00")
	for i, url := range urls {
		if urls[i] = literal(url); urlPassword.MatchString(url) {
			parts := urlPassword.FindStringSubmatch(url)
			urls[i] = literal(parts[1]) + "${" + variable + "}" + literal(parts[3])
			h.secrets[variable] = percentEscape.ReplaceAllStringFunc(parts[2], func(escape string) string {
				code, _ := strconv.ParseUint(escape[1:], 16, 8)
				return string([]byte{byte(code)})
			})
		}
	}
	return scalar(strings.Join(urls, ","))
}

// literal keeps text from being read as a variable.
func literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z0-9_/](?:[\w./=@${}-]|:[\w/$]| [\w=])*$`)
	plainName   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// scalar gives text as a value of YAML, outside brackets.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return quoted(text)
}

// word gives a name as a key of YAML, or as an item in brackets.
func word(name string) string {
	if plainName.MatchString(name) {
		return scalar(name)
	}
	return quoted(literal(name))
}

func quoted(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // plain data cannot fail
	return strings.TrimSpace(out.String())
}
