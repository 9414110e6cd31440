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
		tables = append(tables, rule.NamedTables(sqlplan.NamedTables)...)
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
