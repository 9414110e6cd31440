package change

import "errors"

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
}

// The kinds of Difference.
const (
	Missing = "missing"
	Stale   = "stale"
	Extra   = "extra"
)

// ErrSuperseded is an index that cannot hold its tables as they are now, and that another one is replacing.
var ErrSuperseded = errors.New("a new index replaces this one")
