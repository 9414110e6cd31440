package document

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tailrace/internal/alter"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// Resolve checks a rule against the live database, and gives it with every join written out.
func Resolve(ctx context.Context, db schema.Database, rule config.Index) (config.Index, error) {
	patterns, err := tenantPatterns(rule)
	if err != nil {
		return rule, err
	} else if patterns != nil {
		return resolveInAnyTenant(ctx, db, rule, patterns)
	}
	return resolve(ctx, db, rule)
}

func resolve(ctx context.Context, db schema.Database, rule config.Index) (resolved config.Index, err error) {
	rule.Compiled = nil
	l, found := &Layout{Rule: rule, compiled: usesCompiledKeys(rule)}, Definitions{}
	if err := l.addAll(func(n *node) error { return l.complete(ctx, db, found, n) }); err != nil {
		return rule, err
	}
	for _, n := range l.nodes {
		for _, table := range found[n.table] {
			if err := l.requireColumns(ctx, db, n, table); err != nil {
				return rule, err
			}
		}
		if n.parent != nil && !l.compiled {
			if err := n.requireJoin(found); err != nil {
				return rule, err
			}
		}
	}
	var bound *Bound
	if l.compiled {
		bound, rule.Compiled, err = l.compile(ctx, db, found)
	} else if bound, err = l.bind(ctx, db, found); err == nil {
		err = bound.tryJoins(ctx, found)
	}
	if err == nil {
		err = cmp.Or(bound.requireMapping(), bound.requireRouting())
	}
	rule.Embeds = l.root().resolvedEmbeds()
	return rule, err
}

// CheckText refuses a rule whose expressions no database could accept. It asks no server.
func CheckText(rule config.Index) error {
	l := &Layout{Rule: rule, compiled: true} // the joins of a compiled rule are only split into tokens
	return l.addAll(nil)
}

// complete reads the definitions of an entry's tables, and infers its join if it has none.
func (l *Layout) complete(ctx context.Context, db schema.Database, found Definitions, n *node) error {
	if n.table == queryResult {
		_, err := l.describeResult(ctx, db, found)
		return err
	}
	child, err := requireTable(ctx, db, found, n, "table", n.table)
	var through *schema.Table
	if err == nil && n.through != nil {
		through, err = requireTable(ctx, db, found, n, "through", *n.through)
	}
	l.compiled = l.compiled || child != nil && child.View || through != nil && through.View
	if err != nil || n.parent == nil || n.embed.Join != "" {
		return err
	}
	if len(found[n.parent.table]) == 0 || child == nil || n.through != nil && through == nil {
		return n.embed.Origin.Errorf("join", "", "no table matches %s yet, so the join has to be written out", n.parent.table)
	}
	parent := found[n.parent.table][0]
	if n.parent == l.root() && isQuery(parent) {
		result, err := l.describeResult(ctx, db, found)
		if err != nil {
			return err
		}
		parent = result.Root
	}
	if n.embed.Join, err = n.inferJoin(parent, through, child); err != nil {
		return n.embed.Origin.Errorf("join", "", "%v", err)
	}
	return nil
}

var (
	errIncomparable = errors.New("compares columns that MySQL cannot compare")
	// incomparable matches an illegal mix of collations, and MariaDB's illegal mix of types.
	incomparable = regexp.MustCompile(`ERROR (1267|4078) `)
)

// tryJoins has MySQL check each join, whose constants and collations only it can judge.
func (b *Bound) tryJoins(ctx context.Context, found Definitions) error {
	for _, n := range b.nodes[1:] {
		if len(b.readers[n]) == 0 { // its table has been dropped
			continue
		}
		for _, parent := range b.readers[n.parent] {
			sql := fmt.Sprintf("SELECT 1 FROM %s AS %s%s LIMIT 0", parent.table.Name.SQL(), schema.Quote(n.parent.alias), n.joinSQL(n.table.SQL()))
			tables := []schema.Name{parent.table.Name, n.table}
			if n.through != nil {
				tables = append(tables, *n.through)
			}
			_, err := columnsOf(ctx, b.db, sql, tables...)
			switch refused := errors.Is(err, schema.ErrRefused); {
			case refused && incomparable.MatchString(err.Error()):
				advice, failure := incomparableJoin(ctx, b.db, found, b.Spec().Inputs)
				return cmp.Or(failure, n.embed.Origin.Errorf("join", "", "the join of %q %w (%v)%s", n.embed.Name, errIncomparable, err, advice))
			case refused:
				return n.embed.Origin.Errorf("join", "", "the join of %q: %v", n.embed.Name, explainSQL(err))
			case err != nil:
				return err
			}
		}
	}
	return nil
}

func (n *node) resolvedEmbeds() (embeds []config.Embed) {
	for _, child := range n.children {
		embed := child.embed
		embed.Embeds = child.resolvedEmbeds()
		embeds = append(embeds, embed)
	}
	return embeds
}

