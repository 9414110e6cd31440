package write

import (
	"sync"
	"time"
)

const (
	// sampleSize is how many documents are compared to learn whether comparing pays.
	sampleSize = 4
	// A sample is taken after this many plain writes. One is also taken from the first large build, and from any build,
	// after these times. Single changes are thus rarely delayed by one.
	sampleAfterWrites = 1000
	largeBuild        = 16
	sampleLargeAfter  = time.Second
	sampleAnyAfter    = 10 * time.Second
	// A write costs the engine about as much as readsPerWrite reads.
	readsPerWrite = 4
	// mostCredit bounds the reads that are wasted after documents start to differ again.
	mostCredit = 100
)

// comparisonOdds decides when a writer reads documents from the index, in order to skip the writes that would change
// nothing. It does so for as long as the skipped writes pay for the reads.
type comparisonOdds struct {
	mu sync.Mutex
	// credit is the number of reads that skipped writes have paid for.
	credit int
	// plainWrites counts the documents that were written without a comparison since comparedAt.
	plainWrites int
	comparedAt  time.Time
}

// toCompare tells how many of these built documents to compare next. The answer 0 has them all written.
func (o *comparisonOdds) toCompare(built int, now time.Time) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	since := now.Sub(o.comparedAt)
	switch {
	case o.credit > 0:
		return built
	case o.plainWrites+built > sampleAfterWrites, since >= sampleAnyAfter, since >= sampleLargeAfter && built >= largeBuild:
		return min(built, sampleSize)
	}
	o.plainWrites += built
	return 0
}

// record takes the outcome of a comparison, and reports whether comparing pays.
func (o *comparisonOdds) record(compared, unchanged int, now time.Time) (pays bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.credit = min(max(0, o.credit+(readsPerWrite+1)*unchanged-compared), mostCredit)
	o.plainWrites, o.comparedAt = 0, now
	return o.credit > 0
}
