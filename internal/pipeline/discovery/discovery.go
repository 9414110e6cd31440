// Package discovery works out which tables a configuration needs. Without a configuration file, it makes a rule for
// each table of the database, and notices new tables.
package discovery

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.uber.org/zap"

	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// A Catalog lists and describes MySQL's tables.
type Catalog interface {
	List(ctx context.Context, database string) ([]schema.Name, error)
	Describe(ctx context.Context, name schema.Name) ([]*schema.Table, error)
}

// Discover gives each wanted table an index of its name. A table that cannot have one is refused if it was named, and
// otherwise left out with a warning.
func Discover(ctx context.Context, settings *config.Config, db Catalog, logger *zap.Logger) (rules []config.Index, err error) {
	for _, name := range NeededTables(settings) {
		tables, err := db.Describe(ctx, name)
		if err != nil {
			return nil, err
		}
		if len(tables) == 0 && !name.IsPattern() {
			rules = append(rules, ruleFor(settings, name)) // the index manager explains what is wrong with it
		}
		for _, table := range tables {
			rule := ruleFor(settings, table.Name)
			unusable := config.CheckIndexName(rule.Name)
			if at := slices.IndexFunc(rules, func(other config.Index) bool { return other.Name == rule.Name }); at >= 0 {
				if rules[at].Database == rule.Database && rules[at].Table == rule.Table {
					continue
				}
				unusable = errors.New("another table has the same name in lower case")
			}
			if unusable == nil && name.IsPattern() && len(table.Key()) == 0 {
				unusable = errors.New("it has no primary key and no unique key without nulls: add one with ALTER TABLE ... ADD PRIMARY KEY")
			}
			if unusable != nil && !name.IsPattern() {
				return nil, settings.Discover.Origin.Errorf("tables", "", "the table %s cannot have an index of its name (%v): name one in a configuration file", table.Name, unusable)
			} else if unusable != nil {
				logger.Warn("leaving out a table", zap.Stringer("table", table.Name), zap.Error(unusable))
				continue
			}
			if secrets := slices.DeleteFunc(table.ColumnNames(), func(column string) bool { return !config.LooksSecret(column) }); len(secrets) > 0 {
				logger.Info("leaving out columns that look like secrets; a configuration file can include them",
					zap.Stringer("table", table.Name), zap.Strings("columns", secrets))
			}
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

func hasRule(rules []config.Index, name string) bool {
	return slices.ContainsFunc(rules, func(rule config.Index) bool { return rule.Name == name })
}

func ruleFor(settings *config.Config, table schema.Name) config.Index {
	return config.Index{
		Name:  settings.Discover.Prefix + strings.ToLower(table.Table),
		Shape: config.Shape{Database: table.Database, Table: table.Table, HideSecrets: true, Origin: settings.Discover.Origin},
	}
}

// RulesAtStart returns the configured rules, or waits for MySQL and discovers one for each table. storedRules loads
// the rules of the last run.
func RulesAtStart(ctx context.Context, settings *config.Config, db Catalog, storedRules func() ([]config.Index, error), logger *zap.Logger) ([]config.Index, error) {
	if settings.Discover == nil {
		return settings.Indexes, nil
	}
	var rules []config.Index
	err := pace.RetryUnlessFinal(ctx, func() (err error) {
		rules, err = Discover(ctx, settings, db, logger)
		return err
	}, isConfigError, func(err error) { logger.Warn("waiting for MySQL", zap.Error(err)) })
	if err != nil {
		return nil, err
	}
	// The index of a table that has been dropped since the last run still has to be emptied.
	previous, err := storedRules()
	for _, rule := range previous {
		table := schema.Name{Database: rule.Database, Table: rule.Table}
		if rule.Name == ruleFor(settings, table).Name && isWanted(settings, table) && rule.HideSecrets && !hasRule(rules, rule.Name) {
			rules = append(rules, ruleFor(settings, table))
		}
	}
	if len(rules) == 0 {
		logger.Warn("there is no table to index yet; each will get its index when it appears", zap.String("database", settings.Source.Database))
	}
	return rules, err
}

func isConfigError(err error) bool {
	_, is := errors.AsType[*config.Error](err)
	return is
}