// requireTable gives the first table of that name, which for a pattern may be nil.
func requireTable(ctx context.Context, db schema.Database, found Definitions, n *node, key string, name schema.Name) (*schema.Table, error) {
	tables, err := found.load(ctx, db, name)
	switch {
	case err != nil || len(tables) == 0 && name.IsPattern():
		return nil, err
	case len(tables) == 0:
		return nil, noSuchTable(ctx, db, n.embed.Origin, key, name)
	case tables[0].View && tables[0].Definition == "":
		return nil, hiddenView(ctx, db, n.embed.Origin, key, name)
	}
	return tables[0], nil
}

func noSuchTable(ctx context.Context, db schema.Database, origin config.Origin, key string, name schema.Name) error {
	all, err := db.List(ctx, name.Database)
	if err != nil {
		return err
	}
	var names []string
	for _, table := range all {
		names = append(names, table.Table)
	}
	hint := config.Nearest(name.Table, names)
	if hint == "" {
		hint = fmt.Sprintf(": correct the name, or run GRANT SELECT ON %s.* TO the user", schema.Quote(name.Database))
	}
	return origin.Errorf(key, "", "there is no table %q in the database %q that the user may SELECT%s", name.Table, name.Database, hint)
}

func hiddenView(ctx context.Context, db schema.Database, origin config.Origin, key string, name schema.Name) error {
	const host = "SUBSTRING_INDEX(CURRENT_USER(), '@', -1)"
	account, err := db.Value(ctx, "SELECT CONCAT(QUOTE(TRIM(TRAILING CONCAT('@', "+host+") FROM CURRENT_USER())), '@', QUOTE("+host+"))")
	return cmp.Or(err, origin.Errorf(key, "", "the user may not see the definition of the view %s, which tells what it depends on. "+
		"To fix it: GRANT SHOW VIEW, SELECT ON %s TO %s;", name, name.SQL(), account))
}

func requireColumn(origin config.Origin, key string, table *schema.Table, columns ...string) error {
	for _, column := range columns {
		if table.Find(column) < 0 {
			return origin.Errorf(key, column, "the table %s has no column %q%s", table.Name, column, config.Nearest(column, table.ColumnNames()))
		}
	}
	return nil
}

func (l *Layout) requireColumns(ctx context.Context, db schema.Database, n *node, table *schema.Table) error {
	e := &n.embed
	named := map[string][]string{
		"columns": n.withoutOptional(e.Columns), "exclude": n.withoutOptional(e.Exclude), "rename": n.withoutOptional(slices.Sorted(maps.Keys(e.Rename))),
	}
	if n.lacksValue(table) {
		named["value"] = []string{e.Value}
	}
	if n.parent == nil {
		named["id"] = l.Rule.ID
	}
	for _, key := range []string{"id", "columns", "exclude", "rename", "value"} {
		if err := requireColumn(e.Origin, key, table, named[key]...); err != nil {
			return err
		}
	}
	return l.requireKey(ctx, db, n, table)
}

// requireKey fails unless the rows of an entry's table can be told apart, where they have to be.
func (l *Layout) requireKey(ctx context.Context, db schema.Database, n *node, table *schema.Table) error {
	e := &n.embed
	var id []string
	if n.parent == nil {
		id = l.Rule.ID
	}
	if isQuery(table) && n.parent == nil || l.compiled && n.parent != nil && !n.hasRowsBelow() { // its rows need no key
		return nil
	}
	if table.View {
		return e.Origin.Errorf("table", "", "the rows of the view %s have no key, so nothing can be embedded in them: join it inside the view", table.Name)
	}
	if len(id) == 0 && len(table.Key()) == 0 {
		return e.Origin.Errorf("table", "", "the table %s has no primary key and no unique key without nulls, so its rows cannot be told apart. "+
			"To fix it: %s or name a unique key as id", table.Name, alter.AddKey(table.Name, db.Server()))
	}
	if len(id) > 0 && !table.IsUnique(id) {
		problem, err := notUnique(ctx, db, table, id)
		return cmp.Or(err, e.Origin.Errorf("id", "", "%s", problem))
	}
	if nullable := slices.IndexFunc(id, func(column string) bool { return table.Columns[table.Find(column)].Nullable }); nullable >= 0 && len(table.Key()) == 0 {
		return e.Origin.Errorf("id", id[nullable], "the id's column %q may be NULL, and %s has no other key: make it NOT NULL", id[nullable], table.Name)
	}
	return nil
}

func quoteAll(columns []string) string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = schema.Quote(column)
	}
	return strings.Join(quoted, ", ")
}

func (n *node) requireJoin(found Definitions) error {
	j := &n.join
	tables := [3][]*schema.Table{parentSide: found[n.parent.table], childSide: found[n.table]}
	if n.through != nil {
		tables[throughSide] = found[*n.through]
	}
	for s, each := range tables {
		for _, table := range each {
			if err := requireColumn(n.embed.Origin, "join", table, j.columns[s]...); err != nil {
				return err
			}
			if at := slices.IndexFunc(j.loose, func(name string) bool { return table.Find(name) >= 0 }); at >= 0 {
				return n.embed.Origin.Errorf("join", "", "write the column %q with its table, as %s.%[1]s", j.loose[at], table.Name.Table)
			}
		}
	}
	return nil
}
