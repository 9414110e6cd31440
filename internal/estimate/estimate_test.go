package estimate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPaceOfBurstsCarriesOverToTheNextPhase(t *testing.T) {
	var pace Pace
	start := time.Now()
	assert.Nil(t, pace.SecondsFor(1000))
	for second := range 60 {
		pace.Note(start.Add(time.Duration(second)*time.Second), "copying", int64(second/6*6000))
		if second > 30 {
			require.InEpsilon(t, 1000, pace.PerSecond(), 0.2, "after %d seconds", second)
		}
	}
	pace.Note(start.Add(time.Minute), "comparing", 0)
	assert.InEpsilon(t, 50, *pace.SecondsFor(50_000), 0.2)
	pace.Note(start.Add(62*time.Second), "comparing", 10_000)
	assert.InDelta(t, 8, *pace.SecondsFor(40_000), 0)
}
