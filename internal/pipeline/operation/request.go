// Package operation runs resync, reindex and verify, and streams their progress to the caller.
package operation

import (
	"errors"
	"fmt"

	"tailrace/internal/change"
	"tailrace/lagmon/report"
)

const maxIDBytes = 64

// A Request asks for long work on an index.
type Request struct {
	Index        string `json:"index"`
	Database     string `json:"database,omitempty"`
	AllowDeletes bool   `json:"allow_deletes,omitempty"`
	TakeOver     bool   `json:"take_over,omitempty"`
	Rollback     bool   `json:"rollback,omitempty"`
	Prune        bool   `json:"prune,omitempty"`
	Repair       bool   `json:"repair,omitempty"`
	Rate         int    `json:"rate,omitempty"`
	// ID makes a request safe to repeat: one that has been taken before is only followed to its end.
	ID string `json:"id,omitempty"`
}

// Validate checks a request for the operation of that name.
func (r *Request) Validate(name string) error {
	switch {
	case r.Index == "" && name != "verify":
		return errors.New("name the index")
	case len(r.ID) > maxIDBytes:
		return fmt.Errorf("the id may have at most %d bytes", maxIDBytes)
	case r.Rate < 0:
		return errors.New("the rate cannot be below 0")
	case r.Rollback && r.Prune, r.AllowDeletes && (r.Rollback || r.Prune):
		return errors.New("give only one of rollback, prune and allow-deletes")
	case name != "reindex" && (r.Rollback || r.Prune):
		return errors.New("rollback and prune belong to reindex")
	case r.Database != "" && (name == "reindex" || r.TakeOver):
		return errors.New("only verify and a resync without take-over can be limited to one database")
	case name != "resync" && r.TakeOver:
		return errors.New("take-over belongs to resync")
	case name != "verify" && (r.Repair || r.Rate > 0):
		return errors.New("repair and rate belong to verify")
	case name == "verify" && r.AllowDeletes:
		return errors.New("allow-deletes belongs to resync and reindex")
	}
	return nil
}

// An Update is one line of an operation's answer. The last for each index has an Outcome, and the very last is Finished.
type Update struct {
	Index    string   `json:"index"`
	Done     int64    `json:"done"`
	Total    int64    `json:"total"`
	Problem  string   `json:"problem,omitempty"`
	Outcome  *Outcome `json:"outcome,omitempty"`
	Finished bool     `json:"finished,omitempty"`
	// Phase names the step that Done and Total belong to. Ahead estimates the rows of the phases that follow it.
	Phase string `json:"phase,omitempty"`
	Ahead int64  `json:"ahead,omitempty"`
}

// An Outcome is how an operation ended for one index.
type Outcome struct {
	Index string `json:"index"`
	// Live is the index that the name stands for. Previous ones are kept as a way back until they are Deleted.
	Live         string   `json:"live"`
	Previous     []string `json:"previous,omitempty"`
	Deleted      []string `json:"deleted,omitempty"`
	Parked       int      `json:"parked"`
	HeldRemovals int      `json:"held_removals"`
	// HeldReason explains HeldRemovals, with the fix, if their cause is that the new index rejects documents.
	HeldReason string `json:"held_reason,omitempty"`
	// OnlyParked is set if the differences that verify lists are all parked documents, which a repair cannot write.
	OnlyParked bool `json:"only_parked,omitempty"`
	// Tenants tells which of them wait, and were therefore left out.
	Tenants *report.Tenants `json:"tenants,omitempty"`
	*change.Report
}
