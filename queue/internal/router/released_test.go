package router

import (
	"encoding/base64"
	"encoding/gob"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/queue/internal/record"
)

// The literals here are what release 51aad2c stores. An upgrade must be able to finish its moves and its split batches.
func TestReleasedState(t *testing.T) {
	assert.Equal(t, []string{"router/topic/", "router/mark", "router/redo/"}, []string{placementPrefix, markKey, redoPrefix})
	assert.JSONEq(t, `{"v":1,"value":{"owner":"o","sequence":7}}`, string(encode(mark{"o", 7})))
	now := place{"c/n", Destination{[]string{"b:9092"}, "n"}, []int64{3}, time.Unix(0, 0).UTC()}
	assert.JSONEq(t, `{"v":1,"value":{"now":{"cluster":"c/n","brokers":["b:9092"],"name":"n","shift":[3],"since":"1970-01-01T00:00:00Z"},"from":{"since":"0001-01-01T00:00:00Z"}}}`,
		string(encode(placement{Now: now, From: &place{}})))

	const released = "NH8DAQEEcmVkbwH/gAABAwEGRm9ybWF0AQQAAQhTZXF1ZW5jZQEEAAEFUGFydHMB/5IAAAAn/5EEAQEWbWFwW3N0cmluZ10qcXVldWUucGFydAH/kgAB" +
		"DAH/ggAAM/+BAwEC/4IAAQMBBlJvdXRlcwH/iAABCE1lc3NhZ2VzAf+MAAEHQ2hhbmdlcwH/kAAAAB7/hwIBAQ9bXSpyZWNvcmQuUm91dGUB/4gAAf+E" +
		"AAAu/4MDAQL/hAABAwEFVG9waWMBDAABA1RhZwEMAAEKUHJvcGVydGllcwH/hgAAACH/hQQBARFtYXBbc3RyaW5nXXN0cmluZwH/hgABDAEMAAAi/4sC" +
		"AQETW11xdWV1ZS5wYXJ0TWVzc2FnZQH/jAAB/4oAADT/iQMBAQtwYXJ0TWVzc2FnZQH/igABAwEFUm91dGUBBAABA0tleQEKAAEEQm9keQEKAAAAIf+P" +
		"AgEBEltdcXVldWUucGFydENoYW5nZQH/kAAB/44AADX/jQMBAQpwYXJ0Q2hhbmdlAf+OAAEDAQNLZXkBDAABBVZhbHVlAQoAAQZEZWxldGUBAgAAADf/" +
		"gAECAQ4BAQNjL24BAQEBdAEGaW5zZXJ0AAEBAgFrAQRib2R5AAECAQFwAQF2AAEBcQIBAAAA"
	var decoded redo
	require.NoError(t, gob.NewDecoder(base64.NewDecoder(base64.StdEncoding, strings.NewReader(released))).Decode(&decoded))
	assert.Equal(t, redo{1, 7, map[string]*part{"c/n": {
		Routes:   []*record.Route{{Topic: "t", Tag: "insert"}},
		Messages: []partMessage{{0, []byte("k"), []byte("body"), false}},
		Changes:  []partChange{{"p", []byte("v"), false}, {"q", nil, true}},
	}}}, decoded)
}
