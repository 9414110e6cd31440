// Package discovery works out which tables a configuration needs. Without a configuration file, it makes a rule for
// each table of the database, and notices new tables.
package discovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"tailrace/internal/alter"
	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// A Catalog lists and describes MySQL's tables.
type Catalog interface {
	Server() schema.Server
	List(ctx context.Context, database string) ([]schema.Name, error)
	Describe(ctx context.Context, name schema.Name) ([]*schema.Table, error)
	RequireDatabase(ctx context.Context, name string) error
}

// A candidate is a wanted table.
type candidate struct {
	*schema.Table
	// named is set if the configuration names the table, and does not only match it with a pattern.
	named bool
	// missing is set if there is no such table. It then has only a name.
	missing bool
	// unreadable is set if MySQL refuses to describe the table. It then has only a name too.
	unreadable bool
	// previous is the table's rule in the last run, or nil.
	previous *config.Index
}

// Discover gives each wanted table an index. A table that cannot have one is refused if it was named, and otherwise
// left out. The findings list each table and column that is left out or gets another name. A table that has a rule in
// previous keeps its index and its fields.
func Discover(ctx context.Context, settings *config.Config, db Catalog, previous []config.Index) ([]config.Index, []finding.Finding, error) {
	candidates, err := findCandidates(ctx, settings, db, previous)
	if err != nil {
		return nil, nil, err
	}
	found := &finding.List{Subject: "source"}
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.reportIfUnfit(found, db.Server()) })
	names := assignIndexNames(settings.Discover.Prefix, candidates)
	var rules []config.Index
	for _, c := range candidates {
		name, assigned := names[c.Name]
		if !assigned && c.named {
			return nil, nil, settings.Discover.Origin.Errorf("tables", "",
				"the table %s cannot have an index of its name (another table has the same name in lower case): name one in a configuration file", c.Name)
		} else if !assigned {
			found.Add(finding.Warning, "name an index for it in a configuration file", "%s gets no index, because another table has the same name in lower case", c.Name)
			continue
		}
		if name != plainIndexName(settings.Discover.Prefix, c.Name) {
			found.Pass("%s gets the index %q, because its own name is taken or not allowed", c.Name, name)
		}
		rule := ruleFor(settings, c.Name)
		rule.Name = name
		rule.Exclude = c.excludeSecrets(found)
		rule.Rename = c.renameAwkwardColumns(rule.Exclude, found)
		rule.Optional = namedColumns(rule)
		rules = append(rules, rule)
	}
	return rules, found.Findings, nil
}

// findCandidates describes each wanted table, once.
func findCandidates(ctx context.Context, settings *config.Config, db Catalog, previous []config.Index) (candidates []candidate, err error) {
	known := map[schema.Name]*config.Index{}
	for _, rule := range previous {
		if isDiscovered(settings, rule) {
			known[tableOf(rule)] = &rule
		}
	}
	position := map[schema.Name]int{}
	for _, name := range NeededTables(settings) {
		described, err := describe(ctx, db, name)
		if err != nil {
			return nil, err
		}
		for _, c := range described {
			if _, seen := position[c.Name]; !seen {
				position[c.Name], c.previous = len(candidates), known[c.Name]
				candidates = append(candidates, c)
			}
			if !name.IsPattern() {
				candidates[position[c.Name]].named = true
			}
		}
	}
	return candidates, nil
}

// describe gives a candidate for a table, or for each table of a pattern.
func describe(ctx context.Context, db Catalog, name schema.Name) (candidates []candidate, err error) {
	tables, err := db.Describe(ctx, name)
	unreadable := errors.Is(err, schema.ErrUnreadable)
	switch {
	case unreadable && name.IsPattern():
		return describeOneByOne(ctx, db, name)
	case err != nil && !unreadable:
		return nil, err
	case len(tables) == 0 && !name.IsPattern(): // if it is named, it still gets a rule, so that the index manager explains what is wrong
		return []candidate{{Table: &schema.Table{Name: name}, missing: true, unreadable: unreadable}}, nil
	}
	for _, table := range tables {
		candidates = append(candidates, candidate{Table: table})
	}
	return candidates, nil
}

