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
}

func (p *pacing) succeeded(took time.Duration) {
	if took > slowBulk {
		p.shrink()
		return
	}
	p.calm++
	if p.calm >= calmBulks {
		p.calm, p.workers = 0, min(p.workers+1, maxWorkers)
		if larger := min(2*p.bytes, largestBulkBytes); p.refusedBytes == 0 || larger < p.refusedBytes {
			p.bytes = larger
		}
	}
}

func (p *pacing) shrink() { p.calm, p.bytes = 0, max(p.bytes/2, smallestBulkBytes) }

// rejected follows a request of that many bytes, of which the engine rejected count documents.
func (p *pacing) rejected(count, bytes int) {
	if count > manyRejections {
		p.calm, p.bytes = 0, max(min(p.bytes, bytes/count*manyRejections/2), smallestBulkBytes)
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
	p.calm, p.bytes = 0, max(min(p.bytes, bytes/2), smallestBulkBytes)
}
