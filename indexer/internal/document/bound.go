package document

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tailrace/internal/config"
	"tailrace/internal/schema"
	"tailrace/internal/sqltext"
)

// A Bound is a layout with its tables' definitions at one moment.
type Bound struct {
	*Layout
	db      schema.Database
	readers map[*node][]*reader // one for each table: none if it is missing, several for a pattern
	links   map[*node]*schema.Table
	// unordered lists the fields that hold arrays whose order is up to MySQL.
	unordered []string
	limits    serverLimits
	// tenants is set for a rule that has them. The fields above are then those of one of its variants.
	tenants *tenantSet
}

// A reader says what is selected from one table for one node.
type reader struct {
	table   *schema.Table
	from    string // the table, with the node's where and fields applied
	values  []schema.Column
	names   []string // of the values' fields
	members [][]byte // the same as JSON, with the colon
	// directJoins are those of the entries inside it that are read without this table.
	directJoins []directJoin
	// In a compiled rule, these take the place of from. ancestors reads the parents of rows in a tree.
	statement, ancestors *statement
	// inner has the readers of the entries inside it, whose statements name this reader's table.
	inner []*reader
}

func (r *reader) add(name string, column schema.Column) {
	r.values, r.names, r.members = append(r.values, column), append(r.names, name), append(r.members, memberOf(name))
}

// Bind reads today's definitions. It fails with a *schema.MissingColumnError if they lack a column that the rule needs.
func (l *Layout) Bind(ctx context.Context, db schema.Database) (*Bound, error) {
	if l.patterns != nil {
		return l.bindSample(ctx, db)
	}
	found, err := l.Describe(ctx, db)
	if err == nil {
		err = l.requireDropped(ctx, db, found)
	}
	if err != nil {
		return nil, err
	}
	return l.bind(ctx, db, found)
}

// BindForBuilds is Bind for a caller that needs only documents. It leaves each tenant until it has a document to build,
// and then takes its definitions from the cache if they are there.
func (l *Layout) BindForBuilds(ctx context.Context, db schema.Database, cache *TenantCache) (*Bound, error) {
	if l.patterns != nil {
		set := newTenantSet(l, db)
		set.cache = cache
		return set.bound(), nil
	}
	return l.Bind(ctx, db)
}

// requireDropped makes sure that each table without a definition is gone. The catalog also hides a table that the user
// may not read, and documents must not be built as if that one were empty.
func (l *Layout) requireDropped(ctx context.Context, db schema.Database, found Definitions) error {
	for _, input := range l.Spec().Inputs {
		if l.compiled || input.Table.IsPattern() || len(found[input.Table]) > 0 {
			continue
		}
		switch _, err := db.Columns(ctx, "SELECT * FROM "+input.Table.SQL()+" LIMIT 0"); {
		case errors.Is(err, schema.ErrDenied):
			return fmt.Errorf("the user may not read the table %s. To fix it: GRANT SELECT ON %s TO the user", input.Table, input.Table.SQL())
		case err == nil:
			return fmt.Errorf("the table %s has only just appeared", input.Table)
		case !errors.Is(err, schema.ErrRefused):
			return err
		}
	}
	return nil
}

// Describe reads today's definitions of the rule's tables.
func (l *Layout) Describe(ctx context.Context, db schema.Database) (Definitions, error) {
	found, err := describeAll(ctx, db, l.inputTables())
	if err == nil && l.patterns != nil {
		return l.DescribeAmong(ctx, db, found.Tables())
	} else if err != nil || !l.compiled {
		return found, err
	}
	for _, view := range l.Rule.Compiled.Views {
		found[view.Name] = []*schema.Table{view}
	}
	// A query that no longer fits its tables has no result. Binding the rule then says why.
	if _, err := l.describeResult(ctx, db, found); err != nil && !isMisfit(err) {
		return nil, err
	}
	return found, nil
}

// inputTables lists the table or pattern of each input of the rule's topic.
func (l *Layout) inputTables() (names []schema.Name) {
	for _, input := range l.Spec().Inputs {
		names = append(names, input.Table)
	}
	return names
}

