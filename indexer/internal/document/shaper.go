package document

import (
	"bytes"
	"encoding/json"
	"slices"

	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/jsontext"
	"tailrace/internal/schema"
)

// A Shaper makes documents of a flat index from the rows in records. It serves one goroutine.
type Shaper struct {
	layout  *Layout
	root    *node
	forms   Forms
	plain   bool // a row is its own document
	members map[string]member
	needed  []string // the columns without which a row makes no document
}

// A member is what becomes of one column. It has no name if it is left out.
type member struct {
	name    []byte
	boolean bool
	needed  bool
}

// NewShaper makes one.
func (l *Layout) NewShaper(forms Forms) *Shaper {
	e := &l.root().embed
	plain := len(e.Columns)+len(e.Exclude)+len(e.Rename)+len(forms.Booleans)+len(forms.Points) == 0 && !e.HideSecrets && l.Rule.OriginFields == config.OriginFields{}
	s := &Shaper{forms: forms, plain: plain}
	s.Follow(l)
	return s
}

// Follow changes to a layout of the same rule, which With has given.
func (s *Shaper) Follow(l *Layout) {
	if s.root == l.root() {
		return
	}
	s.layout, s.root, s.members, s.needed = l, l.root(), map[string]member{}, nil
	for _, column := range s.root.listed() {
		if s.root.shows(column) && !schema.HasName(s.needed, column) {
			s.needed = append(s.needed, column)
		}
	}
}

// Fits reports whether a row has the columns that the rule names. Writing one that does not would erase a field, so it
// is skipped. That is safe: the row was read under another table definition or rule, and a change of either has the
// index copied.
func (s *Shaper) Fits(row []byte) bool {
	if len(s.needed) == 0 {
		return true
	}
	count := 0
	for quoted := range change.Members(row) {
		if s.member(quoted).needed {
			count++
		}
	}
	return count >= len(s.needed)
}

// Append writes the document for a row.
func (s *Shaper) Append(dst, row, parents []byte, hashedKey string) []byte {
	if s.plain {
		return finish(append(dst, row[:len(row)-1]...), parents, hashedKey)
	}
	start := len(dst)
	dst = append(dst, '{')
	for quoted, value := range change.Members(row) {
		if m := s.member(quoted); m.name != nil {
			dst = appendValue(append(separate(dst), m.name...), value, m.boolean)
		}
	}
	dst = finish(dst, parents, hashedKey)
	if len(s.forms.Points) > 0 {
		return appendWithPoints(dst[:start], bytes.Clone(dst[start:]), "", s.forms.Points)
	}
	return dst
}

func (s *Shaper) member(quoted []byte) member {
	if m, known := s.members[string(quoted)]; known {
		return m
	}
	return s.learn(quoted)
}

func (s *Shaper) learn(quoted []byte) (m member) {
	var column string
	readable := json.Unmarshal(quoted, &column) == nil
	if field, isOrigin := s.layout.originField(column); field != "" {
		m.name = memberOf(field)
	} else if readable && !isOrigin && s.root.shows(column) {
		name := s.root.fieldName(column)
		m = member{memberOf(name), slices.Contains(s.forms.Booleans, name), schema.HasName(s.needed, column)}
	}
	s.members[string(quoted)] = m
	return m
}

func memberOf(name string) []byte { return append(jsontext.AppendString(nil, []byte(name)), ':') }

// separate adds a comma unless an object or an array has just been opened.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

func appendValue(dst, value []byte, boolean bool) []byte {
	switch {
	case !boolean || len(value) == 0 || value[0] != '-' && (value[0] < '0' || value[0] > '9'):
		return append(dst, value...)
	case len(bytes.Trim(value, "-0.")) == 0:
		return append(dst, "false"...)
	}
	return append(dst, "true"...)
}

// finish closes a document. If it has parent references and its id is a hash, it also stores the key, which a cascade
// needs to read the row again.
func finish(dst, parents []byte, hashedKey string) []byte {
	if len(parents) > 0 {
		dst = append(append(append(separate(dst), `"`+OwnField+`":{"parents":[`...), parents...), ']')
		if hashedKey != "" {
			dst = jsontext.AppendString(append(dst, `,"key":`...), []byte(hashedKey))
		}
		dst = append(dst, '}')
	}
	return append(dst, '}')
}
