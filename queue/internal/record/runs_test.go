package record

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARunIsAHundredNumbersOfFourDigitsOrMore(t *testing.T) {
	together := func(a, b string) bool { return RunHash([]byte(a)) == RunHash([]byte(b)) }
	assert.True(t, together("1200", "1299"))
	assert.True(t, together("orders_07:51200", "orders_07:51299"))
	assert.False(t, together("1299", "1300"))
	assert.False(t, together("120", "121"))
	assert.False(t, together("sku-1a00", "sku-1a01"))
}
