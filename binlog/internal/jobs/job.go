// Package jobs is the state machine that schedules copies, comparisons and audits for one index. It does no I/O and
// has no lock: package sinks guards and stores its state, and package runner does the work.
package jobs

import (
	"cmp"
	"time"

	"tailrace/binlog/internal/lists"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// A Job is work that an index needs in order to equal its tables. Jobs merge, so one copy covers any number of causes.
// A job that asks for nothing still has the index prepared for the tables as they are now.
type Job struct {
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Stale is set if the index is wrong until the job is done. The time since Since then counts as lag.
	Stale bool `json:"stale,omitempty"`

	All     bool          `json:"all,omitempty"`     // copy every table
	Tables  []schema.Name `json:"tables,omitempty"`  // copy only the root tables that these names and patterns match
	Audits  []string      `json:"links,omitempty"`   // audit the foreign keys with these prefixes
	Compare bool          `json:"compare,omitempty"` // compare with MySQL, unless every table is copied anyway
	Verify  bool          `json:"verify,omitempty"`  // compare even after such a copy

	// Heal lets the copy skip the documents that are right already. A merged job keeps it only if each of its copies had it.
	Heal bool `json:"heal,omitempty"`

	// Unlogged is set when no binlog event accounts for what the copy may remove. Allowed is the operator's consent.
	Unlogged bool `json:"unordered,omitempty"`
	Allowed  bool `json:"allowed,omitempty"`
	// Overwritten is set when another process may have written higher versions than ours.
	Overwritten bool `json:"overwritten,omitempty"`

	// Restart makes a copy of every table cancel the job that is running. It is for an index that may have lost what that
	// job sent it: the job would then take those documents for orphans, and remove them.
	Restart bool `json:"-"`
	// RenamedAway is set when a rename has left no table under the name, so that another may be about to take it.
	RenamedAway bool `json:"-"`
}

// FromRequest returns the job that an indexer or an operator asks for.
func FromRequest(r change.Request) *Job {
	return &Job{
		Reason: r.Reason, Since: cmp.Or(r.Since, time.Now()), Stale: r.Stale, Compare: r.Compare, Verify: r.Verify,
		All: !r.Compare && r.Database == "", Tables: InDatabase(r.Database),
		Unlogged: !r.Logged, Allowed: r.AllowDeletes, Overwritten: r.Overwritten, Restart: !r.Intact, Heal: r.Heal,
	}
}

// InDatabase gives the Tables of a job for one database, and nil for "".
func InDatabase(database string) []schema.Name {
	if database == "" {
		return nil
	}
	return []schema.Name{{Database: database, Table: "*"}}
}

// CopyOf returns the job that repairs what one table contributes to a topic. The table can be copied alone only if
// each key starts with its table's name.
func CopyOf(spec *change.TopicSpec, input int, table schema.Name, reason string) *Job {
	if roots := spec.RootsOf(input, table); spec.Prefixes(0) && roots != spec.Inputs[0].Table {
		return &Job{Reason: reason, Stale: true, Heal: true, Tables: []schema.Name{roots}}
	}
	return &Job{Reason: reason, Stale: true, Heal: true, All: true}
}

// CascadeReason is the reason of each job that a cascading foreign key causes.
const CascadeReason = "a foreign key cascaded"

// Audit returns the job that checks an index's parent references with these prefixes against MySQL.
func Audit(prefixes ...string) *Job {
	return &Job{Reason: CascadeReason, Stale: true, Audits: prefixes}
}

// Comparison returns the job for a change that may have affected any document, and has probably left most as they are.
func Comparison(reason string) *Job { return &Job{Reason: reason, Stale: true, Compare: true} }

// Copies reports whether the job copies any table.
func (j *Job) Copies() bool { return j.All || len(j.Tables) > 0 }

func (j *Job) kind() string {
	switch {
	case j.Copies() || j.Verify:
		return "copy"
	case j.Compare:
		return "verify"
	case len(j.Audits) > 0:
		return "cascade"
	}
	return "copy"
}

func (j *Job) describe(problem string) change.Job {
	return change.Job{
		Kind: j.kind(), Reason: j.Reason, Since: j.Since, Stale: j.Stale, Problem: problem,
		Guarded: j.Unlogged && !j.Allowed, Unlogged: j.Unlogged, Heals: j.Heal,
	}
}

// Merge adds another job to this one, and reports whether that asks for anything new.
func (j *Job) Merge(other Job) (grew bool) {
	if other.Copies() && !j.Copies() || other.Unlogged && !j.Unlogged && other.Stale {
		j.Reason = other.Reason
	}
	if other.Stale && !j.Stale || other.Stale == j.Stale && other.Since.Before(j.Since) {
		j.Since = other.Since
	}
	if other.Copies() {
		heal := other.Heal && (j.Heal || !j.Copies())
		j.Heal, grew = heal, heal != j.Heal
	}
	for _, flag := range [][2]*bool{
		{&j.Stale, &other.Stale}, {&j.All, &other.All}, {&j.Compare, &other.Compare}, {&j.Verify, &other.Verify},
		{&j.Unlogged, &other.Unlogged}, {&j.Allowed, &other.Allowed}, {&j.Overwritten, &other.Overwritten},
		{&j.RenamedAway, &other.RenamedAway},
	} {
		if *flag[1] && !*flag[0] {
			*flag[0], grew = true, true
		}
	}
	if j.All {
		j.Tables, j.Audits = nil, nil
		return grew
	}
	had := len(j.Tables) + len(j.Audits)
	j.Tables, j.Audits = lists.Union(j.Tables, other.Tables), lists.Union(j.Audits, other.Audits)
	return grew || len(j.Tables)+len(j.Audits) > had
}

// AllowsRemoval reports whether the job may remove that many of the documents that the index had.
func (j *Job) AllowsRemoval(removals, had int) bool {
	return !j.Unlogged || j.Allowed || !change.IsMassRemoval(removals, had)
}
