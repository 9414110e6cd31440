package config

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// A reader turns nodes into typed values. It keeps the first error and goes on with defaults,
// so that the function for each section, such as readSource, is a list of its keys.
type reader struct {
	root *node
	file string // as Config.File
	dir  string // of the file, for relative paths
	env  Env
	err  error
	// offline is set for LoadOffline.
	offline bool
}

func (r *reader) failf(at *node, format string, args ...any) {
	if r.err != nil || at != nil && at.unknown {
		return
	}
	if at == nil {
		at = r.root
	}
	r.err = &Error{File: at.source, Line: at.line, Err: fmt.Errorf(format, args...)}
}

// entries gives the values of a map, in the order of the file.
func (r *reader) entries(n *node) []*node {
	if n.null() {
		return nil
	}
	if n.kind != yaml.MappingNode {
		r.failf(n, "%s must be a map: write key: value, with a space after the colon, on indented lines below it", n.path())
		return nil
	}
	if at := slices.IndexFunc(n.children, (*node).cutAtComma); at >= 0 {
		r.failf(n.children[at], "%s has a key without a value; inside {...}, put a space after each colon and quotes around a value that holds a comma", n.path())
		return nil
	}
	return n.children
}

// section checks that n is a map with no other keys than these, and returns it.
func (r *reader) section(n *node, keys keyList) *node {
	r.entries(r.sectionOrScalar(n, keys)) // this refuses a scalar
	return n
}

// sectionOrScalar is section where a scalar may stand for the map, as in `tls: true`. It returns that scalar, or nil.
func (r *reader) sectionOrScalar(n *node, known keyList) *node {
	if n == nil || n.kind == yaml.ScalarNode {
		return n
	}
	keys := known.names()
	for _, child := range r.entries(n) {
		if slices.Contains(keys, child.key) || n == r.root && strings.HasPrefix(child.key, "x-") {
			continue
		}
		// What follows a colon or an equals sign is a value, perhaps a password.
		name, _, _ := strings.Cut(strings.ReplaceAll(child.key, "=", ":"), ":")
		hint := Nearest(name, keys)
		if hint == "" {
			hint = "; the keys here are " + strings.Join(keys, ", ")
		}
		r.failf(child, "unknown key %q in %s%s", name, n.path(), hint)
	}
	return n.replaced
}

// list gives the items of a list. A single value stands for a list of one.
func (r *reader) list(n *node) []*node {
	switch {
	case n == nil:
		return nil
	case n.kind == yaml.MappingNode:
		r.failf(n, "%s must be a list, such as [a, b]", n.path())
		return nil
	case n.kind == yaml.ScalarNode:
		return []*node{n}
	case len(n.children) == 0:
		r.failf(n, "%s is an empty list; add to it or remove the key", n.path())
	}
	return n.children
}

// words reads a list of distinct names, or one value with commas between them, as a node for each.
func (r *reader) words(n *node) []*node {
	var words []*node
	seen := map[string]bool{}
	for _, item := range r.list(n) {
		parts := []string{r.text(item)}
		if item == n {
			parts = strings.Split(parts[0], ",")
		}
		for _, text := range parts {
			word := *item
			word.text = strings.TrimSpace(text)
			if word.text == "" || item.null() && item.text != "null" {
				r.failf(item, "%s has an empty entry; remove it", n.path())
			} else if seen[word.text] {
				r.failf(item, "%s lists %q twice; keep one", n.path(), word.text)
			}
			seen[word.text] = true
			words = append(words, &word)
		}
	}
	return words
}

func (r *reader) names(n *node) []string {
	var names []string
	for _, word := range r.words(n) {
		names = append(names, word.text)
	}
	return names
}

// template gives a scalar as written.
func (r *reader) template(n *node) string {
	if n == nil {
		return ""
	}
	if n.kind != yaml.ScalarNode {
		r.failf(n, "%s must be a single value; put quotes around one that starts with { or [", n.path())
	}
	return n.text
}

func (r *reader) text(n *node) string { return r.expand(n, r.template(n), nil) }

// required is text that may not be missing or blank.
func (r *reader) required(parent *node, key, example string) string {
	return r.requiredValue(parent, parent.get(key), key, example)
}

// requiredValue is required for a caller that has the value already, and so need not search the map for it.
func (r *reader) requiredValue(parent, value *node, key, example string) string {
	text := strings.TrimSpace(r.text(value))
	if value.null() || text == "" {
		r.failf(parent, "%s needs %s, such as %s: %s", parent.path(), key, key, example)
	}
	return text
}

