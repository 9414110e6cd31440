// Package filter picks messages by tag and by an SQL92 condition on their properties, with three-valued logic.
// An Index files many conditions by MessageType, so that one lookup discards most of them.
package filter

import (
	"slices"
	"strings"

	"tailrace/queue/internal/record"
)

// A Filter is a list of tags and a condition. It does not change.
type Filter struct {
	text      string
	tags      []string // nil for any
	tagHashes []uint32
	condition node
}

// Compile parses a list of tags such as "a || b" and a condition. Either may be empty.
func Compile(tags, sql string) (*Filter, error) {
	if len(tags)+len(sql) > MaxBytes {
		return nil, record.Invalid("a filter has %d bytes at most", MaxBytes)
	}
	f := &Filter{condition: yes}
	if tags = strings.TrimSpace(tags); tags != "" && tags != "*" {
		for tag := range strings.SplitSeq(tags, "||") {
			if tag = strings.TrimSpace(tag); tag == "" || tag == "*" {
				return nil, record.Invalid(`tags are "*", or names joined by "||"`)
			}
			f.tags, f.tagHashes = append(f.tags, tag), append(f.tagHashes, record.TagHash(tag))
		}
		slices.Sort(f.tags)
		f.text = "tags " + strings.Join(f.tags, " || ") + "; "
	}
	var err error
	if sql = strings.TrimSpace(sql); sql != "" {
		f.condition, err = parse(sql)
	}
	f.text = strings.TrimSuffix(f.text+sql, "; ")
	return f, err
}

// String is empty for a filter that picks everything.
func (f *Filter) String() string { return f.text }

// MayMatch tests the hash that a consume queue keeps of a tag.
func (f *Filter) MayMatch(tagHash uint32) bool {
	return f.tags == nil || slices.Contains(f.tagHashes, tagHash)
}

func (f *Filter) matchesTag(route *record.Route) bool {
	return f.tags == nil || slices.Contains(f.tags, route.Tag)
}

// Match reports whether the tag is listed and the condition is true, not false or unknown.
func (f *Filter) Match(route *record.Route) bool {
	return f.matchesTag(route) && f.condition.eval(route) == yes
}
