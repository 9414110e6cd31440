package config

import (
	"slices"
	"strings"

	"tailrace/internal/schema"
)

// databasePlaceholder stands for a database's name in the name of an index and in its aliases.
const databasePlaceholder = "{database}"

// IsTemplate reports whether the rule stands for an index for each database that its pattern matches.
func (i *Index) IsTemplate() bool { return strings.Contains(i.Name, databasePlaceholder) }

// NameFor gives the name of a template's index for one database. It may not be a valid one.
func (i *Index) NameFor(database string) string { return fillIn(i.Name, database) }

func fillIn(name, database string) string {
	return strings.ReplaceAll(name, databasePlaceholder, strings.ToLower(database))
}

// For gives a template's rule for one database. Its tables are still patterns, which match only in that database. So its
// documents have the same ids as in an index for all databases, and the tenant waits and goes in the same way.
func (i *Index) For(database string) Index {
	only := schema.OnlyDatabase(database)
	narrow := schema.Tenant{Root: schema.Name{Database: only}, Patterns: []schema.Name{{Database: i.Database}}}
	rule := *i
	rule.Name, rule.Shape, rule.SQL, rule.Aliases = i.NameFor(database), i.narrowed(narrow), narrow.SQL(i.SQL), nil
	for _, alias := range i.Aliases {
		rule.Aliases = append(rule.Aliases, fillIn(alias, database))
	}
	return rule
}

// narrowed gives a copy in which the tenant's database takes the place of its pattern.
func (s Shape) narrowed(to schema.Tenant) Shape {
	pattern := to.Patterns[0].Database
	if s.Database == pattern {
		s.Database = to.Root.Database
	}
	s.Where, s.Fields, s.Embeds = to.SQL(s.Where), slices.Clone(s.Fields), slices.Clone(s.Embeds)
	for i := range s.Fields {
		s.Fields[i].SQL = to.SQL(s.Fields[i].SQL)
	}
	for i := range s.Embeds {
		e := &s.Embeds[i]
		e.Shape, e.Join, e.Aggregate, e.Order = e.narrowed(to), to.SQL(e.Join), to.SQL(e.Aggregate), to.SQL(e.Order)
		e.Through = strings.TrimPrefix(e.Through, pattern+".") // it is then in the root's database
	}
	return s
}

// checkTemplate refuses a {database} that stands for nothing.
func checkTemplate(r *reader, rule *node, index *Index) {
	inAliases := slices.ContainsFunc(index.Aliases, func(alias string) bool { return strings.Contains(alias, databasePlaceholder) })
	switch {
	case index.IsTemplate() && !(schema.Name{Database: index.Database}).SpansDatabases():
		r.failf(rule, "index %q has %s in its name, so its table needs a pattern of databases, as in table: shop_*.products", index.Name, databasePlaceholder)
	case inAliases && !index.IsTemplate():
		r.failf(rule.get("aliases"), "an alias can have %s only if the name of its index has too", databasePlaceholder)
	}
}
