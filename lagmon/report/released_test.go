package report

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/internal/stored/storedtest"
)

// These replies have the fields of release 51aad2c that a running pipeline shows only at some moments.
// TestReleasedInterfaceIsKept, in the integration tests, checks all others against the binary.
func TestReleasedFieldsAreKept(t *testing.T) {
	const latency = `{"p50_seconds":0.5,"p95_seconds":1.5,"p99_seconds":2.5}`
	for released, reply := range map[string]any{
		`{"stages":[{"hidden":true,"latency":` + latency + `}],
		  "indexes":{"products":{"problem":"closed","jobs":[{"problem":"refused"}]}},
		  "source":{"problem":"unreachable"},
		  "log":{"waiting":"full","held_by":"audit","append_latency":` + latency + `}}`: new(Status),
		`{"changes":[{"stages":[{"by":"2026-12-01T09:30:00Z","hidden":true}]}]}`: new(Trace),
	} {
		require.NoError(t, json.Unmarshal([]byte(released), reply))
		current, err := json.Marshal(reply)
		require.NoError(t, err)
		storedtest.AssertKept(t, released, current)
	}
}
