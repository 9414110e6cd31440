// Package document says what an index's rule means: which tables it depends on, how its documents are shaped or
// built, and how they are mapped.
package document

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tailrace/indexer/internal/exclusion"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/jsontext"
	"tailrace/internal/schema"
)

// A Layout is a rule as a tree of tables. It does not depend on their definitions, which may change.
type Layout struct {
	Rule  config.Index
	nodes []*node // parents first
	// condition is the root's where, if the stream can evaluate it.
	condition *change.Condition
	// compiled is set if the rule needs more than tables that are joined by equal columns. See compile.go.
	compiled bool
	// routingName is the name of the routing field, as JSON.
	routingName []byte
	// patterns is nil unless the rule has tenants. It then lists the rule's patterns, starting with the root table's.
	patterns []schema.Name
}

type node struct {
	embed    config.Embed // the root's has the index's name and shape
	alias    string
	member   []byte      // the entry's name as JSON, with the colon
	table    schema.Name // or the view; queryResult for a rule with sql
	through  *schema.Name
	parent   *node
	children []*node
	join     join
	// decides and computes hold the names in where and in fields.
	decides, computes []string
	// seen and excused come from a History.
	seen    *exclusion.History
	excused []string
}

// queryResult names the table that the result of a rule's sql is treated as.
var queryResult = schema.Name{Table: "sql"}

// NewLayout reads a rule that Resolve has accepted.
func NewLayout(rule config.Index) (*Layout, error) {
	l := &Layout{Rule: rule, condition: parseCondition(rule.Where), compiled: rule.Compiled != nil}
	l.routingName = jsontext.AppendString(nil, []byte(rule.Routing))
	err := l.addAll(nil)
	if l.root().decidesByOptional() {
		l.condition = nil
	}
	return l, err
}

// addAll takes the rule's entries. complete may fill in each entry's join first.
func (l *Layout) addAll(complete func(*node) error) error {
	var refusal error
	if l.patterns, refusal = tenantPatterns(l.Rule); refusal != nil {
		complete = nil
	}
	return cmp.Or(refusal, l.add(nil, config.Embed{Name: l.Rule.Name, Shape: l.Rule.Shape}, complete))
}

// add takes an entry and those inside it.
func (l *Layout) add(parent *node, embed config.Embed, complete func(*node) error) (err error) {
	n := &node{embed: embed, parent: parent, alias: fmt.Sprint("tailrace_", len(l.nodes)), table: schema.Name{Database: embed.Database, Table: embed.Table}}
	if parent == nil && l.Rule.SQL != "" {
		n.table = queryResult
	}
	n.member, l.nodes = memberOf(embed.Name), append(l.nodes, n)
	if embed.Through != "" {
		n.through = &schema.Name{Database: l.Rule.Database, Table: embed.Through}
		if database, table, qualified := strings.Cut(embed.Through, "."); qualified {
			n.through = &schema.Name{Database: database, Table: table}
		}
	}
	if embed.Where != "" {
		if n.decides, err = identifiers(embed.Where); err != nil {
			return embed.Origin.Errorf("where", "", "where cannot be used: %v", err)
		}
	}
	for _, field := range embed.Fields {
		names, err := identifiers(field.SQL)
		if err != nil {
			return embed.Origin.Errorf("fields", field.Name, "the field %q cannot be used: %v", field.Name, err)
		}
		n.computes = append(n.computes, names...)
	}
	if complete != nil {
		if err := complete(n); err != nil {
			return err
		}
	}
	if parent != nil {
		parent.children = append(parent.children, n)
		if err := l.readJoin(n); err != nil {
			return embed.Origin.Errorf("join", "", "the join of %q: %v", embed.Name, err)
		}
	}
	for _, inner := range embed.Embeds {
		if err := l.add(n, inner, complete); err != nil {
			return err
		}
	}
	return nil
}

// readJoin takes an entry's join apart, unless the rule is compiled. A join that is too general for that makes it so.
func (l *Layout) readJoin(n *node) error {
	if l.compiled && n.embed.Join == "" { // CheckText has no database to infer it from
		return nil
	}
	tokens, err := lex(n.embed.Join)
	if err != nil || l.compiled {
		return err
	}
	err = n.parseJoin(tokens)
	if errors.Is(err, errGeneralJoin) {
		l.compiled = true
		return nil
	}
	return err
}

func (l *Layout) root() *node { return l.nodes[0] }

// Table is the table or pattern whose rows are the documents.
func (l *Layout) Table() schema.Name {
	if l.Rule.Compiled != nil {
		return l.Rule.Compiled.Dependencies[0].Table
	}
	return l.root().table
}

// Built reports whether documents take a query. The others are made from a record's row alone.
func (l *Layout) Built() bool {
	return l.compiled || len(l.nodes) > 1 || l.Rule.Where != "" && l.condition == nil || len(l.Rule.Fields) > 0
}

// shows reports whether a column is a field.
func (n *node) shows(column string) bool {
	e := &n.embed
	switch {
	case e.Aggregate != "", n.table == queryResult && column == "_id" && !n.renames(column): // Canal's name for the id
		return false
	case e.Value != "":
		return strings.EqualFold(column, e.Value) || strings.EqualFold(n.fieldName(column), e.Value)
	case len(e.Columns) > 0:
		return schema.HasName(e.Columns, column) && !schema.HasName(e.Exclude, column)
	}
	return !schema.HasName(e.Exclude, column) && (!e.HideSecrets || !config.LooksSecret(column)) && !n.withholds(column)
}