// describeOneByOne is for a pattern that matches a table which MySQL refuses to describe.
func describeOneByOne(ctx context.Context, db Catalog, pattern schema.Name) (candidates []candidate, err error) {
	names, err := db.List(ctx, pattern.Database)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch {
		case !pattern.Matches(name):
		case name.IsPattern(): // it gets no index in any case
			candidates = append(candidates, candidate{Table: &schema.Table{Name: name}})
		default:
			one, err := describe(ctx, db, name)
			if err != nil {
				return nil, err
			}
			candidates = append(candidates, one...)
		}
	}
	return candidates, nil
}

// reportIfUnfit reports whether the table has to be left out, and then adds the reason to found.
func (c candidate) reportIfUnfit(found *finding.List, server schema.Server) bool {
	secret := slices.IndexFunc(c.Key(), c.holdsSecret)
	switch {
	case c.named:
		return false
	case c.unreadable:
		found.Add(finding.Warning, "GRANT SELECT ON "+c.Name.SQL()+" TO the user", "%s gets no new index, because the user may read only some of its columns", c.Name)
	case len(c.Key()) == 0:
		found.Add(finding.Warning, alter.AddKey(c.Name, server),
			"%s has no primary key and no unique key without nulls, so it gets no index", c.Name)
	case c.Name.IsPattern():
		found.Add(finding.Warning, "rename the table", "%s gets no index, because a rule would read the * in its name as a pattern", c.Name)
	case secret >= 0 && c.previous == nil:
		found.Add(finding.Warning, "if it is no secret, name the table in --tables",
			"%s gets no new index, because its key %q looks like a secret, and would be the documents' id", c.Name, c.Key()[secret])
	default:
		return false
	}
	return true
}

func tableOf(rule config.Index) schema.Name {
	return schema.Name{Database: rule.Database, Table: rule.Table}
}

// ruleFor gives the rule of a table that has nothing awkward about it.
func ruleFor(settings *config.Config, table schema.Name) config.Index {
	return config.Index{
		Name:  plainIndexName(settings.Discover.Prefix, table),
		Shape: config.Shape{Database: table.Database, Table: table.Table, HideSecrets: true, Origin: settings.Discover.Origin},
	}
}

// isDiscovered reports whether Discover could have made a stored rule under these settings.
func isDiscovered(settings *config.Config, rule config.Index) bool {
	table, prefix := tableOf(rule), settings.Discover.Prefix
	return rule.HideSecrets && isWanted(settings, table) && slices.Equal(rule.Optional, namedColumns(rule)) &&
		(rule.Name == safeIndexName(prefix, table) || rule.Name == uniqueIndexName(prefix, table))
}

// RulesAtStart returns the configured rules, or waits for MySQL and discovers one for each table. storedRules loads
// the rules of the last run.
func RulesAtStart(ctx context.Context, settings *config.Config, db Catalog, storedRules func() ([]config.Index, error), logger *zap.Logger) ([]config.Index, error) {
	if settings.Discover == nil {
		return settings.Indexes, nil
	}
	previous, err := storedRules()
	if err != nil {
		return nil, err
	}
	var rules []config.Index
	var found []finding.Finding
	err = pace.RetryUnlessFinal(ctx, func() (err error) {
		rules, found, err = Discover(ctx, settings, db, previous)
		return err
	}, isConfigError, func(err error) { logger.Warn("waiting for MySQL", zap.Error(err)) })
	if err != nil {
		return nil, err
	}
	for _, each := range found {
		if each.Level == finding.OK {
			logger.Info(each.Text)
		} else {
			logger.Warn(each.Text, zap.String("fix", each.Fix))
		}
	}
	// The index of a table that has been dropped since the last run still has to be emptied.
	for _, last := range previous {
		if isDiscovered(settings, last) && !slices.ContainsFunc(rules, func(rule config.Index) bool { return rule.Name == last.Name }) {
			rule := ruleFor(settings, tableOf(last))
			rule.Name, rule.Exclude, rule.Rename, rule.Optional = last.Name, last.Exclude, last.Rename, last.Optional
			rules = append(rules, rule)
		}
	}
	if database := settings.Source.Database; len(rules) == 0 {
		logger.Warn("there is no table to index yet; each will get its index when it appears", zap.String("database", database), zap.Error(db.RequireDatabase(ctx, database)))
	}
	return rules, nil
}

func isConfigError(err error) bool {
	_, is := errors.AsType[*config.Error](err)
	return is
}

func quoteAll(columns []string) string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = fmt.Sprintf("%q", column)
	}
	return strings.Join(quoted, ", ")
}
