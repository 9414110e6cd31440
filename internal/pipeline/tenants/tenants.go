// Package tenants gives each database an index of its own, where a rule has {database} in its name. It calls such a rule
// a template. The stages see only the rules that are made from it.
package tenants

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/indexer"
	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// fewDatabases is the most whose tables are listed one by one. For more, one query of all that match is cheaper.
const fewDatabases = 20

// A Database is MySQL.
type Database interface {
	schema.Database
	// Databases lists those that a pattern matches.
	Databases(ctx context.Context, pattern string) ([]string, error)
}

// A Tenant is one database that a template matches, or has matched.
type Tenant struct {
	Template, Database string
	Rule               config.Index
	// Problem is why it gets no index, or nil. Misfit is set if that is MySQL's refusal of the rule.
	Problem error
	Misfit  bool
	// Gone is set if it has an index and no root table any more. It keeps its last rule, which still has to empty the index.
	Gone bool
}

// A Set has the tenants of all templates of a configuration.
type Set struct {
	Tenants  []Tenant
	settings *config.Config
}

// HasTemplates reports whether a configuration has any.
func HasTemplates(settings *config.Config) bool {
	return slices.ContainsFunc(settings.Indexes, func(rule config.Index) bool { return rule.IsTemplate() })
}

// Find lists the tenants. previous are the rules that have an index, which each of them keeps whatever its tables are like.
func Find(ctx context.Context, settings *config.Config, db Database, previous []config.Index) (*Set, error) {
	return find(ctx, settings, db, previous, func(string) bool { return true })
}

// Named gives the rule that would have an index of this name, whether or not it fits its tables.
func Named(ctx context.Context, settings *config.Config, db Database, name string) (rule config.Index, names []string, err error) {
	for _, template := range templatesOf(settings) {
		databases, err := db.Databases(ctx, template.Database)
		if err != nil {
			return rule, nil, err
		}
		for _, database := range inOrderOfChoice(databases) {
			if names = append(names, template.NameFor(database)); template.NameFor(database) == name {
				return template.For(database), nil, nil
			}
		}
	}
	return rule, names, nil
}

func templatesOf(settings *config.Config) []config.Index {
	return slices.DeleteFunc(slices.Clone(settings.Indexes), func(rule config.Index) bool { return !rule.IsTemplate() })
}

// inOrderOfChoice puts the databases first whose names are in lower case, so that those get a name which two would have.
func inOrderOfChoice(databases []string) []string {
	hasCapitals := func(database string) int { return strings.Compare(strings.ToLower(database), database) }
	slices.SortFunc(databases, func(a, b string) int {
		return cmp.Or(cmp.Compare(hasCapitals(a), hasCapitals(b)), strings.Compare(a, b))
	})
	return slices.Compact(databases)
}

// A finder makes one Set.
type finder struct {
	db Database
	// last has the previous rule of each template's tenants, by their databases.
	last map[string]map[string]config.Index
	// holders says what each name is taken for.
	holders map[string]string
}

// find leaves out a tenant with an index unless wanted holds for its name.
func find(ctx context.Context, settings *config.Config, db Database, previous []config.Index, wanted func(name string) bool) (*Set, error) {
	f := finder{db: db, last: map[string]map[string]config.Index{}, holders: map[string]string{}}
	for _, rule := range settings.Indexes {
		f.holders[rule.Name] = "another index in the file"
		for _, alias := range rule.Aliases {
			f.holders[alias] = "an alias in the file"
		}
	}
	templates, set := templatesOf(settings), &Set{settings: settings}
	for _, template := range templates {
		f.recall(&template, previous)
	}
	for _, template := range templates {
		databases, err := db.Databases(ctx, template.Database)
		if err != nil {
			return nil, err
		}
		for database := range f.last[template.Name] {
			databases = append(databases, database)
		}
		databases = slices.DeleteFunc(databases, func(database string) bool {
			last, known := f.last[template.Name][database]
			return known && !wanted(last.Name)
		})
		found, err := f.examine(ctx, &template, inOrderOfChoice(databases))
		if err != nil {
			return nil, err
		}
		set.Tenants = append(set.Tenants, found...)
	}
	return set, nil
}

// recall lets the tenants that have an index keep its name.
func (f finder) recall(template *config.Index, previous []config.Index) {
	f.last[template.Name] = map[string]config.Index{}
	for _, rule := range previous {
		database, isTenant := schema.OneDatabase(rule.Database)
		if isTenant && matches(template, database) && template.NameFor(database) == rule.Name && f.holders[rule.Name] == "" {
			f.last[template.Name][database], f.holders[rule.Name] = rule, holder(database)
		}
	}
}

// matches allows for a server that has put its names in lower case.
func matches(template *config.Index, database string) bool {
	return schema.Name{Database: template.Database}.MatchesDatabase(database) ||
		schema.Name{Database: strings.ToLower(template.Database)}.MatchesDatabase(database)
}

func holder(database string) string { return fmt.Sprintf("the index of the database %q", database) }

