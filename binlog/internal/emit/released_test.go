package emit

import (
	"testing"

	"tailrace/internal/stored/storedtest"
)

// This is what release 51aad2c stores. Do not edit it to make the test pass.
func TestReleasedXATransaction(t *testing.T) {
	storedtest.RoundTrip[Prepared](t, `{"v":1,"value":{"feeds":"6aff027a316e3f8d","effects":[
		{"topic":"shop.orders","debt":{"reason":"a large XA transaction","since":"0001-01-01T00:00:00Z","stale":true,"all":true}},
		{"topic":"shop.products","op":"reread","tap":2,"key":"7"}]}}`)
}
