package change

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The expectations in this file are what release 51aad2c writes. Do not edit them to make a test pass: queues hold
// such records, other programs read them, and documents have such ids.

func TestReleasedRecords(t *testing.T) {
	for body, record := range map[string]Record{
		`{"v":1,"op":"insert","version":1798171200000001,"at":1798171199998512,"row":{"id":1}}`: {
			Op: Insert, Version: 1798171200000001, At: 1798171199998512, Row: []byte(`{"id":1}`),
		},
		`{"v":1,"op":"update","version":2,"at":1,"parents":["5b1f0c:7","5b1f0c~"],"row":{"brand_id":7}}`: {
			Op: Update, Version: 2, At: 1, Parents: []byte(`"5b1f0c:7","5b1f0c~"`), Row: []byte(`{"brand_id":7}`),
		},
		`{"v":1,"op":"read","version":3,"for":"products-20261201-093000123","key":"a \"long\" key","row":{"id":1}}`: {
			Op: Read, Version: 3, For: "products-20261201-093000123", Key: `a "long" key`, Row: []byte(`{"id":1}`),
		},
		`{"v":1,"op":"delete","version":4,"at":1}`:               {Op: Delete, Version: 4, At: 1},
		`{"v":1,"op":"rebuild","version":5}`:                     {Op: Rebuild, Version: 5},
		`{"v":1,"op":"reject","version":6,"reason":"too large"}`: {Op: Reject, Version: 6, Reason: "too large"},
		`{"v":1,"op":"reread","version":7,"at":1,"tap":2}`:       {Op: Reread, Version: 7, At: 1, Input: 2},
		`{"v":1,"op":"cascade","version":8,"at":1}`:              {Op: Cascade, Version: 8, At: 1},
		`{"v":1,"op":"follow","version":9,"at":1}`:               {Op: Follow, Version: 9, At: 1},
	} {
		var read Record
		require.NoError(t, read.Parse([]byte(body)), body)
		assert.Equal(t, record, read)
		assert.Equal(t, body, string(slices.Concat(record.AppendHead(nil), record.Row, Tail)))
	}
}

func TestReleasedDocumentIDs(t *testing.T) {
	longest := strings.Repeat("k", 512)
	assert.Equal(t, longest, string(ID([]byte(longest))))
	assert.Equal(t, "sha256:45a7c7ef95c3417e800362f5672aba16da807261fe7121f3a81b0a0fb6b9a05c", string(ID([]byte(longest+"k"))))
	assert.Equal(t, "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", string(ID(nil)))
	assert.Equal(t, "7:a%3A5%25", string(EscapePart([]byte("7:a:5%"), 2)))
	assert.Equal(t, "null-id:", NullKeyPrefix)
}