func (f finder) examine(ctx context.Context, template *config.Index, databases []string) (tenants []Tenant, err error) {
	hasRoot, err := f.withRoot(ctx, template, databases)
	if err != nil {
		return nil, err
	}
	for _, database := range databases {
		t := Tenant{Template: template.Name, Database: database, Rule: template.For(database)}
		last, known := f.last[template.Name][database]
		switch {
		case known && !hasRoot[database]:
			last.Aliases, last.Origin = t.Rule.Aliases, t.Rule.Origin
			t.Rule, t.Gone = last, true
		case known:
		case !hasRoot[database]:
			t.Problem = fmt.Errorf("it has no table %s that the user may read", template.Table)
		default:
			if err := f.admit(ctx, &t); err != nil {
				return nil, err
			}
		}
		tenants = append(tenants, t)
	}
	return tenants, nil
}

// withRoot tells which of the databases have a root table.
func (f finder) withRoot(ctx context.Context, template *config.Index, databases []string) (map[string]bool, error) {
	if len(databases) > fewDatabases {
		databases = []string{template.Database}
	}
	found := map[string]bool{}
	for _, database := range databases {
		if database != template.Database {
			database = schema.OnlyDatabase(database)
		}
		roots, err := f.db.Expand(ctx, schema.Name{Database: database, Table: template.Table})
		if err != nil {
			return nil, err
		}
		for _, root := range roots {
			found[root.Database] = true
		}
	}
	return found, nil
}

// admit gives a new tenant its name, or a Problem. It fails only if MySQL does not answer.
func (f finder) admit(ctx context.Context, t *Tenant) error {
	for _, name := range append([]string{t.Rule.Name}, t.Rule.Aliases...) {
		if err := config.CheckIndexName(name); err != nil {
			t.Problem = fmt.Errorf("%q cannot be used, because %w", name, err)
			return nil
		}
	}
	if taken := f.holders[t.Rule.Name]; taken != "" {
		t.Problem = fmt.Errorf("the name %q is that of %s", t.Rule.Name, taken)
		return nil
	}
	_, err := indexer.DescribeRule(schema.WithLockPatience(ctx, schema.BriefLockPatience), t.Rule, f.db)
	_, refused := errors.AsType[*config.Error](err)
	switch {
	case err == nil:
		f.holders[t.Rule.Name] = holder(t.Database)
	case refused || errors.Is(err, schema.ErrUnreadable) || errors.Is(err, schema.ErrLocked):
		t.Problem, t.Misfit = err, refused
	default:
		return err
	}
	return nil
}

// Rules gives the rules with each template replaced by those of its tenants that get an index.
func (s *Set) Rules(rules []config.Index) []config.Index {
	rules = slices.DeleteFunc(slices.Clone(rules), func(rule config.Index) bool { return rule.IsTemplate() })
	for _, t := range s.Tenants {
		if t.Problem == nil {
			rules = append(rules, t.Rule)
		}
	}
	return rules
}

// Samples is Rules with only the first tenant of each template, for work that would be the same for all.
func (s *Set) Samples(rules []config.Index) []config.Index {
	seen, others := map[string]bool{}, map[string]bool{}
	for _, t := range s.Tenants {
		if t.Problem == nil {
			others[t.Rule.Name] = t.Gone || seen[t.Template]
			seen[t.Template] = seen[t.Template] || !t.Gone
		}
	}
	return slices.DeleteFunc(slices.Clone(rules), func(rule config.Index) bool { return others[rule.Name] })
}

// Forget takes out the tenants that are gone, if their indexes have been emptied.
func (s *Set) Forget(isEmptied func(index string) bool) {
	s.Tenants = slices.DeleteFunc(s.Tenants, func(t Tenant) bool { return t.Gone && isEmptied(t.Rule.Name) })
}

// Refusal says why a template cannot be used, if its SQL cannot be parsed, or it has tenants and fits none of them. One
// that fits some may be in the middle of a migration. refusalOf judges the rule of a tenant that gets an index.
func (s *Set) Refusal(template config.Index, refusalOf func(index string) error) (first error) {
	if problems := indexer.CheckSyntax(template); len(problems) > 0 {
		return problems[0]
	}
	for _, t := range s.Tenants {
		switch {
		case t.Template != template.Name || t.Gone:
		case t.Misfit:
			first = cmp.Or(first, t.Problem)
		case t.Problem == nil && refusalOf(t.Rule.Name) == nil:
			return nil
		case t.Problem == nil:
			first = cmp.Or(first, refusalOf(t.Rule.Name))
		}
	}
	return first
}

// Sentence says why a tenant has no index.
func (t *Tenant) Sentence() string {
	return fmt.Sprintf("The database %q waits for its index under %s: %s.", t.Database, t.Template, t.Reason())
}

// Reason is the Problem without its place in the file, and without any SQL that it quotes.
func (t *Tenant) Reason() string {
	problem := t.Problem
	if located, ok := errors.AsType[*config.Error](problem); ok {
		problem = located.Err
	}
	return strings.TrimSuffix(cause.WithoutQuotedSQL(problem.Error()), ".")
}
