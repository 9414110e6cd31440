package discovery

import (
	"slices"
	"strings"

	"tailrace/internal/config"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// NeededTables gives the tables and patterns that a configuration names, also in its SQL. Some may be views.
func NeededTables(settings *config.Config) (tables []schema.Name) {
	if settings.Discover != nil {
		return wantedTables(settings)
	}
	for _, rule := range settings.Indexes {
		tables = slices.Concat(tables, tablesOf(rule.Shape, rule.Database), sqlplan.NamedTables(rule.SQL, rule.Database))
	}
	return tables
}

func tablesOf(shape config.Shape, rootDatabase string) []schema.Name {
	var tables []schema.Name
	if shape.Table != "" { // otherwise the rule has sql
		tables = []schema.Name{{Database: shape.Database, Table: shape.Table}}
	}
	expressions := []string{shape.Where}
	for _, field := range shape.Fields {
		expressions = append(expressions, field.SQL)
	}
	for _, embed := range shape.Embeds {
		expressions = append(expressions, embed.Join, embed.Aggregate, embed.Order)
		if database, table, qualified := strings.Cut(embed.Through, "."); qualified {
			tables = append(tables, schema.Name{Database: database, Table: table})
		} else if embed.Through != "" {
			tables = append(tables, schema.Name{Database: rootDatabase, Table: embed.Through})
		}
		tables = append(tables, tablesOf(embed.Shape, rootDatabase)...)
	}
	for _, expression := range expressions {
		tables = append(tables, sqlplan.NamedTables("SELECT 1 ORDER BY "+expression, rootDatabase)...) // which takes any of them
	}
	return tables
}

func wantedTables(settings *config.Config) (names []schema.Name) {
	for _, written := range settings.Discover.Tables {
		name := schema.Name{Database: settings.Source.Database, Table: written}
		if database, table, qualified := strings.Cut(written, "."); qualified {
			name = schema.Name{Database: database, Table: table}
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return []schema.Name{{Database: settings.Source.Database, Table: "*"}}
	}
	return names
}

func isWanted(settings *config.Config, table schema.Name) bool {
	return slices.ContainsFunc(wantedTables(settings), func(name schema.Name) bool { return name.Matches(table) })
}
