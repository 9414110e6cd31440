// Package sqltext cuts MySQL's SQL into tokens. It is the one place that knows how quotes, escapes and comments are
// written: in the binlog's statements, in what SHOW CREATE TABLE prints, and in a rule's expressions.
package sqltext

import (
	"bytes"
	"unicode/utf8"
)

// A Lexer cuts text into tokens. It is a plain value, so a copy of it can look ahead.
type Lexer struct {
	SQL []byte
	// ANSIQuotes and NoBackslashEscapes are the parts of sql_mode that change how quotes are read.
	ANSIQuotes, NoBackslashEscapes bool
	// AsMySQL takes /*M! ... */ for an ordinary comment.
	AsMySQL bool

	// The last token is SQL[Start:At], with its quotes. A caller may raise At to skip some text.
	Start, At int

	SawComment, SawMariaDBComment bool
	// Unsure is set once a quote or a comment may have been misread.
	Unsure bool

	// inLiveComment is set between /*! and */. The server blanks the ! of the ones that it did not run.
	inLiveComment bool
}

func isWordByte(b byte) bool {
	return b >= utf8.RuneSelf || b == '_' || b == '$' || isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z'
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// byteAt gives 0 outside the text.
func (l *Lexer) byteAt(at int) byte {
	if at < 0 || at >= len(l.SQL) {
		return 0
	}
	return l.SQL[at]
}

func (l *Lexer) ahead(text string) bool {
	return len(l.SQL)-l.At >= len(text) && string(l.SQL[l.At:l.At+len(text)]) == text
}

// Scan returns the next token, or one of the kind End.
func (l *Lexer) Scan() Token {
	l.skipBlanks()
	l.Start = l.At
	start := l.At
	switch b := l.byteAt(start); {
	case start >= len(l.SQL):
		return Token{}
	case b == '`' || b == '"' && l.ANSIQuotes:
		return l.quoted(Identifier, false)
	case b == '\'' || b == '"':
		return l.quoted(Literal, !l.NoBackslashEscapes)
	case !isWordByte(b):
		l.At++
		return Token{Kind: Symbol, Text: l.SQL[start:l.At]}
	}
	for isWordByte(l.byteAt(l.At)) {
		l.At++
	}
	if l.byteAt(start-1) == '.' && !isDigit(l.byteAt(start-2)) || l.byteAt(l.At) == '.' && isWordByte(l.byteAt(l.At+1)) {
		return Token{Kind: Identifier, Text: l.SQL[start:l.At]}
	}
	return Token{Kind: Word, Text: l.SQL[start:l.At]}
}

func (l *Lexer) quoted(kind Kind, escapes bool) Token {
	quote, start := l.SQL[l.At], l.At+1
	for l.At = start; l.At < len(l.SQL); l.At++ {
		b := l.SQL[l.At]
		escape := b == '\\' && escapes
		if !escape && b != quote {
			continue
		}
		// In GBK, Big5 and Shift JIS, the second byte of a character may be \ or `.
		if last, size := utf8.DecodeLastRune(l.SQL[:l.At]); (escape || b == '`') && last == utf8.RuneError && size == 1 {
			l.Unsure = true
		}
		l.At++
		if !escape && l.byteAt(l.At) != quote {
			return Token{Kind: kind, Quote: quote, Text: l.SQL[start : l.At-1]}
		}
	}
	l.At, l.Unsure = len(l.SQL), true
	return Token{Kind: kind, Quote: quote, Text: l.SQL[start:]}
}

func (l *Lexer) skipBlanks() {
	for l.At < len(l.SQL) {
		switch b := l.SQL[l.At]; {
		case b <= ' ':
			l.At++
		case b == '#' || l.ahead("--") && (l.byteAt(l.At+2) <= ' ' || l.byteAt(l.At+2) == 0x7F):
			l.SawComment = true
			l.skipPast("\n")
		case l.ahead("/*"):
			l.At, l.SawComment = l.At+len("/*"), true
			l.comment()
		case l.inLiveComment && l.ahead("*/"):
			l.At, l.inLiveComment = l.At+len("*/"), false
		default:
			return
		}
	}
}

func (l *Lexer) comment() {
	if l.ahead("M!") && !l.AsMySQL {
		l.At, l.SawMariaDBComment = l.At+1, true
	}
	if !l.ahead("!") {
		l.Unsure = !l.skipPast("*/") || l.Unsure
		return
	}
	l.At, l.inLiveComment = l.At+1, true
	digits := 0
	for digits < 6 && isDigit(l.byteAt(l.At+digits)) {
		digits++
	}
	if digits >= 5 { // fewer are no version, but part of the statement
		l.At += digits
	}
}

func (l *Lexer) skipPast(closing string) bool {
	_, rest, found := bytes.Cut(l.SQL[l.At:], []byte(closing))
	l.At = len(l.SQL) - len(rest)
	return found
}
