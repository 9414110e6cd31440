package config

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// An Error is a fault in the configuration, which no retry can fix. Match it with errors.As and a *Error.
type Error struct {
	File string // or the flag or variable that gave the value; empty if not known
	Line int    // from 1; 0 if not known
	Err  error
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return e.Err.Error()
	case e.Line == 0:
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// An Origin says where a rule and its parts stand in the file. The zero Origin stands nowhere.
type Origin struct {
	File  string
	Line  int
	parts map[part]int
}

// A part is a key of a rule, or an item of that key's list or map.
type part struct{ key, item string }

// Errorf gives an *Error at the line of item within key's list or map, else of key, else of the rule.
// Either may be empty. The format may use %w.
func (o Origin) Errorf(key, item, format string, args ...any) error {
	line, found := o.parts[part{key, item}]
	if !found {
		line, found = o.parts[part{key, ""}]
	}
	if !found {
		line = o.Line
	}
	return &Error{File: o.File, Line: line, Err: fmt.Errorf(format, args...)}
}

// maxSuggested bounds the cost of an edit distance, which is quadratic.
const maxSuggested = 256

// Nearest gives `; did you mean "x"?` for the valid name most like word, or "" if none is close.
func Nearest(word string, valid []string) string {
	if word == "" || len(word) > maxSuggested {
		return ""
	}
	word = strings.ToLower(word)
	length := utf8.RuneCountInString(word)
	allowed := max(2, length/3)
	best, least := "", allowed+1
	for _, name := range valid {
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(word, lower)
		if distance >= max(length, utf8.RuneCountInString(lower)) {
			continue // short names with no letter in common
		}
		if min(len(word), len(lower)) >= 3 && (strings.HasPrefix(lower, word) || strings.HasPrefix(word, lower) || strings.HasSuffix(lower, word)) {
			distance = min(distance, allowed)
		}
		if distance < least {
			best, least = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
