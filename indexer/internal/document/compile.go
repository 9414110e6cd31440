package document

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// A rule is compiled if it uses sql, a view, a subquery, a config.Selection, or a join of more than equal columns. Each of
// its entries then becomes one SELECT, whose root is the table of the entry above it. Package sqlplan limits that SELECT
// to a batch's keys, and says what it depends on. So the dependencies always come from the very SQL that builds.

// usesCompiledKeys reports whether the rule's text alone shows that it has to be compiled.
func usesCompiledKeys(rule config.Index) bool {
	holdsSubquery := func(sql string) bool {
		tokens, _ := lex(sql) // Layout.add reports any error
		return hasSubquery(tokens)
	}
	var uses func(config.Embed) bool
	uses = func(e config.Embed) bool {
		return e.Selection != config.Selection{} || holdsSubquery(e.Where) || slices.ContainsFunc(e.Embeds, uses) ||
			slices.ContainsFunc(e.Fields, func(f config.Field) bool { return holdsSubquery(f.SQL) })
	}
	return rule.SQL != "" || uses(config.Embed{Shape: rule.Shape})
}

// isQuery reports whether a table is a view, or the result of a rule's sql.
func isQuery(table *schema.Table) bool { return table.View || table.Name == queryResult }

// isMisfit reports whether an error says that the rule does not fit the database, and not that MySQL failed to answer.
func isMisfit(err error) bool {
	_, misconfigured := errors.AsType[*config.Error](err)
	_, missing := errors.AsType[*schema.MissingColumnError](err)
	return misconfigured || missing
}

// A compiler turns the entries of one layout into statements.
type compiler struct {
	*Layout
	db    schema.Database
	found Definitions
	// result is the plan of the root's sql or view by itself, or nil if the root is a table.
	result *sqlplan.Plan
	views  []*schema.Table
	graph  dependencyGraph
}

// compile binds a compiled rule. It reads the definitions that found lacks, and adds them to it.
func (l *Layout) compile(ctx context.Context, db schema.Database, found Definitions) (*Bound, *config.Compiled, error) {
	c := &compiler{Layout: l, db: db, found: found}
	if err := c.describeEntries(ctx); err != nil {
		return nil, nil, err
	}
	b := &Bound{Layout: l, db: db, readers: map[*node][]*reader{}}
	for _, table := range found[l.root().table] {
		c.graph = dependencyGraph{} // the tables of a pattern all have the same
		if err := c.compileEntry(ctx, b, l.root(), table, nil, ""); err != nil {
			return nil, nil, err
		}
	}
	if len(c.graph) == 0 {
		return nil, nil, noTableYet(l.Rule, l.root().table)
	}
	if c.result == nil { // a table is followed under the rule's name for it, and by whatever key it has at the time
		c.graph[0].Table, c.graph[0].Key = l.root().table, l.Rule.ID
	}
	if l.patterns != nil {
		if err := c.generalize(); err != nil {
			return nil, nil, err
		}
	}
	return b, &config.Compiled{Dependencies: c.graph, Views: c.views}, nil
}

func noTableYet(rule config.Index, pattern schema.Name) error {
	return rule.Origin.Errorf("table", "", "no table matches %s yet, and this rule cannot be checked without one: create the first", pattern)
}

func (c *compiler) describeEntries(ctx context.Context) (err error) {
	for _, n := range c.nodes {
		if n.table != queryResult {
			_, err = requireTable(ctx, c.db, c.found, n, "table", n.table)
		}
		if err == nil && n.through != nil {
			_, err = requireTable(ctx, c.db, c.found, n, "through", *n.through)
		}
		if err != nil {
			return err
		}
	}
	if c.result, err = c.describeResult(ctx, c.db, c.found); err != nil {
		return err
	}
	return c.requireNamed(c.found)
}

// describeResult gives the plan of the root's sql or view, or nil for a table. It adds the result of sql to found, as a
// table that has only the names of its columns.
func (l *Layout) describeResult(ctx context.Context, db schema.Database, found Definitions) (*sqlplan.Plan, error) {
	root, c := l.root(), &compiler{Layout: l, db: db, found: found}
	if tables := found[root.table]; root.table != queryResult && (len(tables) == 0 || !tables[0].View) {
		return nil, nil
	}
	source, err := c.source(root, &schema.Table{Name: root.table})
	if err != nil {
		return nil, err
	}
	plan, err := c.plan(ctx, root, "SELECT * FROM "+source, l.Rule.ID)
	if err != nil || root.table != queryResult {
		return plan, err
	}
	columns, err := c.columns(ctx, root, plan)
	if err != nil {
		return nil, err
	}
	result := &schema.Table{Name: queryResult}
	for _, column := range columns {
		if output := plan.Output(column.Name); output == nil || !output.Absent {
			result.Columns = append(result.Columns, schema.Column{Name: column.Name})
		}
	}
	found[queryResult] = []*schema.Table{result}
	return plan, nil
}

// plan compiles one of an entry's statements.
func (c *compiler) plan(ctx context.Context, n *node, sql string, id []string) (*sqlplan.Plan, error) {
	var optional []string
	for _, each := range c.nodes {
		optional = append(optional, each.embed.Optional...)
	}
	var outage error
	plan, err := sqlplan.Compile(sql, sqlplan.Options{Database: c.Rule.Database, ID: id, Optional: optional, Describe: func(name schema.Name) (*schema.Table, error) {
		table, err := c.describe(ctx, name)
		if !isMisfit(err) {
			outage = cmp.Or(outage, err)
		}
		return table, err
	}})
	if err != nil {
		return nil, cmp.Or(outage, c.refuse(n, err))
	}
	return plan, nil
}

