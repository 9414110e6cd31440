package jsontext

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestEscapes(t *testing.T) {
	assert.Equal(t, `x"\"\\/\b\f\n\r\t\u0000\u001f<é🙂��"`, string(AppendString([]byte("x"), []byte("\"\\/\b\f\n\r\t\x00\x1f<é🙂\xf0\x9f"))))
}

func requireReadsBack(t *testing.T, text string) {
	out := AppendString(nil, []byte(text))
	var back string
	if err := json.Unmarshal(out, &back); err != nil || !utf8.Valid(out) || back != string([]rune(text)) {
		t.Fatalf("%q became %q: %v", text, out, err)
	}
}

func TestEveryByteAtEveryPlaceInAWord(t *testing.T) {
	for b := range 256 {
		for before := range 18 {
			for after := range 10 {
				requireReadsBack(t, strings.Repeat("a", before)+string([]byte{byte(b)})+strings.Repeat("#", after))
			}
		}
	}
}

func FuzzAppendString(f *testing.F) {
	f.Add("plain text, then \"é\" 中\xed\xa0\x80\n")
	f.Fuzz(requireReadsBack)
}
