package write

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"tailrace/indexer/internal/engine"
)

const (
	// A document is parked when the engine fails on it alone this often, or has no room for it while it is this large.
	poisonFailures = 12
	hugeBytes      = 16 << 20
)

var errSplit = errors.New("the request has to be split")

// An outcome is what the reply to one bulk request means for the batch.
type outcome struct {
	accepted int
	// again are the items to send again, and err is the reason. It holds no row data.
	again []*item
	err   error
	// aboveCeiling are the items that were refused for a version above the ceiling that the writer knows of.
	aboveCeiling []*item

	overloaded bool // the engine asked for less load
	tooLarge   bool // the engine refused the request for its size
	unanswered bool // there was no reply that could be read
}

// judgeBulk decides what follows from the reply to a request of size bytes, and notes on each refused item what became
// of it. refusals and err are what engine.Client.Bulk returned.
func judgeBulk(sent []*item, size int, refusals []*engine.Error, err error, ceiling uint64) outcome {
	whole, _ := errors.AsType[*engine.Error](err)
	switch {
	case whole != nil && whole.Verdict() == engine.Rejected && len(sent) > 1: // the reply does not say which item is at fault
		err = errSplit
	case whole != nil && (whole.Verdict() == engine.Rejected || isTooMuch(whole, size) && len(sent) == 1):
		refusals, err = []*engine.Error{whole}, nil
	}
	result := outcome{
		accepted: len(sent), err: err,
		overloaded: engine.StatusOf(err) == http.StatusTooManyRequests,
		tooLarge:   whole != nil && whole.Status == http.StatusRequestEntityTooLarge,
		unanswered: err != nil && whole == nil,
	}
	if err != nil {
		result.accepted, result.again = 0, slices.Clone(sent)
	}
	for i, refusal := range refusals {
		if refusal != nil {
			result.accepted--
			result.addRefusal(sent[i], refusal, ceiling)
		}
	}
	return result
}

func (o *outcome) addRefusal(it *item, refusal *engine.Error, ceiling uint64) {
	switch refusal.Verdict() {
	case engine.Outdated:
		it.conflict = refusal.CurrentVersion()
		it.outdated = it.conflict != it.version // the same version is this very write, whose first reply was lost
		if it.conflict > ceiling {
			o.aboveCeiling = append(o.aboveCeiling, it)
		}
		return
	case engine.Retry:
		if refusal.Status == http.StatusInternalServerError || isTooMuch(refusal, len(it.row)) {
			it.failures++
		}
		if it.failures < poisonFailures {
			o.again, o.err = append(o.again, it), refusal
			o.overloaded = o.overloaded || refusal.Status == http.StatusTooManyRequests
			return
		}
	case engine.Rejected:
	}
	it.rejection = refusal.Explain()
	if refusal.Status == http.StatusRequestEntityTooLarge {
		it.rejection = fmt.Sprintf("the document, of %d bytes, is too large for the search engine (413): exclude a column, or raise http.max_content_length if the engine lets you", len(it.row))
	}
}

// rejectIfAbove rejects an outdated item if the version in the index is above the ceiling, and so is not Tailrace's.
func (it *item) rejectIfAbove(ceiling uint64) {
	if it.conflict > ceiling {
		it.outdated = false
		it.rejection = fmt.Sprintf("another program has written this document with the version %d, which is above Tailrace's: stop it, and reindex", it.conflict)
	}
}

// isTooMuch reports whether the engine has no room for a request that may be too large for it ever to have.
func isTooMuch(refusal *engine.Error, size int) bool {
	return refusal.Status == http.StatusTooManyRequests && refusal.Type != "cluster_block_exception" && refusal.Type != "" && size > hugeBytes
}
