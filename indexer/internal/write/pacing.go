package write

import "time"

const (
	// slowBulk is an answer so late that smaller requests would serve live changes better.
	slowBulk = 5 * time.Second
	// calmBulks is how many requests must go well before more is tried.
	calmBulks = 16
	// manyRejections is the most documents of one request that should be rejected. The engine's answer for each takes
	// far more memory than a small document does.
	manyRejections = 1000
)

// pacing fits the size and the number of a writer's requests to the engine: quickly down, and slowly up again.
type pacing struct {
	bytes, workers int
	refusedBytes   int // the smallest request that was too large; 0 for none
	calm           int
	// starting is set until the first trouble. Meanwhile each good reply doubles the size, as in TCP's slow start.
	starting bool
}

// newPacing starts with small requests, in case the engine rejects all their documents.
func newPacing() pacing {
	return pacing{bytes: 4 * smallestBulkBytes, workers: maxWorkers, starting: true}
}

func (p *pacing) succeeded(took time.Duration) {
	if took > slowBulk {
		p.shrink()
		return
	}
	p.calm++
	if p.calm >= calmBulks || p.starting {
		p.calm, p.workers = 0, min(p.workers+1, maxWorkers)
		if larger := min(2*p.bytes, largestBulkBytes); p.refusedBytes == 0 || larger < p.refusedBytes {
			p.bytes = larger
		}
	}
}

func (p *pacing) shrink() { p.shrinkTo(p.bytes / 2) }

func (p *pacing) shrinkTo(bytes int) {
	p.calm, p.starting, p.bytes = 0, false, max(min(p.bytes, bytes), smallestBulkBytes)
}

// rejected follows a request of that many bytes, of which the engine rejected count documents.
func (p *pacing) rejected(count, bytes int) {
	if count > manyRejections {
		p.shrinkTo(bytes / count * manyRejections / 2)
	}
}

func (p *pacing) overloaded() {
	p.shrink()
	p.workers = max(p.workers/2, 1)
}

func (p *pacing) tooLarge(bytes int) {
	if p.refusedBytes == 0 || bytes < p.refusedBytes {
		p.refusedBytes = bytes
	}
	p.shrinkTo(bytes / 2)
}
