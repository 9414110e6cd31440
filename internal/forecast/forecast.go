// Package forecast is what `tailrace plan` prints: what a configuration would do to each index.
package forecast

import "tailrace/internal/schema"

// An Action is what happens to one index.
type Action string

// The actions.
const (
	None     Action = "none"
	Create   Action = "create"
	Settings Action = "settings" // the index changes in place, and no document is written
	Copy     Action = "copy"     // the documents are written again into the same index
	Reindex  Action = "reindex"  // a new index is built, and takes the name
	Remove   Action = "remove"   // Tailrace stops writing the index, and does not delete it
)

// Reads reports whether the action reads the index's tables whole.
func (a Action) Reads() bool { return a == Create || a == Copy || a == Reindex }

// A Step is the action for one index.
type Step struct {
	Index  string `json:"index"`
	Action Action `json:"action"`
	Reason string `json:"reason"`
	// Rows is how many rows of Table the action reads. It is an estimate for a large table.
	Rows  int64       `json:"rows"`
	Table schema.Name `json:"-"`
	// Problem is set if the rule cannot be used, so that the index would get no changes.
	Problem bool `json:"problem,omitempty"`
}

// A Plan is the steps for a whole configuration.
type Plan struct {
	Indexes []Step `json:"indexes"`
	// Restart has the dotted keys of the changed settings that a reload cannot apply.
	Restart []string `json:"restart"`
	// Running is set if the configuration was compared with a running process. Otherwise Note says with what.
	Running bool   `json:"running"`
	Note    string `json:"note,omitempty"`
}
