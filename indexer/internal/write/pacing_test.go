package write

import "testing"

func TestPacingNeverReturnsToARefusedSize(t *testing.T) {
	p := pacing{bytes: largestBulkBytes, workers: maxBulks}
	p.tooLarge(600_000)
	p.overloaded()
	if p.workers >= maxBulks {
		t.Errorf("%d workers after a 429", p.workers)
	}
	for range 20 * calmBulks {
		p.succeeded(0)
	}
	if p.bytes != 300_000 || p.workers != maxBulks {
		t.Errorf("recovered to %+v", p)
	}
}
