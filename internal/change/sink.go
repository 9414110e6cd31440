package change

import (
	"context"
	"errors"
	"time"

	"tailrace/internal/cause"
	"tailrace/internal/schema"
)

// A Sink is one physical index that consumes a topic. The source asks it what only the index knows, such as which
// documents it holds.
type Sink interface {
	// Prepare readies the index for rows of these tables, and gives a version that none of its documents exceeds.
	// ErrSuperseded ends the copy. scheduled lists the requests of the JobNeededErrors since its last success.
	Prepare(ctx context.Context, tables []*schema.Table, scheduled []Request) (ceiling uint64, err error)
	// Backlog counts the records that it has yet to apply.
	Backlog(ctx context.Context) (int64, error)
	// Drain returns once all records appended before the call are applied. Of the methods below, only Compare sees them yet.
	Drain(ctx context.Context) error
	// MakeSearchable returns once all records appended before the call are applied, and the methods below see them.
	MakeSearchable(ctx context.Context) error
	// Expect says that a full copy is about to send that many rows to the index, which holds that many documents.
	Expect(ctx context.Context, rows int64, documents int) error
	Count(ctx context.Context) (int, error)
	// Compare gives the differences between these rows and what it holds for their keys.
	Compare(ctx context.Context, rows []Row) ([]Difference, error)
	// Older visits the ids that were last written below a version.
	Older(ctx context.Context, version uint64, visit func(ids []string) error) error
	// Holding visits the keys whose rows refer to any of these parents.
	Holding(ctx context.Context, parents []string, visit func(keys []string) error) error
	// Parents visits each parent reference with this prefix that it holds.
	Parents(ctx context.Context, prefix string, visit func(parents []string) error) error
	// Publish ends a copy. If that would drop documents, it asks allow first and gives their count if refused.
	// It also logs why they are held, which only the sink can tell.
	Publish(ctx context.Context, allow func(dropped, had int) bool) (held int, err error)
}

// A FieldHider is a Sink whose index may leave fields out of what it returns, so that Compare cannot see them.
type FieldHider interface {
	HidesFields(ctx context.Context) (bool, error)
}

// A Healer is a Sink that can tell which rows a copy need not send it.
type Healer interface {
	// Outdated gives the keys of those rows whose documents it cannot show to be right.
	Outdated(ctx context.Context, rows []Row) (keys []string, err error)
}

// ErrMustRewrite is how Prepare refuses the jobs that would skip equal documents. The caller stores that they write every
// row, and calls it again.
var ErrMustRewrite = errors.New("every document has to be written again")

// HandOverTime is how long the former owner of an index may still write it after it has been taken over.
const HandOverTime = 6 * time.Second

// A RefreshSharer is a Sink that can spare the engine a refresh.
type RefreshSharer interface {
	// MakeRecordsSearchable is MakeSearchable, but it does not refresh the index if an earlier refresh has covered every
	// record. A document that was written from outside may therefore stay unseen.
	MakeRecordsSearchable(ctx context.Context) error
}

// A Replacer is a Sink that may be built to take the place of another.
type Replacer interface {
	// Replaces gives the name of the sink that searches use until this one is published, or "" if there is none.
	Replaces() string
}

// A Request asks for a whole copy, or for a comparison in its place.
type Request struct {
	Reason string
	// Stale is set when the sink is wrong until the copy ends.
	Stale bool
	// AllowDeletes lifts the hold on a mass removal.
	AllowDeletes bool
	// Verify compares the result with MySQL before it is published.
	Verify bool
	// Since is when the need for it arose; the present by default.
	Since time.Time

	// Database limits a copy to one database of a pattern.
	Database string `json:",omitempty"`
	// Compare has only the differences written, where most documents are probably right.
	Compare bool `json:",omitempty"`
	// Heal lets the copy skip the documents that are right already.
	Heal bool `json:",omitempty"`
	// Logged is set when the binlog accounts for what the copy removes, so that no mass removal is held.
	Logged bool `json:",omitempty"`
	// Intact is set when the sink has lost nothing that it was sent. A running job then goes on, and this one follows it.
	Intact bool `json:",omitempty"`
	// Overwritten is set when another process has written the sink. The copy then starts above the sink's ceiling.
	Overwritten bool `json:",omitempty"`
	// Conflict is a version that the sink holds. If it is given, the request is dropped unless that version is higher
	// than any that this source has given out.
	Conflict uint64 `json:",omitempty"`
}

