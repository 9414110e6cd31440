package lagmon

import (
	"context"
	"errors"
	"time"
)

// Controls wrap these errors to have the API answer 404, 400, 409 and 503.
var (
	ErrNotFound   = errors.New("not found")
	ErrBadRequest = errors.New("bad request")
	ErrRefused    = errors.New("refused")
	ErrStarting   = errors.New("tailrace is still starting; try again in a moment")
)

// Controls are the parts of the pipeline that show keys or change state.
type Controls interface {
	// Pause holds one of read, commit, dispatch, pull, index and copy until Resume.
	Pause(stage string) error
	Resume(stage string) error
	// Parked lists up to limit rejected documents of one index, or of all when index is empty.
	Parked(ctx context.Context, index string, limit int) ([]ParkedDocument, error)
	// RetryParked has the documents read again and says how many. No ids means all; no index means every index.
	RetryParked(ctx context.Context, index string, ids []string) (int, error)
	// Changes lists a document's recent changes, newest first.
	Changes(ctx context.Context, index, id string) ([]Change, error)
}

// A ParkedDocument is one that could not be built, or that the search engine rejected.
type ParkedDocument struct {
	Index  string    `json:"index"`
	ID     string    `json:"id"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at,omitzero"`
}

// A Change is one record of a document, and where it lies in the queue.
type Change struct {
	Op      string
	Version uint64
	// CommittedAt is on MySQL's clock, and zero for a copied row. StoredAt is on this process's clock.
	CommittedAt, StoredAt time.Time
	Lane                  Lane
	Queue                 int
	Offset                int64
	// Rejected is set if the document was parked at this version.
	Rejected bool
}
