package document

import (
	"slices"
	"sync"
	"time"
)

// regrowEvery is how often the size of a batch doubles again after one was too much for the server.
const regrowEvery = 10 * time.Second

// serverLimits is what earlier builds have shown of how much the server manages. The zero value knows of no limit.
type serverLimits struct {
	mu sync.Mutex
	// tooMany is the size of the last batch that was too much.
	tooMany   int
	tooManyAt time.Time
	// lastBuilt has up to two keys whose documents the server has built. One of them may turn into a giant itself.
	lastBuilt []string
}

// batchSize starts at half of what was too much, so that the next batches do not all fail first.
func (l *serverLimits) batchSize() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	const enoughDoublings = 10
	doublings := min(time.Since(l.tooManyAt)/regrowEvery, enoughDoublings)
	return min(max(1, l.tooMany/2)<<doublings, keysPerBatch)
}

func (l *serverLimits) noteTooMany(keys int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tooMany, l.tooManyAt = keys, time.Now()
}

func (l *serverLimits) forgetTooMany() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tooManyAt = time.Time{}
}

func (l *serverLimits) noteBuilt(keys []string, built []Built) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := max(0, len(keys)-2); i < len(keys); i++ {
		if built[i].Document != nil && !slices.Contains(l.lastBuilt, keys[i]) {
			l.lastBuilt = append(l.lastBuilt[max(0, len(l.lastBuilt)-1):], keys[i])
		}
	}
}

// knownKeys lists keys whose documents were built before.
func (l *serverLimits) knownKeys() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lastBuilt)
}
