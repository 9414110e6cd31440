package document

import (
	"fmt"
	"maps"
	"slices"

	"tailrace/indexer/internal/exclusion"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// A History is what an index has to remember of its tables' columns. It is stored, and never changed in place.
type History struct {
	// Exclusions has an entry for each table and list of excluded columns, so that a changed list starts afresh.
	Exclusions map[string]exclusion.History `json:"exclusions,omitempty"`
	// Excused lists, by table, the named columns that were missing before Tailrace kept a history. They count as optional.
	Excused map[string][]string `json:"excused,omitempty"`
}

// Definitions are tables by the name or pattern that a rule has for them.
type Definitions map[schema.Name][]*schema.Table

// showsUnnamed reports whether the entry shows columns that it does not name, while it hides others.
func (n *node) showsUnnamed() bool {
	e := &n.embed
	return len(e.Columns) == 0 && !n.isValue() && (len(e.Exclude) > 0 || e.HideSecrets)
}

// withholds reports whether the history keeps a column out. It cannot keep out one that the rule renames, and so asks for.
func (n *node) withholds(column string) bool {
	return n.seen != nil && !n.seen.Allows(column) && !n.renames(column)
}

func (n *node) renames(column string) bool {
	return schema.HasName(slices.Collect(maps.Keys(n.embed.Rename)), column)
}

func (n *node) exclusionKey() string {
	return n.table.String() + " " + Fingerprint(slices.Sorted(slices.Values(n.embed.Exclude)), n.embed.HideSecrets)
}

// NeedsHistory reports whether With can make a difference.
func (l *Layout) NeedsHistory() bool {
	return slices.ContainsFunc(l.nodes, func(n *node) bool { return n.showsUnnamed() || len(n.listed()) > 0 || n.embed.Value != "" })
}

// With gives the layout as a history narrows it. Documents have to be made by such a layout.
func (l *Layout) With(history *History) (*Layout, error) {
	narrowed, err := NewLayout(l.Rule)
	if err != nil || history == nil {
		return narrowed, err
	}
	for _, n := range narrowed.nodes {
		n.excused = history.Excused[n.table.String()]
		if seen, known := history.Exclusions[n.exclusionKey()]; known && n.showsUnnamed() {
			n.seen = &seen
		}
	}
	return narrowed, nil
}

// Observe gives the history after a look at a layout's tables.
func (h History) Observe(l *Layout, found Definitions) *History {
	before := h.Exclusions
	h.Exclusions = maps.Clone(before)
	for _, n := range l.nodes {
		if !n.showsUnnamed() {
			continue
		}
		rule := exclusion.Rule{Exclude: n.embed.Exclude, Optional: n.embed.Optional}
		if n.embed.HideSecrets {
			rule.IsSecret = config.LooksSecret
		}
		if h.Exclusions == nil {
			h.Exclusions = map[string]exclusion.History{}
		}
		h.Exclusions[n.exclusionKey()] = before[n.exclusionKey()].Observe(rule, namedApart(n.table, found[n.table]))
	}
	return &h
}

// namedApart puts each table's database into its name, where that is all that tells the tables of a pattern apart.
func namedApart(pattern schema.Name, tables []*schema.Table) []*schema.Table {
	if !pattern.SpansDatabases() {
		return tables
	}
	named := make([]*schema.Table, len(tables))
	for i, table := range tables {
		named[i] = &schema.Table{Name: schema.Name{Table: table.Name.String()}, Columns: table.Columns}
	}
	return named
}

// Excuse gives the history in which the named columns that these tables lack count as optional.
func (h History) Excuse(l *Layout, found Definitions) *History {
	h.Excused = maps.Clone(h.Excused)
	for _, n := range l.nodes {
		for _, table := range found[n.table] {
			for _, column := range n.lackedBy(table) {
				if h.Excused == nil {
					h.Excused = map[string][]string{}
				}
				if known := h.Excused[n.table.String()]; !slices.Contains(known, column) {
					h.Excused[n.table.String()] = append(slices.Clip(known), column)
				}
			}
		}
	}
	return &h
}

// Covers reports whether the history has recorded the columns of each table for which a layout excludes any.
func (h History) Covers(l *Layout) bool {
	return !slices.ContainsFunc(l.nodes, func(n *node) bool {
		_, known := h.Exclusions[n.exclusionKey()]
		return n.showsUnnamed() && !known
	})
}

// Only gives the history without the exclusions that none of these layouts has.
func (h History) Only(layouts []*Layout) *History {
	used := map[string]bool{}
	for _, l := range layouts {
		for _, n := range l.nodes {
			used[n.exclusionKey()] = true
		}
	}
	h.Exclusions = maps.Clone(h.Exclusions)
	maps.DeleteFunc(h.Exclusions, func(key string, _ exclusion.History) bool { return !used[key] })
	return &h
}

// Warnings has a sentence for each column that a layout withholds.
func (h History) Warnings(l *Layout) (warnings []string) {
	for _, n := range l.nodes {
		if !n.showsUnnamed() {
			continue
		}
		for _, column := range slices.DeleteFunc(h.Exclusions[n.exclusionKey()].Withholding(), n.renames) {
			warnings = append(warnings, fmt.Sprintf("Index %q leaves out the column %q of %s, which may have taken the place of an excluded column. "+
				"To fix it: list under exclude the columns that should stay out now, and under optional those of them that a table lacks, and run `tailrace reload`.", l.Rule.Name, column, n.table))
		}
	}
	return slices.Compact(warnings)
}
