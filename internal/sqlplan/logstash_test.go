package sqlplan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"vitess.io/vitess/go/vt/sqlparser"
)

func TestOnlyThePollingOfLogstashIsDropped(t *testing.T) {
	const start = "select id from t where "
	for written, want := range map[string]string{
		"n > 1 AND UNIX_TIMESTAMP(seen) > :sql_last_value AND seen < NOW()": "n > 1 and true and true",
		"seen > :sql_last_value AND seen <= NOW() - INTERVAL 5 SECOND":      "true and true",
		"seen BETWEEN :sql_last_value AND NOW() AND n BETWEEN 1 AND 2":      "true and n between 1 and 2",
		"id > :sql_last_value LIMIT 1000":                                   "true",
		"n > 1 LIMIT :size OFFSET :offset":                                  "n > 1",
		"n > 1 LIMIT 1000":                                                  "n > 1 limit 1000",
		"seen > :sql_last_value AND published < NOW()":                      "true and published < now()",
	} {
		statement, err := parse(start + written)
		require.NoError(t, err, written)
		query, ok := statement.(*sqlparser.Select)
		require.True(t, ok)
		dropLogstashParameters(query)
		assert.Equal(t, start+want, sqlparser.String(query))
	}
}
