package sqltext

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQuotesAndCommentsAreReadAsMySQLReadsThem(t *testing.T) {
	l := Lexer{SQL: []byte("a /* b */ `c``d`.e -- f\n'g''\\n' /*!50100 h */ --1")}
	var kinds []Kind
	var texts []string
	for token := l.Scan(); token.Kind != End; token = l.Scan() {
		text := token.Name()
		if token.Kind == Literal {
			text = token.Value()
		}
		kinds, texts = append(kinds, token.Kind), append(texts, text)
	}
	assert.Equal(t, []string{"a", "c`d", ".", "e", "g'\n", "h", "-", "-", "1"}, texts)
	assert.Equal(t, []Kind{Word, Identifier, Symbol, Identifier, Literal, Word, Symbol, Symbol, Word}, kinds)
	assert.True(t, l.SawComment)
	assert.False(t, l.Unsure)
}

func FuzzScanAlwaysMovesForward(f *testing.F) {
	for _, sql := range []string{"a.b 'c\\", "`", "/*M!100301 x */ /*", "# a\n\"b\""} {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		l := Lexer{SQL: []byte(sql)}
		for before := 0; l.Scan().Kind != End; before = l.At {
			require.True(t, before <= l.Start && l.Start < l.At && l.At <= len(sql), "%d to %d after %d", l.Start, l.At, before)
		}
		require.Equal(t, len(sql), l.At)
	})
}
