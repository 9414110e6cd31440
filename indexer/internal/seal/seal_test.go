package seal

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/jsontext"
)

func newSealer() *Sealer { return New([]byte("the key of one index")) }

func withParents(references ...string) []byte {
	list, _ := json.Marshal(references)
	return fmt.Appendf(nil, `{"id":1,"_tailrace":{"parents":%s}}`, list)
}

// Indexes hold these texts. If one changed, a cascade would miss the documents that were written before.
func TestSealedFormIsKept(t *testing.T) {
	for plain, sealed := range map[string]string{
		"5b1f0c:7": "5b1f0c=fQngf3p2UTqIBeBKsbvOfA",
		"5b1f0c:a \"long\" key\n:über two blocks": "5b1f0c=gO0kKjHPPStT4KvKVx_bPmoiVlERe-2VNoqM-XCImNbCUU8NQEVu5Wn8bdu0ac9u",
	} {
		assert.Equal(t, sealed, newSealer().Seal(plain))
	}
}

func TestIdsOfUpToEightDigitsHaveOneLength(t *testing.T) {
	assert.Len(t, newSealer().Seal("5b1f0c:7"), 29)
	assert.Len(t, newSealer().Seal("5b1f0c:87654321"), 29)
}

func TestMarkersAndPlainReferencesOpenAsTheyAre(t *testing.T) {
	for _, stored := range []string{"5b1f0c~", "5b1f0c*", "5b1f0c:7", "5b1f0c:", "5b1f0c:YQ=="} {
		opened, ok := newSealer().Open(stored)
		assert.True(t, ok, stored)
		assert.Equal(t, stored, opened)
	}
	assert.Equal(t, "5b1f0c~", newSealer().Seal("5b1f0c~"))
}

func TestOnlyItsOwnKeyAndPrefixOpenAReference(t *testing.T) {
	sealed := newSealer().Seal("5b1f0c:7")
	for _, stored := range []string{New([]byte("another key")).Seal("5b1f0c:7"), "aaaaaa" + sealed[6:], sealed[:len(sealed)-2], "5b1f0c=", "5b1f0c=!"} {
		_, ok := newSealer().Open(stored)
		assert.False(t, ok, stored)
	}
}

func TestOnlyTheOwnFieldOfADocumentIsSealedOrOmitted(t *testing.T) {
	s := newSealer()
	const column = `"json":{"_tailrace":{"parents":["5b1f0c:7"]}}`
	for _, c := range []struct{ rendered, sealed, omitted string }{
		{`{` + column + `}`, `{` + column + `}`, `{` + column + `}`},
		{`{"_tailrace":{"parents":["5b1f0c*"]}}`, `{"_tailrace":{"parents":["5b1f0c*"]}}`, `{}`},
		{
			`{` + column + `,"_tailrace":{"parents":["5b1f0c:7","5b1f0c~"],"key":"a:b"}}`,
			`{` + column + `,"_tailrace":{"parents":["` + s.Seal("5b1f0c:7") + `","5b1f0c~"],"key":"a:b"}}`, `{` + column + `}`,
		},
	} {
		assert.Equal(t, c.sealed, string(s.AppendDocument(nil, []byte(c.rendered))))
		assert.Equal(t, c.rendered, string(New(nil).AppendDocument(nil, []byte(c.rendered))))
		assert.Equal(t, c.omitted, string(Omit([]byte(c.rendered))))
	}
}

func TestTheOrderOfPlainReferencesIsHidden(t *testing.T) {
	var plain []string
	for id := range 100 {
		plain = append(plain, fmt.Sprint("5b1f0c:", 100+id))
	}
	sealed := referencesOf(newSealer().AppendDocument(nil, withParents(plain...)))
	assert.Len(t, sealed, len(plain))
	assert.True(t, slices.IsSorted(sealed))
}

func TestCovers(t *testing.T) {
	s := newSealer()
	rendered := withParents("aaaaaa:1", "bbbbbb:2")
	for _, c := range []struct {
		name   string
		stored []byte
		want   bool
	}{
		{"plain", rendered, true},
		{"mixed, and one more", withParents(s.Seal("bbbbbb:2"), "aaaaaa:1", s.Seal("aaaaaa:9")), true},
		{"a marker for every parent", withParents("aaaaaa*", "bbbbbb:2"), true},
		{"the marker of another foreign key", withParents("aaaaaa*"), false},
		{"another parent", withParents("aaaaaa:1", s.Seal("bbbbbb:3")), false},
		{"another key", New([]byte("another key")).AppendDocument(nil, rendered), false},
		{"none", []byte(`{"id": 1}`), false},
	} {
		assert.Equal(t, c.want, s.Covers(c.stored, rendered), c.name)
	}
}

func TestSealingDoesNotAllocate(t *testing.T) {
	s, out := newSealer(), make([]byte, 0, 1024)
	list, rendered := []byte(`"aaaaaa:1","bbbbbb:a key of more than one block","bbbbbb~"`), withParents("aaaaaa:1")
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		s.AppendList(out, list)
		s.AppendDocument(out, rendered)
	}))
}

func FuzzSealAndOpen(f *testing.F) {
	for _, key := range []string{"", "7", "12345678", "a:b", "a=b", "\x00\x00", `\",`, "\xff", strings.Repeat("é", 40)} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		s, plain := newSealer(), "5b1f0c:"+key
		sealed := s.Seal(plain)
		require.Regexp(t, `^5b1f0c=[\w-]+$`, sealed)
		written := s.AppendList(nil, jsontext.AppendString(nil, []byte(plain)))
		require.Equal(t, `"`+sealed+`"`, string(written), "a cascade must search for what a writer has stored")
		opened, ok := s.Open(sealed)
		require.True(t, ok)
		if utf8.ValidString(key) {
			require.Equal(t, plain, opened)
		}
		forged, ok := s.Open("5b1f0c=" + key)
		require.False(t, ok, forged)
	})
}
