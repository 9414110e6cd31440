package stream

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/binlog/internal/sequencer"
)

// This is what release 51aad2c stores. Do not edit it to make the test pass.
func TestReleasedXANames(t *testing.T) {
	assert.Equal(t, "xa/", preparedPrefix)
	assert.Equal(t, "6aff027a316e3f8d", fingerprintTopics([]*sequencer.Topic{{Name: "shop.products"}, {Name: "shop.orders"}}))
}
