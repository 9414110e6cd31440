package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRunsOfIntegersBecomeRanges(t *testing.T) {
	for literals, condition := range map[string]string{
		"3 1 2 2":               "id IN (1,2,3)",
		"4 3 2 1 0 -1 -2 -3":    "id BETWEEN -3 AND 4",
		"1 2 3 4 5 6 7 8 10 11": "(id BETWEEN 1 AND 8 OR id IN (10,11))",
		"18446744073709551615 9223372036854775807": "id IN (18446744073709551615,9223372036854775807)",
	} {
		assert.Equal(t, condition, anyInteger("id", strings.Fields(literals)))
	}
}
