package mapping

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDifference(t *testing.T) {
	typed := func(name string) Object { return Object{"type": name} }
	have := Object{"wider": typed("long"), "narrower": typed("short"), "fallback": typed("keyword"), "inner": Object{"properties": Object{"a": typed("text")}}}
	want := Object{
		"wider": typed("integer"), "narrower": typed("integer"), "fallback": typed("unsigned_long"), "added": typed("date"),
		"inner": Object{"type": "object", "properties": Object{"a": typed("long"), "b": typed("ip")}},
	}
	missing, conflicts := Difference(have, want)
	assert.Equal(t, Object{"added": typed("date"), "inner": Object{"type": "object", "properties": Object{"b": typed("ip")}}}, missing)
	assert.Equal(t, []string{"inner.a", "narrower"}, conflicts)
}

func TestTwoSpellingsOfASettingBecomeOne(t *testing.T) {
	settings := Object{}
	FlattenSettings(settings, "", Object{"index": Object{"number_of_shards": 1}})
	FlattenSettings(settings, "", Object{"number_of_shards": 2})
	assert.Equal(t, Object{"index.number_of_shards": 2}, settings)
}
