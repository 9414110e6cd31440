// Package explanation is what `tailrace explain` prints, and the source of the warnings of `check` about slow rules.
package explanation

import (
	"tailrace/internal/change"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// A Rule is what the indexer knows of a rule, from which the source makes an Index.
type Rule struct {
	Name    string
	Mapping map[string]any
	Spec    change.TopicSpec
	Builds  []Build
}

// A Build is a query for one entry of a rule, without its keys.
type Build struct {
	Entry string
	Query schema.Query
}

// An Index says how one rule is kept right, and what that costs.
type Index struct {
	Index   string         `json:"index"`
	Mapping map[string]any `json:"mapping"`
	// Queries build a batch of documents. There are none if the documents come from the binlog.
	Queries  []Query           `json:"queries"`
	Tables   []Table           `json:"tables"`
	Warnings []finding.Finding `json:"warnings"`
}

// A Query is SQL that Tailrace sends, with two sample keys in place of the real ones.
type Query struct {
	// Entry names the part of the rule that a build query is for.
	Entry string `json:"entry,omitempty"`
	SQL   string `json:"sql"`
	Reads []Read `json:"reads"`
}

// A Read is how a query reads one table.
type Read struct {
	Table string `json:"table"`
	Index string `json:"index,omitempty"`
	Scan  bool   `json:"scan"`
}

func (r Read) String() string {
	if r.Scan {
		return "all of " + r.Table
	} else if r.Index == "" {
		return "one entry of an index of " + r.Table
	}
	return r.Table + " by its index " + r.Index
}

// A Table says how a change of one table finds its documents. A rule that joins a table twice has two.
type Table struct {
	Table  string `json:"table"`
	Method Method `json:"method"`
	Text   string `json:"text"`
	// Lookups has one query, or one for each table of the root's pattern.
	Lookups  []Query   `json:"lookups,omitempty"`
	Cascades []Cascade `json:"cascades,omitempty"`
}

// A Cascade is what it costs when a foreign key carries a change of the table From into a rule's table.
type Cascade struct {
	From   string `json:"from"`
	Method Method `json:"method"`
	Text   string `json:"text"`
}

// A Method is a way to find the documents that a change affects.
type Method string

// The methods, roughly from the cheapest.
const (
	Binlog     Method = "binlog"
	Lookup     Method = "lookup"
	Search     Method = "search"
	Scan       Method = "scan"
	Audit      Method = "audit"
	Comparison Method = "comparison"
	Rebuild    Method = "rebuild"
)
