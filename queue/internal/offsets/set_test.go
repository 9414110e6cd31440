package offsets

import (
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"tailrace/queue/internal/record"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestSetAgreesWithAListOfFlags(t *testing.T) {
	const size = 40
	rapid.Check(t, func(t *rapid.T) {
		var set Set
		finished := make([]bool, size+8)
		for range 30 {
			from := rapid.IntRange(0, size).Draw(t, "from")
			if length := rapid.IntRange(-1, 6).Draw(t, "length"); length < 0 {
				set.Cut(int64(from))
				clear(finished[from:])
			} else {
				set.Add(int64(from), int64(from+length))
				copy(finished[from:], slices.Repeat([]bool{true}, length))
			}
			set = readSet(&record.Fields{Rest: set.appendTo(nil)})
			require.EqualValues(t, slices.Index(finished, false), set.Floor)
			for at := range size {
				start, end := at+slices.Index(finished[at:], false), len(finished)
				if next := slices.Index(finished[start:], true); next >= 0 {
					end = start + next
				}
				require.Equal(t, Range{int64(start), int64(end)}, set.Unfinished(int64(at), int64(len(finished))))
			}
		}
	})
}
