package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/pipeline"
)

func TestProgressNamesThePhaseAndGivesOneTimeLeft(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		var out strings.Builder
		shown, start := &progress{out: &out, terminal: terminal}, time.Now()
		shown.show(pipeline.Update{Index: "orders", Phase: "preparing"}, start)
		for second := range int64(20) {
			update := pipeline.Update{Index: "orders", Phase: "copying", Done: second * 100, Total: 1000, Ahead: 1000}
			if second >= 10 {
				update.Phase, update.Done, update.Ahead = "comparing", update.Done-1000, 0
			}
			shown.show(update, start.Add(time.Duration(second)*time.Second))
		}
		assert.Contains(t, out.String(), "orders: copying, 80% of about 1,000 rows, 100 a second, 12s left")
		assert.Contains(t, out.String(), "orders: comparing, 0% of about 1,000 rows, 100 a second, 10s left")
	}
}
