package write

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/change"
	"tailrace/queue"
)

func (r *recorded) Done()    { r.calls = append(r.calls, "done") }
func (r *recorded) Abandon() { r.calls = append(r.calls, "abandon") }

func numbered(prefix string, count int) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprint(prefix, i))
	}
	return ids
}

func TestTheDocumentThatSlowBuildsShareIsFound(t *testing.T) {
	var c costlyDocuments
	now := time.Now()
	c.note(append(numbered("a", 100), "giant", "busy"), time.Second, now)
	assert.Empty(t, c.known, "one large build does not tell")
	c.note(append(numbered("b", 100), "giant", "busy"), time.Second, now)
	assert.Len(t, c.known, 2)
	assert.True(t, c.needsTest([]byte("busy"), now))

	c.note([]string{"busy"}, time.Millisecond, now)
	c.note([]string{"giant"}, time.Second, now)
	assert.False(t, c.has([]byte("busy")))
	assert.True(t, c.has([]byte("giant")))
	assert.False(t, c.needsTest([]byte("giant"), now))
	assert.True(t, c.needsTest([]byte("giant"), now.Add(2*retestAfter)))

	c.note(numbered("b", 100), time.Second, now)
	assert.Len(t, c.known, 1, "where many documents come again, the rule is slow and no single one")
	for _, id := range numbered("c", 2*maxCostly) {
		c.note([]string{id}, time.Second, now)
	}
	assert.Len(t, c.known, maxCostly)
}

func rebuildsOf(ids ...string) *recorded {
	r := new(recorded)
	for _, id := range ids {
		r.add(id, change.Record{Op: change.Rebuild, Version: 1})
	}
	return r
}

func TestACostlyDocumentLeavesItsQueueAndKeepsItsOrder(t *testing.T) {
	var lane slowLane
	giant := []*item{{id: []byte("giant")}}
	lane.note(giant, time.Second)
	first, second := rebuildsOf("a", "giant", "b"), rebuildsOf("giant")

	rest := []queue.Delivery{first}
	require.True(t, lane.divert(rest))
	rest[0].Done()
	assert.Equal(t, []string{"finish 0", "finish 2"}, first.calls, "the giant's message stays unfinished")

	taken := lane.take()
	lane.note(giant, time.Millisecond)
	rest = []queue.Delivery{second}
	assert.False(t, lane.divert(rest), "the lane has its worker")
	assert.Empty(t, rest[0].Messages(), "it is quick now, but follows its earlier message")
	rest[0].Done()
	lane.finish(taken, true)
	lane.finish(lane.take(), false)
	assert.Equal(t, []string{"finish 0", "finish 2", "finish 1", "done"}, first.calls)
	assert.Equal(t, []string{"abandon"}, second.calls)

	rest = []queue.Delivery{rebuildsOf("giant")}
	lane.divert(rest)
	assert.Len(t, rest[0].Messages(), 1)
}

func TestAQuickerDocumentDoesNotJoinALaneThatIsHeldUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lane slowLane
		lane.note([]*item{{id: []byte("giant")}, {id: []byte("a")}, {id: []byte("b")}}, time.Second)
		joins := func(id string) bool {
			rest := []queue.Delivery{rebuildsOf(id)}
			lane.divert(rest)
			return len(rest[0].Messages()) == 0
		}
		require.True(t, joins("giant"))
		taken := lane.take()
		time.Sleep(1500 * time.Millisecond)
		assert.True(t, joins("a"))
		time.Sleep(time.Second)
		assert.False(t, joins("b"))
		assert.True(t, joins("a"), "it follows its earlier message")
		lane.finish(taken, true)
		assert.True(t, joins("b"))
	})
}