func describeAll(ctx context.Context, db schema.Database, names []schema.Name) (Definitions, error) {
	found := Definitions{}
	for _, name := range names {
		if _, err := found.load(ctx, db, name); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Tables lists all of them.
func (d Definitions) Tables() []*schema.Table {
	return slices.Concat(slices.Collect(maps.Values(d))...)
}

// load reads a definition, unless it is there already.
func (d Definitions) load(ctx context.Context, db schema.Database, name schema.Name) (tables []*schema.Table, err error) {
	tables, known := d[name]
	if known {
		return tables, nil
	}
	tables, err = db.Describe(ctx, name)
	if err == nil {
		d[name] = tables
	}
	return tables, err
}

// BindTo takes the definitions that are given. A compiled rule takes today's, since MySQL types its columns by those.
func (l *Layout) BindTo(ctx context.Context, db schema.Database, tables []*schema.Table) (*Bound, error) {
	if l.patterns != nil {
		set := newTenantSet(l, db)
		_, err := set.bindAll(ctx, tables)
		return set.bound(), err
	} else if l.compiled {
		return l.Bind(ctx, db)
	}
	return l.bind(ctx, db, l.Among(tables))
}

// Among picks out the rule's tables.
func (l *Layout) Among(tables []*schema.Table) Definitions {
	found := Definitions{}
	for _, input := range l.Spec().Inputs {
		for _, name := range []schema.Name{input.Table, folded(input.Table)} {
			for _, table := range tables {
				if name.Matches(table.Name) && !slices.Contains(found[input.Table], table) {
					found[input.Table] = append(found[input.Table], table)
				}
			}
			if len(found[input.Table]) > 0 {
				break
			}
		}
	}
	return found
}

// folded spells a name as a server does that ignores case.
func folded(name schema.Name) schema.Name {
	return schema.Name{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
}

func (l *Layout) bind(ctx context.Context, db schema.Database, found Definitions) (*Bound, error) {
	if l.compiled {
		bound, _, err := l.compile(ctx, db, found)
		return bound, err
	}
	if err := l.requireNamed(found); err != nil {
		return nil, err
	}
	b := &Bound{Layout: l, db: db, readers: map[*node][]*reader{}, links: map[*node]*schema.Table{}}
	for _, n := range l.nodes {
		if n.through != nil {
			if len(found[*n.through]) == 0 {
				continue
			}
			b.links[n] = found[*n.through][0]
		}
		for _, table := range found[n.table] {
			r, err := b.newReader(ctx, n, table)
			if err != nil {
				return nil, err
			}
			b.readers[n] = append(b.readers[n], r)
		}
	}
	for n, readers := range b.readers {
		for _, r := range readers {
			r.directJoins = b.findDirectJoins(n, r.table)
		}
	}
	return b, nil
}

func (b *Bound) newReader(ctx context.Context, n *node, table *schema.Table) (*reader, error) {
	r, e := &reader{table: table, from: table.Name.SQL()}, &n.embed
	for _, column := range n.shownOf(table) {
		r.add(n.fieldName(column.Name), column)
	}
	if e.Where == "" && len(e.Fields) == 0 {
		return r, nil
	}
	// Inside a derived table, which MySQL merges into the query, the rule's SQL sees its own table and no other.
	r.from = n.sourceSQL(table)
	var selected []string
	for _, column := range table.Columns {
		if n.uses(column.Name) || isKeyed(table, column.Name) || n.parent == nil && schema.HasName(b.Rule.ID, column.Name) {
			selected = append(selected, schema.Quote(column.Name))
		}
	}
	for i, field := range e.Fields {
		column, err := b.typeOf(ctx, r, field.SQL)
		if err != nil {
			return nil, explainRefusal(err, e.Origin, "fields", field.Name, table)
		}
		column.Name = fieldColumn(i)
		if e.Value == "" || e.Value == field.Name {
			r.add(field.Name, column)
			selected = append(selected, fmt.Sprintf("(%s) AS %s", field.SQL, column.Name))
		}
	}
	condition := "TRUE"
	if e.Where != "" {
		condition = e.Where
		if _, err := b.typeOf(ctx, r, condition); err != nil {
			return nil, explainRefusal(err, e.Origin, "where", "", table)
		}
	}
	r.from = fmt.Sprintf("(SELECT %s FROM %s WHERE (%s))", strings.Join(selected, ","), r.from, condition)
	return r, nil
}

// shownOf gives the columns that are fields, without those that a computed field replaces.
func (n *node) shownOf(table *schema.Table) []schema.Column {
	return slices.DeleteFunc(slices.Clone(table.Columns), func(column schema.Column) bool {
		return !n.shows(column.Name) || n.fieldNumber(n.fieldName(column.Name)) >= 0
	})
}

// fieldNumber finds a computed field, or gives -1.
func (n *node) fieldNumber(name string) int {
	return slices.IndexFunc(n.embed.Fields, func(f config.Field) bool { return f.Name == name })
}

// fieldColumn is what queries call a computed field.
func fieldColumn(number int) string { return fmt.Sprint("tailrace_field_", number) }

func isKeyed(table *schema.Table, column string) bool {
	return slices.ContainsFunc(table.Indexes, func(index schema.Index) bool { return index.Unique && schema.HasName(index.Columns, column) }) ||
		slices.ContainsFunc(table.ForeignKeys, func(key schema.ForeignKey) bool { return schema.HasName(key.Columns, column) })
}

// typeOf has MySQL check an expression. It stands in WHERE too, where an aggregate is refused.
func (b *Bound) typeOf(ctx context.Context, r *reader, sql string) (schema.Column, error) {
	columns, err := columnsOf(ctx, b.db, fmt.Sprintf("SELECT (%s) FROM %s WHERE (%[1]s) IS NULL LIMIT 0", sql, r.from), r.table.Name)
	if err != nil {
		return schema.Column{}, err
	}
	return columns[0], nil
}

// columnsOf gives the types of a statement's result. It first waits until the statement's tables are not locked, since the
// statement itself would wait with a lock on the others.
func columnsOf(ctx context.Context, db schema.Database, sql string, tables ...schema.Name) ([]schema.Column, error) {
	err := db.Snapshot(ctx, false, func(run schema.Runner) error { return run(schema.Query{Reserve: tables}, nil) })
	if err != nil {
		return nil, err
	}
	columns, err := db.Columns(ctx, sql)
	if errors.Is(err, schema.ErrRefused) && db.Server().MySQL57 {
		err = explainMySQL57(sql, err)
	}
	return columns, err
}

// tablesOf lists the table of each dependency once.
func tablesOf(dependencies []schema.Dependency) (tables []schema.Name) {
	for _, each := range dependencies {
		if !slices.Contains(tables, each.Table) {
			tables = append(tables, each.Table)
		}
	}
	return tables
}

// tablesWith lists the tables that a build reads for the rows of one root table.
func (b *Bound) tablesWith(root *reader) []schema.Name {
	if b.Rule.Compiled != nil {
		return tablesOf(b.Rule.Compiled.Dependencies)
	}
	tables := []schema.Name{root.table.Name}
	for _, n := range b.nodes[1:] {
		for _, r := range b.readers[n] {
			tables = append(tables, r.table.Name)
		}
		if link := b.links[n]; link != nil {
			tables = append(tables, link.Name)
		}
	}
	return tables
}

var unknownColumn = regexp.MustCompile(`Unknown column '(?:[^']*\.)?([^'.]*)'`)

func explainRefusal(err error, origin config.Origin, key, item string, table *schema.Table) error {
	if !errors.Is(err, schema.ErrRefused) {
		return err
	}
	if match := unknownColumn.FindStringSubmatch(err.Error()); match != nil && table.Find(match[1]) < 0 {
		missing := schema.MissingColumnError{Table: table.Name, Column: match[1]}
		return origin.Errorf(key, item, "%w", &absentColumnError{missing, config.Nearest(match[1], table.ColumnNames())})
	}
	return origin.Errorf(key, item, "%s is not an expression over a row of %s: %v", strings.TrimSpace(key+" "+item), table.Name, explainSQL(err))
}

// unknownFunction matches the errors for a function that is not built in. The last is that of MySQL 5.7, where the
// session has a default database.
var unknownFunction = regexp.MustCompile(`ERROR (1046|1305) |ERROR 1044 .* to database 'information_schema'`)

// explainSQL rewords what the servers say of an unknown function, which they look for among the stored ones.
func explainSQL(refusal error) error {
	if unknownFunction.MatchString(refusal.Error()) {
		return fmt.Errorf("it calls a function that is not built in, and %w", sqltext.ErrStoredFunction)
	}
	return refusal
}

// Columns gives the column behind each field, by the field's dotted path.
func (b *Bound) Columns() map[string]schema.Column {
	columns, paths := map[string]schema.Column{}, map[*node]string{}
	for _, variant := range b.tenants.variantList() {
		maps.Copy(columns, variant.Columns())
	}
	for _, n := range b.nodes {
		if n.parent != nil {
			paths[n] = paths[n.parent] + n.embed.Name + "."
		}
		if n.embed.Key != "" { // the rest of its path comes from rows
			paths[n] += "*."
		}
		for _, r := range b.readers[n] {
			for i, name := range r.names {
				name = paths[n] + name
				if n.isValue() {
					name = strings.TrimSuffix(paths[n], ".")
				}
				columns[name] = r.values[i]
			}
		}
	}
	return columns
}

// Key lists the root table's columns that make a document's id.
func (b *Bound) Key() []string {
	if b.Rule.Compiled != nil && len(b.Rule.ID) > 0 {
		return b.Rule.Compiled.Dependencies[0].Key
	}
	if readers := b.readers[b.root()]; len(b.Rule.ID) == 0 && len(readers) > 0 {
		return readers[0].table.Key()
	}
	return b.Rule.ID
}