// isValue reports whether a row gives one value, and not an object.
func (n *node) isValue() bool { return n.embed.Value != "" || n.embed.Aggregate != "" }

// shownChildren gives the entries that are fields. Those inside a value can only choose its rows.
func (n *node) shownChildren() []*node {
	if n.isValue() {
		return nil
	}
	return n.children
}

func (n *node) fieldName(column string) string {
	for from, to := range n.embed.Rename {
		if strings.EqualFold(from, column) {
			return to
		}
	}
	return column
}

// uses reports whether a document depends on a column.
func (n *node) uses(column string) bool {
	return n.shows(column) || schema.HasName(n.computes, column) || schema.HasName(n.deciding(), column)
}

// deciding lists the columns that say which rows a document holds.
func (n *node) deciding() []string {
	columns := slices.Concat(n.decides, n.join.columns[childSide])
	for _, child := range n.children {
		columns = append(columns, child.join.columns[parentSide]...)
	}
	return columns
}

// Spec says what the source has to send for this rule.
func (l *Layout) Spec() change.TopicSpec {
	root := l.root()
	if l.Rule.Compiled != nil {
		return l.compiledSpec()
	}
	spec := change.TopicSpec{
		Topic: SafeName(root.table.Database, root.table.Table), KeysOnly: l.Built(), Alias: root.alias,
		Tenants: l.IsolatesTenants(), Origin: !l.Built() && l.Rule.OriginFields != config.OriginFields{},
		Inputs: []change.Input{{Table: root.table, Key: l.Rule.ID, Uses: root.uses, Decides: root.decides, Where: l.Rule.Where}},
	}
	if !l.Built() { // the source evaluates the where, so the records need not carry its columns
		spec.Inputs[0].Uses, spec.Inputs[0].Condition = root.shows, l.condition
	}
	if root.decidesByOptional() { // only the query that builds a document has NULL in place of a missing column
		spec.Inputs[0].Where = ""
	}
	paths, inputOf := map[*node]string{}, map[*node]int{}
	for _, n := range l.nodes[1:] {
		j, path := &n.join, paths[n.parent]
		paths[n] = path + n.joinSQL(n.table.SQL())
		child := change.Input{Table: n.table, Key: j.up.lower, Uses: n.uses, Joins: path, Match: schema.QualifyAll(n.parent.alias, j.up.upper)}
		child.Decides, child.Upper, child.UpperKey = slices.Concat(n.decides, j.filtered[childSide]), inputOf[n.parent], j.up.upper
		if n.through != nil {
			link := child
			link.Table, link.Decides = *n.through, j.filtered[throughSide]
			link.Uses = func(column string) bool { return schema.HasName(j.columns[throughSide], column) }
			child.Upper, child.UpperKey = len(spec.Inputs), j.down.upper
			spec.Inputs = append(spec.Inputs, link)
			child.Key, child.Joins, child.Match = j.down.lower, path+n.linkSQL(), schema.QualifyAll(n.aliasOf(throughSide), j.down.upper)
		}
		inputOf[n] = len(spec.Inputs)
		spec.Inputs = append(spec.Inputs, child)
	}
	// A rule that changes the meaning of a topic's keys or lookups gets another topic name, so old records are never
	// misread.
	switch {
	case l.Built():
		identity := []any{l.Rule.ID, l.Rule.Where}
		for _, input := range spec.Inputs {
			identity = append(identity, input.Table, input.Key, input.Joins, input.Match)
		}
		spec.Topic += "." + SafeName(l.Rule.Name) + "-" + Fingerprint(identity)
	case l.Rule.Where != "":
		spec.Topic += ".where-" + Fingerprint(l.Rule.ID, l.Rule.Where)
	case len(l.Rule.ID) > 0:
		spec.Topic += ".by-" + SafeName(strings.Join(l.Rule.ID, "-")) + "-" + Fingerprint(l.Rule.ID)
	}
	if spec.Origin {
		spec.Topic += ".origin"
	}
	return spec
}

func (l *Layout) compiledSpec() change.TopicSpec {
	dependencies, table := l.Rule.Compiled.Dependencies, l.Table()
	spec := change.TopicSpec{
		Topic:    SafeName(table.Database, table.Table, l.Rule.Name) + "-" + Fingerprint(dependencies),
		KeysOnly: true, Compiled: true, Alias: l.root().alias, Tenants: l.IsolatesTenants(),
	}
	for _, d := range dependencies {
		spec.Inputs = append(spec.Inputs, change.InputOf(d))
	}
	return spec
}

// Fingerprint is a short hash of plain data.
func Fingerprint(values ...any) string {
	encoded, _ := json.Marshal(values) // plain data cannot fail
	return fmt.Sprintf("%.4x", sha256.Sum256(encoded))
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// SafeName joins parts into a name that any broker takes, and keeps different parts different.
func SafeName(parts ...string) string {
	const maxPartBytes = 64
	safe := make([]string, len(parts))
	for i, part := range parts {
		safe[i] = unsafeInName.ReplaceAllString(part, "_")
		if safe[i] != part || len(part) > maxPartBytes {
			safe[i] = safe[i][:min(len(safe[i]), maxPartBytes-9)] + "-" + Fingerprint(part)
		}
	}
	return strings.Join(safe, ".")
}
