package meta

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/stored/storedtest"
)

// The expectations in this file are what release 51aad2c stores. Do not edit them to make a test pass.

func TestReleasedMeta(t *testing.T) {
	const released = `{"v":1,"ceiling":1798178400000000,"owned":true,"foreign":true,"rule":"7528d484",
		"restore":{"index.number_of_replicas":"1","index.refresh_interval":""}}`
	found, err := Of("products", &engine.Index{Mappings: engine.Object{"_meta": engine.Object{"tailrace": json.RawMessage(released)}}})
	require.NoError(t, err)
	current, err := json.Marshal(found)
	require.NoError(t, err)
	storedtest.AssertKept(t, released, current)
	assert.Equal(t, 1, Format, "the last release refuses a higher format, so there would be no way back")
}
