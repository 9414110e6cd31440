package document

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"tailrace/internal/config"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// A rule has tenants if its root table is a pattern of databases, or if it joins another pattern. It is written, checked
// and compiled under its general names, as though those were tables. A tenantDatabase then makes them one tenant's.

// sample picks the tenants that are tried where any one will do. It always picks the same, so that a rule resolves
// the same at each start.
func sample(roots []schema.Name) (picked []schema.Name) {
	const most = 20
	for i := 0; i < len(roots); i += 1 + len(roots)/most {
		picked = append(picked, roots[i])
	}
	return picked
}

// tenantPatterns gives a rule's patterns, starting with the root table's. It gives nil for a rule without tenants.
func tenantPatterns(rule config.Index) ([]schema.Name, error) {
	root := schema.Name{Database: rule.Database, Table: rule.Table}
	patterns := []schema.Name{root}
	for _, name := range rule.NamedTables(sqlplan.NamedTables) {
		switch {
		case !name.IsPattern() || slices.Contains(patterns, name):
			continue
		case name.SpansDatabases() && name.Database != root.Database:
			return nil, rule.Origin.Errorf("", "", "the rule of %q joins %s, whose pattern of databases is not that of its root table %s: "+
				"write the table without a database, and it is in the root row's", rule.Name, name, root)
		case name.SpansTables() && (strings.Count(name.Table, "*") > 1 || strings.Count(root.Table, "*") != 1):
			return nil, rule.Origin.Errorf("", "", "the rule of %q joins %s. A joined table can be a pattern only if both its name and the root table's "+
				"have one *, which then stands for the same text: name one table, or write both as in orders_* and items_*", rule.Name, name)
		}
		patterns = append(patterns, name)
	}
	if len(patterns) == 1 && !root.SpansDatabases() && (rule.SQL == "" || !root.IsPattern()) {
		return nil, nil
	}
	return patterns, nil
}

// HasTenants reports whether the rule has.
func (l *Layout) HasTenants() bool { return l.patterns != nil }

// IsolatesTenants reports whether each id tells its tenant, so that one tenant can be copied or wait by itself. With a
// table, id asks for ids as they are. With sql there is always an id, so that says nothing about other tenants.
func (l *Layout) IsolatesTenants() bool {
	return l.HasTenants() && (len(l.Rule.ID) == 0 || l.Rule.SQL != "")
}

// resolveInAnyTenant accepts a rule that fits one tenant. The others may be in the middle of a migration.
func resolveInAnyTenant(ctx context.Context, db schema.Database, rule config.Index, patterns []schema.Name) (config.Index, error) {
	roots, err := db.Expand(ctx, patterns[0])
	switch {
	case err != nil:
		return rule, err
	case len(roots) == 0 && usesCompiledKeys(rule):
		return rule, noTableYet(rule, patterns[0])
	case len(roots) == 0:
		return resolve(ctx, db, rule)
	}
	var misfit, incomplete error
	for _, root := range sample(roots) {
		resolved, err := resolve(ctx, &tenantDatabase{Database: db, tenant: schema.Tenant{Root: root, Patterns: patterns}}, rule)
		if missing, lacksTable := errors.AsType[*missingTableError](err); lacksTable {
			incomplete = cmp.Or(incomplete, rule.Origin.Errorf("", "", "no tenant of %q has all of the rule's tables: for example, there is no %s that the user may SELECT. "+
				"To fix it: correct the name, create the table, or grant SELECT on it", rule.Name, missing.table))
		} else if isMisfit(err) {
			misfit = cmp.Or(misfit, err)
		} else {
			return resolved, err
		}
	}
	return rule, cmp.Or(misfit, incomplete)
}

// generalize ends the compiling of a rule with tenants. Their dependencies have to be the same, since they share a topic.
// So it takes out what depends on the columns that this tenant happens to have.
func (c *compiler) generalize() error {
	if root := c.graph[0].Table; !strings.EqualFold(root.String(), c.patterns[0].String()) {
		return c.Rule.Origin.Errorf("sql", "", "the id of %q is a key of %s, and its tenants are given as %s: name the former beside sql, as in table: %[2]s",
			c.Rule.Name, root, c.patterns[0])
	}
	var optional []string
	for _, n := range c.nodes {
		optional = append(optional, n.embed.Optional...)
	}
	for i := range c.graph {
		d := &c.graph[i]
		d.Columns = slices.Sorted(slices.Values(union(optional, d.Columns)))
		if d.AllColumns {
			d.Columns = slices.DeleteFunc(d.Columns, func(column string) bool { return !schema.HasName(d.Except, column) })
		}
	}
	return nil
}
