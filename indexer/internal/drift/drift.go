// Package drift tells where a stored document differs from the one that its rule makes. It does no I/O.
package drift

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tailrace/internal/change"
)

// matchPaths matches the paths that these patterns name, and all that lie inside them. Without patterns it gives nil.
func matchPaths(patterns []string) *regexp.Regexp {
	var choices []string
	for _, pattern := range patterns {
		choices = append(choices, strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*"))
	}
	if len(choices) == 0 {
		return nil
	}
	return regexp.MustCompile(`^(?:` + strings.Join(choices, "|") + `)(?:\.|$)`)
}

// Fields lists the differences between the wanted document and the stored one, by path. In the unordered fields, and
// all inside them, the order of an array does not count. A * in such a path stands for any text.
func (s Storage) Fields(wanted, stored []byte, unordered ...string) []change.Field {
	if s.disabled || bytes.Equal(wanted, stored) {
		return nil
	}
	c := comparison{Storage: s, absent: map[string]bool{}}
	a, b := Decode(wanted), Decode(stored)
	if paths := matchPaths(unordered); paths != nil {
		sortArrays("", a, paths)
		sortArrays("", b, paths)
	}
	c.compare("", a, b)
	var fields []change.Field
	for _, path := range slices.Sorted(maps.Keys(c.absent)) {
		fields = append(fields, change.Field{Path: path, Absent: c.absent[path]})
	}
	return fields
}

type comparison struct {
	Storage
	absent map[string]bool // has an entry for each path that differs
	// lacksVector is set once the stored document has lacked a vector that the engine may give only on request.
	lacksVector bool
}

// nothing stands for a member that a document lacks.
type nothing struct{}

func (c *comparison) compare(path string, wanted, stored any) {
	_, lacking := stored.(nothing)
	if !c.strict && c.isGenerated(path) {
		return
	}
	if field, isVector := c.vectors[path]; isVector && !c.hidden(path) {
		c.lacksVector = c.lacksVector || lacking && field.onRequest
		if !field.same(wanted, stored) {
			c.absent[path] = lacking
		}
		return
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		if members, isObject := stored.(map[string]any); isObject || lacking && c.mayVanish(path) {
			c.compareMembers(path, wanted, members)
			return
		}
	case []any:
		items, isArray := stored.([]any)
		if isArray && len(items) == len(wanted) {
			for i := range wanted {
				c.compare(path, wanted[i], items[i])
			}
			return
		}
		// A filter on _source drops the elements that it leaves empty, and then the array.
		if c.mayVanish(path) && (isArray || lacking) {
			c.compareFiltered(path, wanted, items)
			return
		}
	}
	if !c.hidden(path) && !c.same(wanted, stored) {
		c.absent[path] = lacking
	}
}

func (c *comparison) compareMembers(path string, wanted, stored map[string]any) {
	// Any top-level field may be an ingest pipeline's, since only DDL takes one away, and DDL has the index copied.
	// A member of a field may instead be a key that a JSON column or a keyed embed has lost.
	mayHaveMore := path == "" && c.Ingested && !c.strict
	if path != "" {
		path += "."
	}
	for name, value := range wanted {
		if other, has := stored[name]; has {
			c.compare(path+name, value, other)
		} else {
			c.compare(path+name, value, nothing{})
		}
	}
	for name := range stored {
		if _, has := wanted[name]; !has && !mayHaveMore && !c.isAdded(path+name, stored[name]) {
			c.absent[path+name] = false
		}
	}
}

// compareFiltered compares arrays of different lengths, without the wanted elements that the filter leaves nothing of.
func (c *comparison) compareFiltered(path string, wanted, stored []any) {
	shown := slices.DeleteFunc(slices.Clone(wanted), func(item any) bool {
		trial := comparison{Storage: c.Storage, absent: map[string]bool{}}
		trial.compare(path, item, nothing{})
		c.lacksVector = c.lacksVector || trial.lacksVector
		return len(trial.absent) == 0
	})
	if len(shown) == len(stored) {
		c.compare(path, shown, stored)
	} else {
		c.absent[path] = stored == nil
	}
}

// same allows for an engine that has parsed the document, and so has rounded each decimal to a double.
func (c *comparison) same(wanted, stored any) bool {
	if Same(wanted, stored) {
		return true
	}
	a, isNumber := wanted.(json.Number)
	b, alsoNumber := stored.(json.Number)
	if !isNumber || !alsoNumber || !c.reparses() || !strings.ContainsAny(string(a), ".eE") {
		return false
	}
	x, errA := a.Float64()
	y, errB := b.Float64()
	// With more digits than a double has, the stored number was not rounded, and is an older value.
	rounded := !c.strict || Same(b, json.Number(strconv.FormatFloat(y, 'g', -1, 64)))
	return errA == nil && errB == nil && x == y && rounded
}

// Decode reads JSON with every digit of its numbers. What is not JSON is given as text.
func Decode(encoded []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return string(encoded)
	}
	return value
}

// Same compares decoded values, with every digit of their numbers, however they are spelled.
func Same(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Same)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Same)
	case json.Number:
		const precision = 512 // bits: more than any DECIMAL has
		b, ok := b.(json.Number)
		x, _, errA := big.ParseFloat(string(a), 10, precision, big.ToNearestEven)
		y, _, errB := big.ParseFloat(string(b), 10, precision, big.ToNearestEven)
		return ok && (a == b || errA == nil && errB == nil && x.Cmp(y) == 0)
	}
	return a == b
}
