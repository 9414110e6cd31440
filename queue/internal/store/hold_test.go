package store

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHoldAnswersEachPullOnceAndMissesNoArrival(t *testing.T) {
	var hold Hold
	woken := make([]int, 3)
	var pulls []*Pull
	for i := range woken {
		pulls = append(pulls, &Pull{Wake: func() { woken[i]++ }})
	}
	seen := hold.Arrivals()
	hold.Arrive() // between the empty read and parking
	require.False(t, hold.Park(pulls[0], seen))

	for _, pull := range append(pulls, pulls[1]) {
		require.True(t, hold.Park(pull, hold.Arrivals()))
	}
	hold.Unpark(pulls[0])
	hold.Arrive()
	hold.Arrive()
	require.Equal(t, []int{0, 1, 1}, woken)
}