// A JobNeededError is how Prepare and Publish ask for another job for their own sink. They do not schedule it
// themselves, because that would cancel the job that is calling them, halfway through their work.
//
// The caller stores the job, and then calls Prepare with the request among the scheduled ones. Only then does the sink
// record what it has found. In the other order, a crash between the two steps would lose the job.
type JobNeededError struct{ Request Request }

func (e *JobNeededError) Error() string { return "the index needs another job: " + e.Request.Reason }

// A Job is pending or running work for a sink.
type Job struct {
	Kind        string // "copy", "cascade" or "verify"
	Reason      string
	Since       time.Time
	Stale       bool
	Done, Total int64
	Problem     string
	// Phase is the step that the job has reached, and empty until it has begun. Done and Total are those of the phase,
	// and Ahead estimates the rows that later phases will go through.
	Phase string
	Ahead int64
	// WaitsFor is what the job fails on, or has lately spent its time on.
	WaitsFor cause.Party
	// Unlogged is set when no binlog event caused it, so that what it repairs may be older than Since.
	Unlogged bool
	// Next is set when the job is for an index that will replace the live one.
	Next bool
	// Guarded is set when it would hold a mass removal.
	Guarded bool
	// Heals is set for a copy that may skip the documents that are right already.
	Heals bool
}

// The phases of a Job, in order. A job skips those that it does not need.
const (
	// Waiting is the grace time after a table was dropped. It can also interrupt a later phase.
	Waiting   = "waiting"
	Preparing = "preparing"
	// Copying counts the rows that are queued, of which the last may not have been written yet.
	Copying   = "copying"
	Removing  = "removing"
	Auditing  = "auditing"
	Comparing = "comparing"
	Finishing = "finishing"
)

// A Verification asks for a sink to be compared with MySQL.
type Verification struct {
	Repair bool
	Rate   int // rows a second; 0 for the rate of copies
	// Database limits it to one database of a pattern.
	Database string
	// Progress is told the rows compared so far, and an estimate of all.
	Progress func(done, total int64)
	// Sample limits it to a few documents. The report's Examples are then all the differences, and nothing else is counted
	// but Checked.
	Sample *Sample
}

// A Sample says which documents a spot check compares.
type Sample struct {
	Keys []string
	// Rows is how many more the source chooses, and Stride how far apart it takes them on its walk through the table.
	Rows, Stride int
	// Rewrite has the documents written again before they are compared.
	Rewrite bool
}

// A Report is what a comparison found.
type Report struct {
	Checked   int64        `json:"checked"`
	Missing   int          `json:"missing"`
	Stale     int          `json:"stale"`
	Extra     int          `json:"extra"`
	Repaired  int          `json:"repaired"`
	Remaining int          `json:"remaining"`
	Examples  []Difference `json:"examples"` // the first hundred
	// HiddenFields is set if the index's mapping leaves fields out of _source, so that they were not compared.
	HiddenFields bool `json:"hidden_fields,omitempty"`
	// IngestPipeline is set if the index has one, which may be why a repair leaves a difference.
	IngestPipeline bool `json:"ingest_pipeline,omitempty"`
}

// Add counts a difference.
func (r *Report) Add(d Difference) {
	const maxExamples = 100
	*map[string]*int{Missing: &r.Missing, Stale: &r.Stale, Extra: &r.Extra}[d.Kind]++
	if len(r.Examples) < maxExamples {
		r.Examples = append(r.Examples, d)
	}
}

// A Row is what MySQL holds for a key, as a record would carry it. For an index that builds its own documents,
// and for a key without a row, it has no JSON.
type Row struct {
	Key           string
	Parents, JSON []byte
}

// A Difference is a document that does not equal its row.
type Difference struct {
	Key  string `json:"-"`
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// Fields are where a stale document differs, and Version is the document's own.
	Fields  []Field `json:"-"`
	Version uint64  `json:"-"`
	// InFlight is set in a sample's report where a change that is on its way may explain the difference.
	InFlight bool `json:"-"`
}

// A Field is one place at which a document differs.
type Field struct {
	// Path has dots between the names of objects. Arrays do not show in it.
	Path string
	// Absent is set if the stored document lacks the field.
	Absent bool
}

// The kinds of Difference.
const (
	Missing = "missing"
	Stale   = "stale"
	Extra   = "extra"
)

// ErrSuperseded is an index that cannot hold its tables as they are now, and that another one is replacing.
var ErrSuperseded = errors.New("a new index replaces this one")
