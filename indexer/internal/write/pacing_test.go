package write

import "testing"

func TestPacingNeverReturnsToARefusedSize(t *testing.T) {
	p := pacing{bytes: largestBulkBytes, workers: maxWorkers}
	p.tooLarge(600_000)
	p.overloaded()
	if p.workers >= maxWorkers {
		t.Errorf("%d workers after a 429", p.workers)
	}
	for range 20 * calmBulks {
		p.succeeded(0)
	}
	if p.bytes != 300_000 || p.workers != maxWorkers {
		t.Errorf("recovered to %+v", p)
	}
}

func TestOnlyManyRejectionsMakeRequestsSmaller(t *testing.T) {
	p := pacing{bytes: largestBulkBytes, workers: maxBulks}
	p.rejected(manyRejections, largestBulkBytes)
	if p.bytes != largestBulkBytes {
		t.Errorf("%d bytes after a few rejections", p.bytes)
	}
	p.rejected(10_000, 2_000_000)
	if p.bytes != 100_000 {
		t.Errorf("%d bytes, want room for 500 documents of 200", p.bytes)
	}
}
