package schema

import (
	"slices"
	"strings"

	"tailrace/internal/sqltext"
)

// A Tenant is one root table of a pattern, together with the tables that the rule joins to it. A rule has general names
// for those, such as shop_*.items_*. The Tenant translates between them and its own, such as shop_7.items_31.
type Tenant struct {
	// Root is the tenant's table of Patterns[0].
	Root Name
	// Patterns lists the names in the rule, starting with the root's. It may leave out those that are no patterns.
	Patterns []Name
}

// Own gives the table that a name in the rule stands for. A name that is no pattern stands for itself.
func (t Tenant) Own(general Name) Name { return carryOver(t.Patterns[0], t.Root, general) }

// RootsOf gives the root tables that a table is joined to, as a name or a pattern. general is the rule's name for it.
func RootsOf(rootPattern, general, table Name) Name { return carryOver(general, table, rootPattern) }

// carryOver fills the wildcards of one pattern with what those of another have matched in a table's name. Both patterns
// have the same database, if that is a pattern, and at most one * in a table's name unless they are the same.
func carryOver(from, table, to Name) Name {
	if from.SpansDatabases() && to.SpansDatabases() {
		to.Database = table.Database
	}
	prefix, suffix, isPattern := strings.Cut(from.Table, "*")
	switch {
	case !isPattern || !to.SpansTables():
	case strings.EqualFold(from.Table, to.Table):
		to.Table = table.Table
	case len(prefix)+len(suffix) <= len(table.Table):
		to.Table = strings.Replace(to.Table, "*", table.Table[len(prefix):len(table.Table)-len(suffix)], 1)
	}
	return to
}

// General is the reverse of Own.
func (t Tenant) General(own Name) Name {
	general := own
	if own.Database == t.Root.Database && t.Patterns[0].SpansDatabases() {
		general.Database = t.Patterns[0].Database
	}
	for _, pattern := range t.Patterns {
		for _, spelling := range []string{pattern.Table, strings.ToLower(pattern.Table)} { // a server may fold its names
			if candidate := (Name{general.Database, spelling}); pattern.SpansTables() && t.Own(candidate) == own {
				return candidate
			}
		}
	}
	return general
}

// Rename gives a copy of a definition in which the table and its parents have other names. rename is Own or General.
func (t *Table) Rename(rename func(Name) Name) *Table {
	renamed := *t
	renamed.Name, renamed.ForeignKeys = rename(t.Name), slices.Clone(t.ForeignKeys)
	for i := range renamed.ForeignKeys {
		renamed.ForeignKeys[i].Parent = rename(renamed.ForeignKeys[i].Parent)
	}
	return &renamed
}

// SQL puts the tenant's own names in place of the patterns, which stand in backticks. It leaves string literals alone.
func (t Tenant) SQL(general string) string {
	if !strings.Contains(general, "*") {
		return general
	}
	var own strings.Builder
	lexer, copied := sqltext.Lexer{SQL: []byte(general)}, 0
	for token := lexer.Scan(); token.Kind != sqltext.End; token = lexer.Scan() {
		if token.Quote != '`' || !slices.Contains(token.Text, '*') {
			continue
		}
		leads := strings.HasPrefix(general[lexer.At:], ".") && !strings.HasSuffix(general[:lexer.Start], ".")
		if name, isPattern := t.identifier(strings.ReplaceAll(string(token.Text), "``", "`"), leads); isPattern {
			own.WriteString(general[copied:lexer.Start] + Quote(name))
			copied = lexer.At
		}
	}
	return own.String() + general[copied:]
}

// identifier translates the name of a database or of a table. leads says that it is the first of several with dots.
func (t Tenant) identifier(general string, leads bool) (own string, isPattern bool) {
	if leads && strings.EqualFold(general, t.Patterns[0].Database) {
		return t.Root.Database, true
	}
	at := slices.IndexFunc(t.Patterns, func(pattern Name) bool { return strings.EqualFold(pattern.Table, general) })
	if at < 0 {
		return "", false
	}
	return t.Own(t.Patterns[at]).Table, true
}

// Text is SQL for a sentence.
func (t Tenant) Text(general string) string {
	var pairs []string
	for _, pattern := range t.Patterns {
		own := t.Own(pattern)
		pairs = append(pairs, pattern.String(), own.String(), pattern.SQL(), own.SQL())
	}
	return strings.NewReplacer(pairs...).Replace(general)
}
