package config

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// RoutingMapping is the entry of a rule's mapping that is about the routing value, and not about a field.
const RoutingMapping = "_routing"

// readRouting gives the field whose value chooses each document's shard, or "".
func readRouting(r *reader, rule *node) string {
	if n := rule.child("routing"); n != nil {
		return r.requiredValue(rule, n, "routing", "tenant")
	}
	if n := rule.get("mapping").get(RoutingMapping); n != nil {
		r.failf(n, "%s needs routing beside mapping, such as routing: tenant; without it, documents have no routing value", n.path())
	}
	return ""
}

// readAliases gives a rule's further search names. rules are the entries of all indexes, whose names it may not use.
func readAliases(r *reader, rule *node, prefix string, rules []*node) (aliases []string) {
	n := rule.get("aliases")
	if n == nil || n.kind == yaml.SequenceNode && len(n.children) == 0 {
		return nil
	}
	for _, word := range r.words(n) {
		alias := prefix + word.text
		if err := CheckIndexName(alias); err != nil {
			r.failf(word, "alias %q: %w", alias, err)
		} else if slices.ContainsFunc(rules, func(other *node) bool { return r.expand(other, other.key, nil) == word.text }) {
			r.failf(word, "the alias %q is also the name of an index in this file, and that name stands for one index only; choose another alias", alias)
		}
		aliases = append(aliases, alias)
	}
	return aliases
}
