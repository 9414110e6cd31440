package binlog

import (
	"time"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// A debt is work that a mirror is owed. Debts merge, so that one copy covers any number of causes.
// One that asks for nothing still has the mirror prepared for the tables as they are.
type debt struct {
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	Stale  bool      `json:"stale,omitempty"`

	All     bool          `json:"all,omitempty"`
	Tables  []schema.Name `json:"tables,omitempty"`  // of a pattern, to copy alone
	Links   []string      `json:"links,omitempty"`   // to audit
	Compare bool          `json:"compare,omitempty"` // needless after a whole copy
	Verify  bool          `json:"verify,omitempty"`  // even after one

	// Unordered is set when no binlog event accounts for what the copy may remove. Allowed is the operator's answer.
	Unordered bool `json:"unordered,omitempty"`
	Allowed   bool `json:"allowed,omitempty"`
	// Overwritten is set when another process may have written higher versions than ours.
	Overwritten bool `json:"overwritten,omitempty"`

	restart bool // a whole copy that is under way is now in vain
}

func (d *debt) copies() bool { return d.All || len(d.Tables) > 0 }

func (d *debt) kind() string {
	switch {
	case d.copies() || d.Verify:
		return "copy"
	case d.Compare:
		return "verify"
	case len(d.Links) > 0:
		return "cascade"
	}
	return "copy"
}

func (d *debt) job(problem string) change.Job {
	return change.Job{
		Kind: d.kind(), Reason: d.Reason, Since: d.Since, Stale: d.Stale, Problem: problem,
		Guarded: d.Unordered && !d.Allowed, Unlogged: d.Unordered,
	}
}

// merge adds another debt, and reports whether that asks for anything new.
func (d *debt) merge(other debt) (grew bool) {
	if other.copies() && !d.copies() || other.Unordered && !d.Unordered && other.Stale {
		d.Reason = other.Reason
	}
	if other.Stale && !d.Stale || other.Stale == d.Stale && other.Since.Before(d.Since) {
		d.Since = other.Since
	}
	for _, flag := range [][2]*bool{
		{&d.Stale, &other.Stale}, {&d.All, &other.All}, {&d.Compare, &other.Compare}, {&d.Verify, &other.Verify},
		{&d.Unordered, &other.Unordered}, {&d.Allowed, &other.Allowed}, {&d.Overwritten, &other.Overwritten},
	} {
		if *flag[1] && !*flag[0] {
			*flag[0], grew = true, true
		}
	}
	if d.All {
		d.Tables, d.Links = nil, nil
		return grew
	}
	had := len(d.Tables) + len(d.Links)
	d.Tables, d.Links = union(d.Tables, other.Tables), union(d.Links, other.Links)
	return grew || len(d.Tables)+len(d.Links) > had
}

// massRemoval is the fewest removals that are held, if they are also most of the mirror.
const massRemoval = 1001

// allows reports whether the debt may remove that many of the entries that a mirror had.
func (d *debt) allows(removals, had int) bool {
	return !d.Unordered || d.Allowed || removals < massRemoval || 2*removals <= had || had == 0
}
