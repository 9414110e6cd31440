package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryValueOfALargeMapReadsAsItWasPut(t *testing.T) {
	m, want, random := New(), map[string]string{}, rand.New(rand.NewPCG(1, 2))
	for i := range 3 * compressFrom {
		value := fmt.Appendf(nil, "%0*d", random.IntN(2*minCompressedBytes), i)
		if i%2 == 0 { // these do not compress, so the dictionary is renewed several times
			for range random.IntN(200) {
				value = append(value, byte(random.Uint32()))
			}
		}
		if i%500 == 0 {
			value = fmt.Appendf(nil, "%0*d", maxCompressedBytes-i%1000/500, i)
		}
		key := fmt.Sprint("k", i)
		m.Put([]byte(key), value)
		want[key] = string(value)
	}
	assert.Equal(t, want, maps.Collect(m.View().Under("k")))
	scanned := map[string]string{}
	require.NoError(t, m.View().Scan("k", true, func(name string, value []byte) error {
		scanned["k"+name] = string(value)
		assert.Equal(t, value, m.View().Find("k", [][]byte{[]byte(name)})[name])
		return nil
	}))
	assert.Equal(t, want, scanned)
}

func TestSimilarValuesTakeAFractionOfTheirSize(t *testing.T) {
	messages := []string{
		"document_parsing_exception: failed to parse field [price] of type [long] in document with id '%d'. Preview of the field's value: 'free'",
		"MySQL cannot evaluate the rule for this row: error 1411 (HY000): Incorrect string value: '%d' for function bin_to_uuid, in the field ref",
	}
	m, put, kept := New(), 0, 0
	for i := range compressFrom {
		m.Put(fmt.Append(nil, "other/", i), nil)
	}
	for i := range 5000 {
		value := fmt.Appendf(nil, messages[i%2], i)
		m.Put(fmt.Append(nil, "similar/", i), value)
		put += len(value)
	}
	for e := range m.View().entries("similar/") {
		kept += len(e.text) - e.keyBytes
	}
	assert.Less(t, kept, put/4)
}
