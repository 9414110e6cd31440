package binlog

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The expectations in the files of this name are what release 51aad2c stores. Do not edit them to make a test pass:
// data directories, Kafka topics and documents that hold them are in use.

func TestReleasedNames(t *testing.T) {
	assert.Equal(t, "shop.products.work", WorkTopic("shop.products"))
	assert.Equal(t, "tailrace.source.shop.products", WorkGroup("shop.products"))
}
