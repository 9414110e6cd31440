package write

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// play builds documents in batches, and counts the reads and the writes. The documents from firstUnchanged on are unchanged.
func play(odds *comparisonOdds, documents, batch, firstUnchanged int, between time.Duration) (reads, writes int) {
	now := time.Now()
	for done := 0; done < documents; done, now = done+batch, now.Add(between) {
		left := batch
		for count := odds.toCompare(left, now); count > 0; count = left {
			unchanged := 0
			if done >= firstUnchanged {
				unchanged = count
			}
			reads, writes, left = reads+count, writes+count-unchanged, left-count
			if !odds.record(count, unchanged, now) {
				break
			}
		}
		writes += left
	}
	return reads, writes
}

func TestComparisonsStartWhenTheyPayAndStopWhenTheyDoNot(t *testing.T) {
	const documents = 100_000
	for _, batch := range []int{1, 10, 250, 1000} {
		odds := new(comparisonOdds)
		_, writes := play(odds, documents, batch, batch, time.Millisecond)
		assert.LessOrEqual(t, writes, documents/50, "unchanged documents in batches of %d", batch)
		reads, writes := play(odds, documents, batch, documents, 10*time.Millisecond)
		assert.Equal(t, documents, writes)
		assert.LessOrEqual(t, reads, documents/50, "changed documents in batches of %d", batch)
	}
}

func TestASampleIsSpreadOverItsBuild(t *testing.T) {
	items := make([]*item, 10)
	for i := range items {
		items[i] = &item{version: uint64(i)}
	}
	taken, rest := takeSpread(items, 4)
	assert.Equal(t, []*item{items[0], items[3], items[5], items[8]}, taken)
	assert.Len(t, rest, 6)
	taken, rest = takeSpread(items, 10)
	assert.Equal(t, items, taken)
	assert.Empty(t, rest)
}