func (c *compiler) describe(ctx context.Context, name schema.Name) (*schema.Table, error) {
	table, err := requireTable(ctx, c.db, c.found, &node{parent: c.root()}, "", name)
	if err != nil || !table.View || slices.ContainsFunc(c.views, func(view *schema.Table) bool { return view.Name == name }) {
		return table, err
	}
	view := &schema.Table{Name: name, View: true, Definition: table.Definition}
	for _, column := range table.Columns { // their types follow the tables, which is no change of the view
		view.Columns = append(view.Columns, schema.Column{Name: column.Name})
	}
	c.views = append(c.views, view)
	return table, nil
}

// columns has MySQL check a statement, and tell the types of its result.
func (c *compiler) columns(ctx context.Context, n *node, plan *sqlplan.Plan) ([]schema.Column, error) {
	columns, err := columnsOf(ctx, c.db, "SELECT * FROM ("+plan.Query.With("FALSE")+") AS "+resultAlias+" LIMIT 0", tablesOf(plan.Dependencies)...)
	switch {
	case err == nil || !errors.Is(err, schema.ErrRefused) || isPassing.MatchString(err.Error()):
		return columns, err
	case duplicateColumn.MatchString(err.Error()):
		return nil, c.refuse(n, fmt.Errorf("two result columns have one name (%w): name one of them differently with AS", err))
	case incomparable.MatchString(err.Error()):
		var inputs []change.Input
		for _, dependency := range plan.Dependencies {
			inputs = append(inputs, change.InputOf(dependency))
		}
		advice, failure := incomparableJoin(ctx, c.db, c.found, inputs)
		return nil, cmp.Or(failure, c.refuse(n, fmt.Errorf("it %w (%w)%s", errIncomparable, err, advice)))
	}
	return nil, c.refuse(n, explainSQL(err))
}

// refuse puts an error at the entry's line.
func (c *compiler) refuse(n *node, err error) error {
	switch {
	case n.table == queryResult:
		return n.embed.Origin.Errorf("sql", "", "the sql of %q cannot be used: %w", n.embed.Name, err)
	case n.parent == nil:
		return n.embed.Origin.Errorf("table", "", "the rule of %q cannot be used: %w", n.embed.Name, err)
	}
	return n.embed.Origin.Errorf("", "", "the embed %q cannot be used: %w", n.embed.Name, err)
}

// compileEntry gives an entry, and those inside it, their readers. parent is the entry above it, and path its place in the document.
func (c *compiler) compileEntry(ctx context.Context, b *Bound, n *node, table *schema.Table, parent *tableUse, path string) (err error) {
	r := &reader{table: table}
	var own tableUse
	if r.statement, own, err = c.compileStatement(ctx, n, table, parent, false); err != nil {
		return err
	}
	if n.embed.Ancestors != "" {
		var above tableUse
		if r.ancestors, above, err = c.compileStatement(ctx, n, table, &own, true); err != nil {
			return err
		}
		own.dependencies, own.filter = append(own.dependencies, above.dependencies...), "" // it does not hold for ancestors
	}
	for _, value := range r.statement.values {
		r.add(value.field, value.column)
		if value.unordered && n.isValue() {
			b.unordered = append(b.unordered, path[:len(path)-1])
		} else if value.unordered {
			b.unordered = append(b.unordered, path+value.field)
		}
	}
	b.readers[n] = append(b.readers[n], r)
	for _, child := range n.shownChildren() {
		inner := path + child.embed.Name + "."
		if child.embed.Key != "" {
			inner += "*."
		}
		if err := c.compileEntry(ctx, b, child, c.found[child.table][0], &own, inner); err != nil {
			return err
		}
		r.inner = append(r.inner, b.readers[child][len(b.readers[child])-1])
	}
	return nil
}

// A tableUse is a table as one entry uses it, with the numbers of its dependencies.
type tableUse struct {
	table        *schema.Table
	dependencies []int
	// filter is a condition that each of the entry's rows meets, such as that on the name in a key-value table.
	filter string
}

// ChangedMessage says why an index is blocked whose views or tables have changed what its rule depends on.
const ChangedMessage = "a view or a table that its rule uses has changed. Tailrace is starting again, to follow the new definition"

// compiledMismatch is SchemaMismatch for a compiled rule. It reads the views afresh, since found has the stored ones.
func (l *Layout) compiledMismatch(ctx context.Context, db schema.Database, found Definitions) (string, error) {
	today := Definitions{}
	for name, tables := range found {
		if len(tables) == 0 || !isQuery(tables[0]) {
			today[name] = tables
		}
	}
	bound, compiled, err := l.compile(ctx, db, today)
	if misfit, ok := errors.AsType[*config.Error](err); ok {
		return misfit.Err.Error(), nil
	}
	switch {
	case isMisfit(err):
		return err.Error(), nil
	case err == nil && Fingerprint(compiled) != Fingerprint(l.Rule.Compiled):
		return ChangedMessage, nil
	case err == nil:
		return bound.routingMismatch(), nil
	}
	return "", err
}

// HasReplacedView reports whether a view that the rule uses is no longer defined as it was.
func (l *Layout) HasReplacedView(ctx context.Context, db schema.Database) (bool, error) {
	if l.Rule.Compiled == nil {
		return false, nil
	}
	for _, view := range l.Rule.Compiled.Views {
		today, err := db.Describe(ctx, view.Name)
		if err != nil || len(today) == 0 || today[0].Definition != view.Definition {
			return err == nil, err
		}
	}
	return false, nil
}
