package change

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/schema"
)

func TestAKeyTellsItsTable(t *testing.T) {
	table := schema.Name{Database: "a:b%", Table: "c:d"}
	for pattern, prefix := range map[schema.Name]string{
		{Database: "*", Table: "*"}: "a%3Ab%25:c%3Ad:", {Database: "*", Table: "c:d"}: "a%3Ab%25:", {Database: "a:b%", Table: "*"}: "c%3Ad:",
	} {
		assert.Equal(t, prefix, string(KeyPrefix(pattern, table)))
		for _, key := range []string{prefix + "1:2", NullKeyPrefix + prefix + "1"} {
			found, known := TableOf(pattern, key)
			assert.True(t, known)
			assert.Equal(t, table, found)
		}
		_, known := TableOf(pattern, "17")
		assert.False(t, known)
	}
}