var reference = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_]\w*\})?`)

// expand puts variables into a part of n's text, each through escape if that is not nil.
// What a variable or a flag holds is taken as it is.
func (r *reader) expand(n *node, text string, escape func(string) string) string {
	if n == nil || n.layer != fromFile {
		return text
	}
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			r.failf(n, "%s has a ${ that is not a ${NAME}; write $${ for the characters themselves", n.path())
			return ""
		}
		name := match[2 : len(match)-1]
		value, set := r.env(name)
		if !set && r.offline {
			value = standIn(n, name, escape != nil)
		} else if !set {
			r.failf(n, "%s uses ${%s}, which is not set; export %s or write the value in its place", n.path(), name, name)
		}
		if escape != nil {
			return escape(value)
		}
		return value
	})
}

// typed reads a scalar through parse, which is given it trimmed.
func typed[T any](r *reader, n *node, fallback T, want string, parse func(string) (T, bool)) T {
	if n == nil {
		return fallback
	}
	value, ok := parse(strings.TrimSpace(r.text(n)))
	if !ok {
		r.failf(n, "%s must be %s, not %q", n.path(), want, n.text)
		return fallback
	}
	return value
}

func (r *reader) boolean(n *node, fallback bool) bool {
	return typed(r, n, fallback, "true or false", func(text string) (bool, bool) {
		at := slices.Index([]string{"false", "true", "no", "yes", "off", "on", "0", "1"}, strings.ToLower(text))
		return at%2 == 1, at >= 0
	})
}

const unbounded = math.MaxInt32

func (r *reader) integer(n *node, fallback, least, most int) int {
	want := fmt.Sprintf("a whole number from %d to %d", least, most)
	if most == unbounded {
		want = fmt.Sprintf("a whole number, %d or more", least)
	}
	return typed(r, n, fallback, want, func(text string) (int, bool) {
		value, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
		return value, err == nil && value >= least && value <= most
	})
}

func (r *reader) size(n *node, fallback int64) int64 {
	return typed(r, n, fallback, "a size of 1MiB or more, such as 20GiB", func(text string) (int64, bool) {
		value, err := humanize.ParseBytes(text)
		// The library drops commas, which would read 1,5GB as 15GB.
		return int64(value), err == nil && value >= 1<<20 && value <= math.MaxInt64 && !strings.Contains(text, ",")
	})
}

func (r *reader) duration(n *node, fallback, least time.Duration) time.Duration {
	want := "a time with its unit, such as 30s, 10m, 6h or 7d"
	if least > 0 {
		want += fmt.Sprintf(", and at least %v", least)
	}
	return typed(r, n, fallback, want, func(text string) (time.Duration, bool) {
		if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
			text = fmt.Sprint(days*24, "h")
		}
		value, err := time.ParseDuration(text)
		return value, err == nil && value >= least
	})
}

// choice reads one of the valid words, of which the first is the default.
func (r *reader) choice(n *node, valid ...string) string {
	if n == nil {
		return valid[0]
	}
	word := strings.ToLower(strings.TrimSpace(r.text(n)))
	if !slices.Contains(valid, word) {
		r.failf(n, "%s must be one of %s, not %q%s", n.path(), strings.Join(valid, ", "), n.text, Nearest(word, valid))
		return valid[0]
	}
	return word
}

// path reads a file name. A relative one in the file is relative to the file.
func (r *reader) path(n *node) string {
	path := r.text(n)
	if n != nil && path == "" {
		r.failf(n, "%s is empty; give a path or remove the key", n.path())
	}
	if path == "" || n.layer != fromFile || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.dir, path)
}

// contents reads the file that n names. The name is left out of errors, since people put the secret itself there.
func (r *reader) contents(n *node) []byte {
	path := r.path(n)
	if r.err != nil {
		return nil
	}
	if r.offline {
		return []byte(standIn(n, "file", false))
	}
	data, err := readLimited(path)
	if err != nil {
		r.failf(n, "cannot read the file that %s names: %w; a relative path starts at %s", n.path(), withoutPath(err), r.base(n))
	} else if len(data) > maxFileBytes {
		r.failf(n, "the file that %s names is larger than %d MiB", n.path(), maxFileBytes>>20)
	}
	return data
}

func (r *reader) base(n *node) string {
	if n.layer != fromFile || r.dir == "." {
		return "the working directory"
	}
	return r.dir
}

// readLimited reads at most one byte more than the limit, which is enough to tell.
func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxFileBytes+1))
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		return failure.Err
	}
	return err
}

// winner picks, among settings that say the same thing, the one from the highest layer.
func (r *reader) winner(rivals ...*node) *node {
	rivals = slices.DeleteFunc(rivals, func(n *node) bool { return n == nil })
	if len(rivals) == 0 {
		return nil
	}
	slices.SortStableFunc(rivals, func(a, b *node) int { return int(b.layer - a.layer) })
	if len(rivals) > 1 && rivals[0].layer == rivals[1].layer {
		r.failf(rivals[1], "%s and %s give the same setting; keep one", rivals[0].path(), rivals[1].path())
	}
	return rivals[0]
}

// setting is secret for a value that is read only once.
func (r *reader) setting(parent *node, key string, address *node, inURL string) string {
	return r.secret(parent, key, address, inURL, verbatim).Get()
}
