package jobs

import (
	"testing"

	"tailrace/internal/stored/storedtest"
)

// This is what release 51aad2c stores. Do not edit it to make the test pass.
func TestReleasedCopyInProgress(t *testing.T) {
	const work = `"reason":"the first copy","since":"2026-12-01T09:30:00Z","stale":true,"all":true,
		"tables":[{"database":"shop","table":"orders_1"}],"links":["5b1f0c"],"compare":true,"verify":true,"unordered":true,"allowed":true`
	storedtest.RoundTrip[State](t, `{"v":1,"value":{
		"topic":"shop.orders__-b0a6e8f2","rule":"ad198b2f","above_ceiling":true,"held":1500,"had":0,"owed":{`+work+`},
		"run":{`+work+`,"version":1798171200000001,"sweep":true,"done":4096,"total":9000,"ranges":[
			{"table":{"database":"shop","table":"orders_1"},"order":"id int ,","filter":"id >= 5000","after":["7000"],"done":true}]}}}`)
}
