package jobs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

var (
	orders    = schema.Name{Database: "shop", Table: "orders"}
	neighbour = schema.Name{Database: "shop", Table: "logs"}
	stranger  = schema.Name{Database: "crm", Table: "orders"}
)

func second(n int) time.Time { return time.Unix(1_000_000+int64(n), 0) }

func TestHowLongAGraceLasts(t *testing.T) {
	for name, c := range map[string]struct {
		afterDrop        func(*Grace)
		end, endIfWaited int // seconds after the drop
	}{
		"the table stays away": {func(*Grace) {}, 30, 2},
		"it is dropped again":  {func(g *Grace) { g.Drop(orders, second(1)) }, 30, 2},
		"it comes back":        {func(g *Grace) { g.Return(orders, second(5)) }, 15, 7},
		"a dump loads another table first": {
			func(g *Grace) { g.Insert(neighbour, false, second(20)) }, 50, 22,
		},
		"a dump loads another database": {func(g *Grace) { g.Insert(stranger, false, second(20)) }, 30, 2},
		"the application fills another": {func(g *Grace) { g.Insert(neighbour, true, second(25)) }, 30, 2},
		"the application fills this one for ever": {func(g *Grace) {
			g.Return(orders, second(0))
			for n := range 100 {
				g.Insert(orders, true, second(n))
			}
		}, 69, 2},
		"a dump never ends": {func(g *Grace) { g.Insert(orders, false, second(3599)) }, 3600, 3600},
	} {
		t.Run(name, func(t *testing.T) {
			var g Grace
			g.Drop(orders, second(0))
			c.afterDrop(&g)
			for awaited, end := range map[bool]int{false: c.end, true: c.endIfWaited} {
				assert.Equal(t, time.Second, g.Left(second(end-1), awaited), "awaited: %v", awaited)
				assert.Zero(t, g.Left(second(end), awaited), "awaited: %v", awaited)
			}
		})
	}
}

func TestATableThatIsDroppedRoutinelyGetsNoGrace(t *testing.T) {
	var g Grace
	for n := range 100 {
		g.Drop(orders, second(n))
		assert.Equal(t, n >= 2, g.IsZero(), "drop %d", n)
		g.Return(orders, second(n))
	}
	g.Drop(orders, second(99+60))
	assert.False(t, g.IsZero(), "it has been left alone for a minute")
}

func TestOnlyTheOperatorsConsentEndsAGraceEarly(t *testing.T) {
	var s State
	s.Grace.Drop(orders, time.Now())
	s.Schedule(*FromRequest(change.Request{Intact: true}))
	s.Schedule(*FromRequest(change.Request{AllowDeletes: true}))
	assert.Equal(t, change.Waiting, s.Describe("")[0].Phase)
	s.Schedule(*FromRequest(change.Request{Intact: true, AllowDeletes: true}))
	assert.Empty(t, s.Describe("")[0].Phase)
}

func TestAnEmptiedTableGetsAShortGrace(t *testing.T) {
	var grace Grace
	table, now := schema.Name{Database: "shop", Table: "brands"}, time.Now()
	grace.Empty(table, now)
	assert.Equal(t, graceOnceEmptied, grace.Left(now, false))
	grace.Insert(table, true, now.Add(longestEmptiedGrace))
	assert.Zero(t, grace.Left(now.Add(longestEmptiedGrace), false), "steady inserts do not hold the index for longer")

	now = now.Add(longestEmptiedGrace)
	grace.Drop(table, now)
	assert.Equal(t, graceWhileMissing, grace.Left(now, false), "a drop still gets the whole grace")
}
