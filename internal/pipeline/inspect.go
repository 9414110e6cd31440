package pipeline

import (
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// Check tests a configuration against its servers, and changes nothing. It tells each finding as it is made.
func Check(ctx context.Context, settings *config.Config, tell func([]finding.Finding)) error {
	search, err := indexer.Connect(ctx, settings.Target)
	if err != nil {
		return err
	}
	defer search.Close()
	database := binlog.Connect(settings.Source)
	defer database.Close()

	rules := settings.Indexes
	var db schema.Database
	found, usable := database.Check(ctx, neededTables(settings))
	if tell(found); usable {
		db = database
	}
	if usable && settings.Discover != nil {
		rules, found = checkDiscovery(ctx, settings, database)
		tell(found)
	}
	if found = checkKafka(ctx, settings.Queue); found != nil {
		tell(found)
	}
	found, usable = search.CheckTarget(ctx, namesOf(rules))
	if tell(found); !usable {
		search = nil
	}
	for _, rule := range rules {
		if found = indexer.CheckIndex(ctx, rule, db, search); ctx.Err() == nil {
			tell(found)
		}
	}
	return ctx.Err()
}

func namesOf(rules []config.Index) (names []string) {
	for _, rule := range rules {
		names = append(names, rule.Name)
	}
	return names
}

// neededTables gives the tables and patterns that a configuration names.
func neededTables(settings *config.Config) (tables []schema.Name) {
	if settings.Discover != nil {
		return wantedTables(settings)
	}
	for _, rule := range settings.Indexes {
		tables = append(tables, tablesOf(rule.Shape, rule.Database)...)
	}
	return tables
}

func tablesOf(shape config.Shape, rootDatabase string) []schema.Name {
	tables := []schema.Name{{Database: shape.Database, Table: shape.Table}}
	for _, embed := range shape.Embeds {
		if database, table, qualified := strings.Cut(embed.Through, "."); qualified {
			tables = append(tables, schema.Name{Database: database, Table: table})
		} else if embed.Through != "" {
			tables = append(tables, schema.Name{Database: rootDatabase, Table: embed.Through})
		}
		tables = append(tables, tablesOf(embed.Shape, rootDatabase)...)
	}
	return tables
}

// checkDiscovery gives the rules of the form without a file, and names the tables that it leaves out.
func checkDiscovery(ctx context.Context, settings *config.Config, db *binlog.Database) ([]config.Index, []finding.Finding) {
	found := finding.List{Subject: "source"}
	rules, err := Discover(ctx, settings, db, zap.NewNop())
	if err != nil {
		found.AddMessage(finding.Problem, err.Error(), "")
		return nil, found.Findings
	}
	for _, name := range wantedTables(settings) {
		tables, _ := db.Describe(ctx, name) // Discover has just read them
		for _, table := range tables {
			if len(table.Key()) == 0 && name.IsPattern() {
				found.Add(finding.Warning, "ALTER TABLE "+table.Name.SQL()+" ADD COLUMN row_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY INVISIBLE;",
					"%s has no primary key and no unique key without nulls, so it gets no index", table.Name)
			}
		}
	}
	return rules, found.Findings
}

// Preview builds one document from MySQL. It needs the search engine only for the mapping of an adopted index.
func Preview(ctx context.Context, settings *config.Config, index, id string) (document []byte, err error) {
	db := binlog.Connect(settings.Source)
	defer db.Close()
	rules := settings.Indexes
	if settings.Discover != nil {
		if rules, err = Discover(ctx, settings, db, zap.NewNop()); err != nil {
			return nil, err
		}
	}
	names := namesOf(rules)
	at := slices.Index(names, index)
	if at < 0 {
		return nil, config.Origin{File: settings.File}.Errorf("", "", "%w: %q%s", indexer.ErrUnknownIndex, index, config.Nearest(index, names))
	}
	var search *indexer.Engine
	if rules[at].Adopt {
		if search, err = indexer.Connect(ctx, settings.Target); err != nil {
			return nil, err
		}
		defer search.Close()
	}
	return indexer.Preview(ctx, rules[at], id, db, search)
}
