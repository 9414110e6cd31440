// Package oracle says what an index should hold, and how it differs.
//
// It reads tables with SELECT and spells their values by the documented rules. It shares no code
// with the product, so that one fault cannot hide in both.
package oracle

import (
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"tailrace/integration/servers"
)

// Source names the rows that an index holds.
type Source struct {
	DB       *sql.DB
	Database string
	Table    string   // a name, or a pattern with *
	ID       []string // default: the primary key, else a unique key without nulls
	Columns  []string // default: all
	Exclude  []string
	Where    string
	Routing  string // the field that each document must be routed by, if any
}

// A Document is a JSON object, split into its fields.
type Document map[string]json.RawMessage

// A Stream calls visit once for each document.
type Stream func(visit func(id string, document Document) error) error

// Diff compares an index with its tables, as a search sees it now: it does not refresh.
// The ids in ignore, such as those of parked documents, are left out on both sides.
func Diff(source Source, search *servers.SearchServer, index string, ignore ...string) ([]string, error) {
	return DiffStreams(source.Rows, RoutedIndex(search, index, source.Routing), ignore...)
}

// DiffStreams returns a line for each document that is missing, stale, extra, misrouted or there twice, up to a limit.
// An ignored id may differ in any way, but may not be there twice.
func DiffStreams(want, got Stream, ignore ...string) ([]string, error) {
	expected := map[string]map[string]string{}
	err := want(func(id string, document Document) (err error) {
		if _, twice := expected[id]; twice {
			return fmt.Errorf("two rows have the id %q", id)
		}
		expected[id], err = fingerprints(document)
		return err
	})
	if err != nil {
		return nil, err
	}
	var found report
	seen := map[string]bool{}
	err = got(func(id string, document Document) error {
		fields, hasRow := expected[id]
		delete(expected, id)
		actual, err := fingerprints(document)
		switch {
		case seen[id]:
			found.add("duplicate: %.100q is in the index more than once", id)
		case err != nil || slices.Contains(ignore, id):
		case !hasRow:
			found.add("extra: %.100q has no row", id)
		default:
			found.compare(id, fields, actual)
		}
		seen[id] = true
		return err
	})
	for id := range expected {
		if !slices.Contains(ignore, id) {
			found.add("missing: %.100q has no document", id)
		}
	}
	return found.finish(), err
}

// fingerprints gives each field's canonical text. A long one is cut and hashed, which lets
// gigabytes of rows be compared in memory.
func fingerprints(document Document) (map[string]string, error) {
	const longest = 160
	fields := make(map[string]string, len(document))
	for name, value := range document {
		text, err := Canonical(value)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", name, err)
		}
		if len(text) > longest {
			text = fmt.Sprintf("%s... (%d bytes, sha256 %x)", text[:longest], len(text), sha256.Sum256([]byte(text)))
		}
		fields[name] = text
	}
	return fields, nil
}

type report struct {
	lines []string
	more  int
}

func (r *report) add(format string, args ...any) {
	const shown = 12
	if len(r.lines) == shown {
		r.more++
		return
	}
	r.lines = append(r.lines, fmt.Sprintf(format, args...))
}

func (r *report) compare(id string, want, got map[string]string) {
	for name, wanted := range want {
		if actual, has := got[name]; !has {
			r.add("stale: %.100q lacks the field %s", id, name)
		} else if actual != wanted {
			r.add("stale: %.100q has %s = %s, want %s", id, name, actual, wanted)
		}
	}
	for name := range got {
		if name == wrongRouting {
			r.add("misrouted: %.100q has the routing value %s", id, got[name])
		} else if _, has := want[name]; !has {
			r.add("stale: %.100q has the field %s, which is no column", id, name)
		}
	}
}

func (r *report) finish() []string {
	slices.Sort(r.lines)
	if r.more > 0 {
		return append(r.lines, fmt.Sprintf("and %d more", r.more))
	}
	return r.lines
}
