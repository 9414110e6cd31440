package config

import (
	"encoding/json"
	"math/big"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// json writes a value with sorted keys, so that reordering the file does not count as a changed rule.
func (r *reader) json(n *node) json.RawMessage {
	encoded, err := json.Marshal(r.jsonValue(n))
	if err != nil {
		r.failf(n, "%s cannot be written as JSON: %w", n.path(), err)
	}
	return encoded
}

func (r *reader) jsonValue(n *node) any {
	switch {
	case n.kind == yaml.MappingNode:
		object := map[string]any{}
		for _, child := range r.entries(n) {
			object[child.key] = r.jsonValue(child)
		}
		return object
	case n.kind == yaml.SequenceNode:
		array := []any{}
		for _, child := range n.children {
			array = append(array, r.jsonValue(child))
		}
		return array
	case n.null():
		return nil
	}
	text := r.text(n)
	if n.quoted {
		return text
	}
	if lower := strings.ToLower(text); lower == "true" || lower == "false" {
		return lower == "true"
	}
	if number, ok := exactNumber(text); ok {
		return number
	}
	return text
}

// Digits after a leading zero are no number here: 007 stays text.
var (
	decimalNumber = regexp.MustCompile(`^(?:\+|(-))?(0|[1-9](?:_?\d)*)?(?:\.(\d*))?([eE][-+]?\d+)?$`)
	basedNumber   = regexp.MustCompile(`^[-+]?0[xob]`)
)

// exactNumber respells a YAML number for JSON without passing it through a float.
func exactNumber(text string) (json.Number, bool) {
	if basedNumber.MatchString(text) {
		value, ok := new(big.Int).SetString(text, 0)
		return json.Number(value.String()), ok
	}
	match := decimalNumber.FindStringSubmatch(text)
	if match == nil || match[2]+match[3] == "" {
		return "", false
	}
	sign, whole, fraction, exponent := match[1], strings.ReplaceAll(match[2], "_", ""), match[3], match[4]
	if whole == "" {
		whole = "0"
	}
	if fraction != "" {
		fraction = "." + fraction
	}
	return json.Number(sign + whole + fraction + exponent), true
}
