package promises

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func second(n int64) time.Time { return time.Unix(n, 0) }

func TestADocumentIsLateFromTheFirstCommitThatItLacks(t *testing.T) {
	h := NewHistory("notes")
	h.Record(Documents{"1": `{"a":1,"stamp":1}`}, second(10), false)
	h.Record(Documents{"1": `{"a":1,"stamp":2}`}, second(20), false)
	h.Record(Documents{}, second(30), false)
	first := map[string][]byte{"1": []byte(`{"stamp": 1, "a": 1, "_tailrace": {}}`)}

	assert.NoError(t, h.CheckWait(first, second(20)))
	assert.ErrorContains(t, h.CheckWait(first, second(21)), "Equal is broken")
	assert.NoError(t, h.CheckWait(nil, second(40)))
	assert.NoError(t, h.CheckLag(nil, second(12), 7*time.Second, 0), "the first copy")
	assert.NoError(t, h.CheckLag(first, second(35), 14*time.Second, time.Second))
	assert.ErrorContains(t, h.CheckLag(first, second(35), 13*time.Second, time.Second), "out of date for 15s")

	assert.Error(t, h.CheckWait(map[string][]byte{"1": []byte(`{"a":2,"stamp":2}`)}, second(31)), "a state that never was")
	assert.Error(t, h.CheckWait(map[string][]byte{"2": []byte(`{}`)}, second(31)), "an id that never was")
}

func TestADocumentMayBeMissingInTheMiddleOfATransaction(t *testing.T) {
	for _, manyStatements := range []bool{false, true} {
		h := NewHistory("notes")
		h.Record(Documents{"1": `{"stamp":1}`}, second(10), false)
		h.Record(Documents{"1": `{"stamp":2}`}, second(20), manyStatements)
		assert.Equal(t, manyStatements, h.CheckWait(nil, second(15)) == nil)
		assert.Error(t, h.CheckWait(nil, second(21)))
	}
}

func TestABuiltDocumentIsLateFromTheCommitThatItsLookupMissed(t *testing.T) {
	h := NewHistory("catalog")
	h.ParentColumn = "parent"
	h.Record(Documents{"1": `{"embedded":1,"parent":1}`}, second(10), false)
	h.Record(Documents{"1": `{"embedded":2,"parent":1}`}, second(20), false)
	first := map[string][]byte{"1": []byte(`{"embedded":1,"parent":1}`)}
	assert.Error(t, h.CheckWait(first, second(25)))
	h.Record(Documents{"1": `{"embedded":3,"parent":2}`}, second(30), false)
	assert.NoError(t, h.CheckWait(first, second(25)))
	assert.Error(t, h.CheckWait(first, second(31)))
}

func TestForwardAllowsRepeatsAndNewerRowsOnly(t *testing.T) {
	for _, each := range []struct {
		name   string
		writes []string // "" is a delete
		want   string   // of the last
	}{
		{"a repeat", []string{`{"stamp":2}`, `{"stamp":2}`}, ""},
		{"an older row", []string{`{"stamp":2}`, `{"stamp":1}`}, "from stamp 2 back to 1"},
		{"a new row under a deleted id", []string{`{"stamp":2}`, "", `{"stamp":3}`}, ""},
		{"the deleted row", []string{`{"stamp":2}`, "", `{"stamp":2}`}, "has come back"},
		{"another embedded row", []string{`{"stamp":2,"b":{"id":1,"stamp":9}}`, `{"stamp":3,"b":{"id":2,"stamp":1}}`}, ""},
		{"an older embedded row", []string{`{"stamp":2,"b":[{"id":1,"stamp":9}]}`, `{"stamp":3,"b":[{"id":1,"stamp":8}]}`}, "from stamp 9 back to 8"},
	} {
		t.Run(each.name, func(t *testing.T) {
			w := NewWrites()
			var err error
			for _, write := range each.writes {
				require.NoError(t, err)
				var text []byte
				if write != "" {
					text = []byte(write)
				}
				err = w.Add("notes", "1", text)
			}
			if each.want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, each.want)
			}
		})
	}
}
