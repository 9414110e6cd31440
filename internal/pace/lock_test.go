package pace

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLockWaitsForItsHolderOrTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lock Lock
		start := time.Now()
		require.NoError(t, lock.Lock(t.Context()))
		time.AfterFunc(time.Minute, lock.Unlock)

		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, lock.Lock(brief), context.DeadlineExceeded)

		require.NoError(t, lock.Lock(t.Context()))
		require.Equal(t, time.Minute, time.Since(start))
		lock.Unlock()
		require.NoError(t, lock.Lock(brief), "a free lock is taken even though the context has ended")
	})
}
