package drift

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/change"
)

func pairsOf(storage Storage, wanted, stored string, unordered ...string) (fields []change.ComparedField, differing, omitted int) {
	differences := []change.Field{{}}
	if wanted != "" && stored != "" {
		differences = storage.Fields([]byte(wanted), []byte(stored), unordered...)
	}
	return Pairing{Wanted: []byte(wanted), Stored: []byte(stored), Unordered: unordered, Differences: differences, Internal: "_own"}.Pairs()
}

func TestPairsMarkWhatFieldsFinds(t *testing.T) {
	t.Parallel()
	text := func(value *string) string {
		if value == nil {
			return "-"
		}
		return *value
	}
	for name, c := range map[string]struct {
		storage              Storage
		wanted, stored, want string
	}{
		"long numbers": {
			wanted: `{"n":18446744073709551615,"p":1.50}`, stored: `{"n":18446744073709551614,"p":1.5}`,
			want: "n 18446744073709551615 != 18446744073709551614; p 1.50 = 1.5",
		},
		"null is not absent": {wanted: `{"a":null,"b":"<"}`, stored: `{"b":"<","c":{}}`, want: `a null != -; b "<" = "<"; c - != {}`},
		"one element": {
			wanted: `{"v":[{"s":1},{"s":2}]}`, stored: `{"v":[{"s":1},{"s":3}]}`, want: "v[0].s 1 = 1; v[1].s 2 != 3",
		},
		"a lost element":    {wanted: `{"v":[1,2,3]}`, stored: `{"v":[1,3]}`, want: "v[0] 1 = 1; v[1] 2 != -; v[2] 3 = 3"},
		"an extra element":  {wanted: `{"v":[]}`, stored: `{"v":[{"s":1}]}`, want: "v[0].s - != 1"},
		"another type":      {wanted: `{"v":{"s":1},"w":[]}`, stored: `{"v":[1],"w":{}}`, want: `v {"s":1} != [1]; w [] != {}`},
		"no order":          {wanted: `{"set":[2,1]}`, stored: `{"set":[1,2]}`, want: "set[0] 1 = 1; set[1] 2 = 2"},
		"an ingested field": {storage: Storage{Ingested: true}, wanted: `{"a":1}`, stored: `{"a":1,"at":2}`, want: "a 1 = 1; at - ~ 2"},
		"a missing one":     {wanted: `{"a":[1],"_own":{"p":1}}`, want: "a[0] 1 != -"},
		"an extra one":      {stored: `{"a":{"b":1}}`, want: "a.b - != 1"},
		"the internal one":  {wanted: `{"_own":{"p":1}}`, stored: `{"_own":{"p":2}}`, want: "_own.p 1 != 2"},
	} {
		fields, differing, omitted := pairsOf(c.storage, c.wanted, c.stored, "set")
		var lines []string
		for _, field := range fields {
			sign := "="
			if field.Differs {
				sign = "!="
			} else if field.Ignored {
				sign = "~"
			}
			lines = append(lines, fmt.Sprint(field.Path, " ", text(field.MySQL), " ", sign, " ", text(field.Index)))
		}
		assert.Equal(t, c.want, strings.Join(lines, "; "), name)
		assert.Equal(t, strings.Count(c.want, "!="), differing, name)
		assert.Zero(t, omitted, name)
	}
}

func TestPairsOfALargeDocumentKeepItsDifferences(t *testing.T) {
	t.Parallel()
	document := func(word string) string {
		padding := strings.Repeat("é", 50_001)
		return `{"list":[` + strings.Repeat("0,", 4999) + `0],"text":"` + padding + word + padding + `"}`
	}
	fields, differing, omitted := pairsOf(Storage{}, document("new"), document("old"))
	require.Len(t, fields, maxPairs)
	assert.Equal(t, []int{1, 5001 - maxPairs}, []int{differing, omitted})
	last := fields[maxPairs-1]
	assert.True(t, last.Differs && last.Cut)
	assert.Regexp(t, "^…é+newé+…$", *last.MySQL)
	assert.Regexp(t, "^…é+oldé+…$", *last.Index)
	assert.True(t, utf8.ValidString(*last.Index) && len(*last.Index) < maxTextBytes+10)

	fields, differing, omitted = pairsOf(Storage{}, document("new"), "")
	assert.Equal(t, []int{maxPairs, 5001, 5001 - maxPairs}, []int{len(fields), differing, omitted})
}
