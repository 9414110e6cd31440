package pace

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// keepBusy has some goroutines of one client use a slot again and again, until the test ends.
func keepBusy(t *testing.T, slots *FairSlots, goroutines int, each time.Duration) {
	client := new(Client)
	for range goroutines {
		go func() {
			for slot := slots.For(client); t.Context().Err() == nil && slot.Take(t.Context()) == nil; slot.Release() {
				_ = Sleep(t.Context(), each)
			}
		}()
	}
}

func longestWait(t *testing.T, slots *FairSlots) (longest time.Duration) {
	slot := slots.For(new(Client))
	for range 100 {
		time.Sleep(170 * time.Millisecond)
		asked := time.Now()
		require.NoError(t, slot.Take(t.Context()))
		longest = max(longest, time.Since(asked))
		slot.Release()
	}
	return longest
}

func TestSlowClientsLeaveASlotFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewFairSlots(2)
		keepBusy(t, slots, 4, 3*time.Second)
		assert.Zero(t, longestWait(t, slots), "also during its first use")
		keepBusy(t, slots, 4, 5*time.Second)
		time.Sleep(5 * time.Second)
		assert.Zero(t, longestWait(t, slots))
	})
}

func TestAClientWaitsForOneTurnHoweverManyGoroutinesAnotherHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewFairSlots(2)
		keepBusy(t, slots, 50, 100*time.Millisecond)
		longest := longestWait(t, slots)
		assert.Positive(t, longest, "a quick client may use every slot")
		assert.LessOrEqual(t, longest, 100*time.Millisecond)
	})
}

func TestAClientIsSlowOnlyAfterTwoSlowUsesAndUntilItIsExcused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots, client := NewFairSlots(2), new(Client)
		keepBusy(t, slots, 1, time.Hour)
		time.Sleep(time.Second)
		uses := func(each time.Duration) bool {
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			slot := slots.For(client)
			defer slot.Release()
			return slot.Take(brief) == nil && Sleep(t.Context(), each) == nil
		}
		require.True(t, uses(0))
		require.True(t, uses(time.Second))
		require.True(t, uses(time.Second), "one slow use may be chance")
		require.False(t, uses(0), "the last slot is kept for the quick")
		client.Excuse()
		require.True(t, uses(0))
	})
}

func TestAForcedSlotCountsUntilItIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewFairSlots(1)
		first, forced, waiter := slots.For(nil), slots.For(nil), slots.For(nil)
		require.NoError(t, first.Take(t.Context()))
		require.NoError(t, first.Take(t.Context()), "it holds one already")
		forced.Force()
		first.Release()
		first.Release()
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, waiter.Take(brief), context.DeadlineExceeded)
		forced.Release()
		assert.NoError(t, waiter.Take(t.Context()))
	})
}

func TestASlowClientIsNotStarvedByOneThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewLendingSlots(5)
		slot := slots.For(new(Client))
		use := func(each time.Duration) (waited time.Duration) {
			asked := time.Now()
			require.NoError(t, slot.Take(t.Context()))
			defer slot.Release()
			waited = time.Since(asked)
			time.Sleep(each)
			return waited
		}
		use(time.Second)
		keepBusy(t, slots, 4, 90*time.Second)
		time.Sleep(time.Second)
		assert.Equal(t, 4*time.Second, use(time.Second), "until the others have taken five times as long")
		assert.Equal(t, 5*time.Second, use(0), "the slot is left to the quick between two loans")
		assert.Zero(t, use(0))
	})
}

func TestClientsThatHangDoNotGetTheLastSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewLendingSlots(2)
		keepBusy(t, slots, 4, 90*time.Second)
		keepBusy(t, slots, 4, 90*time.Second)
		time.Sleep(175 * time.Second)
		assert.Zero(t, longestWait(t, slots))
	})
}
