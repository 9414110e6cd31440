package catalog

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/stored"
	"tailrace/queue"
)

// listOf stores count entries, whose ids and keys are the numbers from 1.
func listOf(t *testing.T, count int, entry func(number int) Parked) *ParkedList {
	t.Helper()
	log, err := queue.Open(queue.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = log.Close() })
	list := ParkedIn(log, "i")
	var batch queue.Batch
	for number := 1; number <= count; number++ {
		parked := entry(number)
		parked.Key = strconv.Itoa(number)
		batch.Put(list.Prefix+parked.Key, stored.Encode(parked))
	}
	require.NoError(t, log.Append(t.Context(), &batch))
	return list
}

func childOfItsNumber(number int) Parked {
	return Parked{Reason: "not a number", Parents: []string{fmt.Sprint("own:", number)}}
}

func TestACascadeFindsTheParkedDocumentsThatItMayHaveChanged(t *testing.T) {
	entries := []Parked{
		1: {Parents: []string{"own:<1>", "tag:1"}},
		2: {Parents: []string{}, Reason: `,"parents":["own:<1>"],"root_only":true`},
		3: {}, // as the last release stores it
		4: {Parents: []string{"own:2"}, RootOnly: true},
		5: {Parents: []string{"tag*"}},
	}
	list := listOf(t, 5, func(number int) Parked { return entries[number] })
	for _, c := range []struct{ parents, keys []string }{
		{[]string{"own:<1>", "own*"}, []string{"1", "3"}},
		{[]string{"own:2", "own*"}, []string{"3", "4"}},
		{[]string{"tag:9", "tag*"}, []string{"3", "4", "5"}},
	} {
		keys, err := list.Holding(t.Context(), c.parents)
		require.NoError(t, err)
		assert.ElementsMatch(t, c.keys, keys, c.parents)
	}
	parents, err := list.Parents(t.Context(), "own:")
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"own:<1>", "own:2"}, parents)
}

func TestManyUnbuiltDocumentsAreNotBuiltAgainOnAGuess(t *testing.T) {
	list := listOf(t, maxGuessed+5, func(int) Parked { return Parked{Parents: []string{}, RootOnly: true} })
	keys, err := list.Holding(t.Context(), []string{"tag:9"})
	require.NoError(t, err)
	assert.Empty(t, keys)
}

func TestTheFirstIDsAreInTheOrderOfNumbers(t *testing.T) {
	list := listOf(t, 300, childOfItsNumber)
	var want []string
	for limit := 1; limit <= 301; limit++ {
		if limit <= 300 {
			want = append(want, strconv.Itoa(limit))
		}
		ids, err := list.FirstIDs(t.Context(), limit)
		require.NoError(t, err)
		require.Equal(t, want, ids)
	}
}

func TestALongListCostsNoMoreAllocationsThanAShortOne(t *testing.T) {
	allocations := func(count int) float64 {
		list := listOf(t, count, childOfItsNumber)
		return testing.AllocsPerRun(5, func() {
			total, err := list.Count(t.Context())
			require.NoError(t, err)
			require.Equal(t, count, total)
			found, err := list.Find(t.Context(), "1", "none")
			require.NoError(t, err)
			require.Len(t, found, 1)
			keys, err := list.Holding(t.Context(), []string{"own:7"})
			require.NoError(t, err)
			require.Equal(t, []string{"7"}, keys)
			_, err = list.FirstIDs(t.Context(), 5)
			require.NoError(t, err)
		})
	}
	const slack = 500 // the broker's own goroutines allocate too
	assert.Less(t, allocations(5000), allocations(20)+slack)
}
