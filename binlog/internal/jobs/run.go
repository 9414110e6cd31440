package jobs

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// ErrRedefined ends an attempt because the tables no longer have the definitions in Run.Prepared. The next attempt
// prepares the index again, and goes on from the cursors.
var ErrRedefined = errors.New("a table has another definition now")

// A Run is a job in progress. Its cursors are stored, so it resumes after a crash.
type Run struct {
	Job
	// Version is above all that the index held before the run, and below all that it has been sent since. It is 0
	// until the copy has been divided into ranges.
	Version uint64 `json:"version,omitempty"`
	// One of these is set if the index had documents, so that some may be left over when the copy ends. With Sweep, those
	// are all that are below Version. With Skips, the documents that the copy has skipped are below it too.
	Sweep bool `json:"sweep,omitempty"`
	Skips bool `json:"skips,omitempty"`

	// Aside lists the tenants that any attempt has left out. Their documents are not removed either.
	Aside []schema.Name `json:"aside,omitempty"`

	Ranges []KeyRange `json:"ranges,omitempty"`
	Done   int64      `json:"done,omitempty"`
	Total  int64      `json:"total,omitempty"`

	// Prepared are the definitions for which the present attempt has prepared the index.
	Prepared []*schema.Table `json:"-"`
	// Scanned is the time spent on audits and comparisons.
	Scanned time.Duration `json:"-"`
	phase   string
	// Reserving is set from before a copy reserves its version until that is stored in Version, or the attempt fails.
	Reserving bool `json:"-"`
}

// A KeyRange is a part of a table that is copied in key order.
type KeyRange struct {
	Table schema.Name `json:"table"`
	// Order describes the key that Filter and After are written for. It may be empty while they are.
	Order  string   `json:"order,omitempty"`
	Filter string   `json:"filter,omitempty"`
	After  []string `json:"after,omitempty"`
	Done   bool     `json:"done,omitempty"`
}

// Compares reports whether the job includes a comparison of the index with MySQL.
func (r *Run) Compares() bool { return r.Verify || r.Compare && !r.All }

// Enter notes the phase that the run has reached.
func (r *Run) Enter(phase string) {
	if phase == change.Comparing {
		r.Done, r.Total = 0, max(r.Done, r.Total)
	}
	r.phase = phase
}

// describeProgress fills in a job's phase and its counts.
func (r *Run) describeProgress(job *change.Job) {
	job.Phase, job.Done, job.Total = cmp.Or(r.phase, change.Preparing), r.Done, max(r.Done, r.Total)
	allQueued := len(r.Ranges) > 0 && !slices.ContainsFunc(r.Ranges, func(part KeyRange) bool { return !part.Done })
	if job.Phase == change.Finishing || allQueued && job.Phase != change.Comparing {
		job.Total = job.Done // the estimate gives way to the count
	}
	if r.Compares() && job.Phase != change.Comparing && job.Phase != change.Finishing {
		job.Ahead = job.Total
	}
}
