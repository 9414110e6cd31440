package sqltext

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Kind is a class of tokens.
type Kind uint8

// The kinds.
const (
	End        Kind = iota
	Word            // a keyword, a bare name or digits
	Identifier      // certainly a name: quoted, or joined to another by a dot
	Literal         // a string
	Symbol          // one byte of punctuation
)

// A Token points into the lexer's text.
type Token struct {
	Kind  Kind
	Quote byte
	Text  []byte // without the quotes around it
}

// Is compares with a keyword in upper case, or with a symbol.
func (t Token) Is(want string) bool {
	if t.Kind != Word && t.Kind != Symbol || len(t.Text) != len(want) {
		return false
	}
	for i, b := range t.Text {
		if 'a' <= b && b <= 'z' {
			b -= 'a' - 'A'
		}
		if b != want[i] {
			return false
		}
	}
	return true
}

// IsAny is Is for several keywords or symbols.
func (t Token) IsAny(wanted ...string) bool { return slices.ContainsFunc(wanted, t.Is) }

// Keyword gives a word in upper case, or "" for anything that cannot be a keyword.
func (t Token) Keyword() string {
	if t.Kind != Word || bytes.ContainsFunc(t.Text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return ""
	}
	return strings.ToUpper(string(t.Text))
}

// maxNameBytes is the servers' 64 characters, at 4 bytes each.
const maxNameBytes = 256

// CanName reports whether the token could be a name. It allows "x" whatever the mode is, because a statement may be
// logged under another mode than it was parsed in.
func (t Token) CanName() bool {
	return (t.Kind == Word || t.Kind == Identifier || t.Quote == '"') && len(t.Text) > 0 && len(t.Text) <= maxNameBytes
}

// Name returns the token as a name, in which a doubled quote stands for one.
func (t Token) Name() string {
	if t.Quote == 0 {
		return string(t.Text)
	}
	quote := string(rune(t.Quote))
	return strings.ReplaceAll(string(t.Text), quote+quote, quote)
}

// escapes are those that the server prints. Any other byte after a backslash stands for itself.
var escapes = map[byte]byte{'0': 0, 'n': '\n', 'r': '\r', 'Z': 0x1a}

// Value returns what a literal that the server has printed stands for.
func (t Token) Value() string {
	value := make([]byte, 0, len(t.Text))
	for at := 0; at < len(t.Text); at++ {
		b := t.Text[at]
		if (b == t.Quote || b == '\\') && at+1 < len(t.Text) {
			at++
			meant, isEscape := escapes[t.Text[at]]
			if !isEscape {
				meant = t.Text[at]
			}
			b = meant
		}
		value = append(value, b)
	}
	return string(value)
}
