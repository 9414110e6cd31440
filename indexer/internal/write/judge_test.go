package write

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/engine"
)

func items(count int) (all []*item) {
	for range count {
		all = append(all, &item{version: 5})
	}
	return all
}

func conflictWith(version int) *engine.Error {
	return &engine.Error{Status: http.StatusConflict, Reason: fmt.Sprintf("current version [%d] is higher or equal", version)}
}

func TestEachItemOfAReplyHasItsOwnOutcome(t *testing.T) {
	sent := items(6)
	busy := &engine.Error{Status: http.StatusTooManyRequests, Type: "es_rejected_execution_exception"}
	malformed := &engine.Error{Status: http.StatusBadRequest, Type: "document_parsing_exception", Reason: "not a number"}
	result := judgeBulk(sent, 100, []*engine.Error{nil, busy, malformed, conflictWith(5), conflictWith(9), conflictWith(11)}, nil, 10)

	assert.Equal(t, 1, result.accepted)
	require.Len(t, result.again, 1)
	assert.Same(t, sent[1], result.again[0])
	require.ErrorIs(t, result.err, busy)
	assert.True(t, result.overloaded)
	assert.Contains(t, sent[2].rejection, "not a number")
	assert.False(t, sent[3].outdated, "the same version is this write, sent twice")
	assert.True(t, sent[4].outdated)
	require.Equal(t, sent[5:], result.aboveCeiling)

	sent[5].rejectIfAbove(11)
	assert.Empty(t, sent[5].rejection, "another process had raised the ceiling")
	sent[5].rejectIfAbove(10)
	assert.Contains(t, sent[5].rejection, "another program")
	assert.False(t, sent[5].outdated)
}

func TestARequestThatIsTooLargeIsSplitDownToOneItem(t *testing.T) {
	tooLarge := &engine.Error{Status: http.StatusRequestEntityTooLarge}
	two := items(2)
	assert.Equal(t, outcome{again: two, err: errSplit, tooLarge: true}, judgeBulk(two, 100, nil, tooLarge, 0))
	one := items(1)
	assert.Equal(t, outcome{tooLarge: true}, judgeBulk(one, 100, nil, tooLarge, 0))
	assert.Contains(t, one[0].rejection, "too large")
}

func TestALostReplyAcceptsNothing(t *testing.T) {
	sent, lost := items(2), errors.New("connection reset")
	assert.Equal(t, outcome{again: sent, err: lost, unanswered: true}, judgeBulk(sent, 100, nil, lost, 0))
}

func TestOnlyFailuresOfTheDocumentParkIt(t *testing.T) {
	for status, parked := range map[int]bool{http.StatusInternalServerError: true, http.StatusServiceUnavailable: false} {
		sent, refusals := items(1), []*engine.Error{{Status: status, Type: "exception"}}
		for range poisonFailures - 1 {
			require.Len(t, judgeBulk(sent, 100, refusals, nil, 0).again, 1)
		}
		last := judgeBulk(sent, 100, refusals, nil, 0)
		assert.Equal(t, parked, len(last.again) == 0, status)
		assert.Equal(t, parked, sent[0].rejection != "", status)
	}
}
