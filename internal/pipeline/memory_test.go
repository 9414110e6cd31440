package pipeline

import (
	"context"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/indexer"
)

func TestGarbageIsCollectedSoonerOnlyWhileManyDocumentsAreParked(t *testing.T) {
	const usual = 100
	defer debug.SetGCPercent(debug.SetGCPercent(usual))
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var parked atomic.Int64
		go limitGarbage(ctx, func() []indexer.Status { return []indexer.Status{{Parked: 1}, {Parked: int(parked.Load())}} })
		percentWith := func(count int64) int {
			parked.Store(count)
			time.Sleep(time.Minute)
			synctest.Wait()
			percent := debug.SetGCPercent(usual)
			debug.SetGCPercent(percent)
			return percent
		}
		assert.Equal(t, usual, percentWith(0))
		assert.Equal(t, tightGCPercent, percentWith(manyParked-1))
		assert.Equal(t, usual, percentWith(0))
		assert.Equal(t, tightGCPercent, percentWith(manyParked))
		stop()
		assert.Equal(t, usual, percentWith(manyParked))
	})
}
