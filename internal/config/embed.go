package config

import (
	"slices"
	"strings"
)

// MaxArrayRows is the most rows in one embedded array. It is also the engines' limit for nested objects.
const MaxArrayRows = 10_000

func readEmbed(r *reader, rule *node, database string) Embed {
	r.section(rule, embedKeys)
	name := func(key string) string { return strings.TrimSpace(r.text(rule.get(key))) }
	embed := Embed{
		Name:    rule.key,
		Shape:   readShape(r, rule, database),
		Through: name("through"),
		Join:    readSQL(r, rule.child("join")),
		Many:    r.boolean(rule.get("many"), false),
		Value:   name("value"),
		Nested:  r.boolean(rule.get("nested"), false),
		Selection: Selection{
			Aggregate: readSQL(r, rule.child("aggregate")),
			Order:     readSQL(r, rule.child("order")),
			Limit:     r.integer(rule.get("limit"), 0, 1, MaxArrayRows),
			Distinct:  r.boolean(rule.get("distinct"), false),
			Key:       name("key"),
			Required:  r.boolean(rule.get("required"), false),
			Ancestors: name("ancestors"),
		},
	}
	embed.Database, embed.Table = readTable(r, rule, database)
	if key, problem := embed.contradiction(); key != "" {
		r.failf(rule.get(key), "%s: %s", rule.path(), problem)
	}
	return embed
}

// contradiction names a key that does not go with the entry's others, and says why.
func (e *Embed) contradiction() (key, problem string) {
	showsInner := slices.ContainsFunc(e.Embeds, func(inner Embed) bool { return !inner.Required })
	switch {
	case e.Aggregate != "" && (e.Many || e.Value != "" || e.Columns != nil || e.Order != "" || e.Limit > 0 || e.Distinct || e.Ancestors != ""):
		return "aggregate", "aggregate gives one value for all matching rows, so it goes with none of many, value, columns, order, limit, distinct " +
			"and ancestors; write DISTINCT or ORDER BY inside the aggregate"
	case e.Aggregate != "" && showsInner:
		return "embed", "aggregate gives one value, so an embed inside it can only choose rows, with required: true"
	case e.Nested && (!e.Many || e.Value != ""):
		return "nested", "nested maps an array of objects, so it needs many: true and no value"
	case e.Nested && e.Key != "":
		return "nested", "with key the entry is an object, which cannot be nested; map its members under mapping"
	case e.Ancestors != "" && !e.Many:
		return "ancestors", "ancestors gives an array, so it needs many: true"
	case e.Limit > 1 && !e.Many:
		return "limit", "without many the entry gives only the first row; add many: true"
	}
	return "", ""
}
