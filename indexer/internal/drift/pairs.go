package drift

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"tailrace/internal/change"
)

// This file lays two documents side by side for a person to read. Storage.Fields has decided where they differ.

const (
	maxPairs     = 1000
	maxTextBytes = 1000
	// leadBytes is how much of a long value is kept before its first difference.
	leadBytes = 200
)

// A Pairing is two forms of one document. Either may be nil.
type Pairing struct {
	Wanted, Stored []byte
	// Unordered is as for Storage.Fields, and Differences is its result. The empty path stands for the whole document.
	Unordered   []string
	Differences []change.Field
	// Internal names a top-level field that is listed only where it differs from a stored one.
	Internal string
}

// Pairs lists the values of both documents by path. If they are too many, it prefers those that differ. It also counts
// all that differ, and those that it leaves out.
func (p Pairing) Pairs() (fields []change.ComparedField, differing, omitted int) {
	wanted, stored := p.decode(p.Wanted), p.decode(p.Stored)
	l := pairList{faulty: map[string]bool{}, fields: []change.ComparedField{}}
	internalDiffers := false
	for _, field := range p.Differences {
		l.faulty[field.Path] = true
		internalDiffers = internalDiffers || strings.HasPrefix(field.Path+".", p.Internal+".")
	}
	if !internalDiffers {
		delete(wanted, p.Internal)
		delete(stored, p.Internal)
	}
	l.addMembers(place{faulty: l.faulty[""]}, wanted, stored)

	room := maxPairs - min(l.differing, maxPairs)
	fields = slices.DeleteFunc(l.fields, func(field change.ComparedField) bool {
		if !field.Differs {
			room--
		}
		return !field.Differs && room < 0
	})
	return fields, l.differing, l.differing + l.others - len(fields)
}

func (p Pairing) decode(document []byte) map[string]any {
	members, _ := Decode(document).(map[string]any)
	if paths := matchPaths(p.Unordered); paths != nil {
		sortArrays("", members, paths)
	}
	return members
}

// A place is where a value lies in a document.
type place struct {
	// path is that of a change.Field. shown also has the positions in arrays.
	path, shown string
	// faulty is set at a difference, and everywhere inside one.
	faulty bool
}

type pairList struct {
	faulty            map[string]bool // by path
	fields            []change.ComparedField
	differing, others int
}

func (l *pairList) add(at place, wanted, stored any) {
	if a, b, ok := bothAre[map[string]any](wanted, stored); ok && len(a)+len(b) > 0 {
		at.path, at.shown = at.path+".", at.shown+"."
		l.addMembers(at, a, b)
		return
	}
	if a, b, ok := bothAre[[]any](wanted, stored); ok && len(a)+len(b) > 0 {
		l.addElements(at, a, b)
		return
	}
	equal := Same(wanted, stored)
	field, count := change.ComparedField{Differs: !equal && at.faulty, Ignored: !equal && !at.faulty}, &l.others
	if field.Differs {
		count = &l.differing
	}
	if *count++; *count > maxPairs {
		return
	}
	a, b := textOf(wanted), textOf(stored)
	field.Cut = max(len(a), len(b)) > maxTextBytes
	from := 0
	if field.Cut && !equal {
		from = max(0, commonPrefix(a, b)-leadBytes)
	}
	field.Path = excerpt(at.shown, 0)
	if a != "" {
		field.MySQL = new(excerpt(a, from))
	}
	if b != "" {
		field.Index = new(excerpt(b, from))
	}
	l.fields = append(l.fields, field)
}

// bothAre reports whether each value is a T or is lacking.
func bothAre[T any](wanted, stored any) (a, b T, ok bool) {
	a, isA := wanted.(T)
	b, isB := stored.(T)
	return a, b, (isA || wanted == nothing{}) && (isB || stored == nothing{})
}

func (l *pairList) addMembers(at place, wanted, stored map[string]any) {
	member := func(members map[string]any, name string) any {
		if value, has := members[name]; has {
			return value
		}
		return nothing{}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(wanted)), maps.Keys(stored))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		path := at.path + name
		l.add(place{path, at.shown + name, at.faulty || l.faulty[path]}, member(wanted, name), member(stored, name))
	}
}

// addElements pairs the equal ends of two arrays, so that one lost element does not make all later ones differ.
// The positions are those of the longer array.
func (l *pairList) addElements(at place, wanted, stored []any) {
	length, tail := max(len(wanted), len(stored)), 0
	for tail < min(len(wanted), len(stored)) && Same(wanted[len(wanted)-1-tail], stored[len(stored)-1-tail]) {
		tail++
	}
	element := func(items []any, i int) any {
		switch {
		case i >= length-tail:
			return items[i-length+len(items)]
		case i < len(items)-tail:
			return items[i]
		}
		return nothing{}
	}
	for i := range length {
		l.add(place{at.path, at.shown + "[" + strconv.Itoa(i) + "]", at.faulty}, element(wanted, i), element(stored, i))
	}
}

// textOf gives a decoded value as JSON, and "" for one that is lacking.
func textOf(value any) string {
	if value == (nothing{}) {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it has just been decoded
	return strings.TrimSuffix(text.String(), "\n")
}

func commonPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

// excerpt gives about maxTextBytes of a text, in whole characters, with an ellipsis at each end that is cut.
func excerpt(text string, from int) string {
	boundary := func(at int) int {
		for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
			at--
		}
		return min(at, len(text))
	}
	start, end := boundary(from), boundary(from+maxTextBytes)
	part := strings.Clone(text[start:end]) // or it would keep the whole text in memory
	if start > 0 {
		part = "…" + part
	}
	if end < len(text) {
		part += "…"
	}
	return part
}
