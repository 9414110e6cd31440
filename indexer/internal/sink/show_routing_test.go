package sink

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheRoutingValueIsShownAsAField(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{`{"a":1}`: `{"_routing":"\"7","a":1}`, ``: ``} {
		assert.Equal(t, want, string(withRouting([]byte(source), `"7`)))
	}
	assert.Equal(t, `{"_routing":"7" }`, string(withRouting([]byte(` { } `), "7")))
	assert.Equal(t, `{"a":1}`, string(withRouting([]byte(`{"a":1}`), "")))
}
