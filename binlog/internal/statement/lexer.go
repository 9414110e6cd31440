package statement

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	end        tokenKind = iota
	word                 // a keyword, a bare name or a number
	identifier           // certainly a name: quoted, or joined to another by a dot
	literal              // a string
	symbol               // one byte of punctuation
)

type token struct {
	kind  tokenKind
	quote byte
	text  []byte // without the quotes around it
}

// is compares with a keyword in upper case, or with a symbol.
func (t token) is(want string) bool {
	if t.kind != word && t.kind != symbol || len(t.text) != len(want) {
		return false
	}
	for i, b := range t.text {
		if 'a' <= b && b <= 'z' {
			b -= 'a' - 'A'
		}
		if b != want[i] {
			return false
		}
	}
	return true
}

func (t token) isAny(wanted ...string) bool {
	for _, want := range wanted {
		if t.is(want) {
			return true
		}
	}
	return false
}

// keyword gives a word in upper case, or "" for anything that cannot be a keyword.
func (t token) keyword() string {
	if t.kind != word || bytes.ContainsFunc(t.text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return ""
	}
	return strings.ToUpper(string(t.text))
}

// maxNameBytes is the servers' 64 characters, at 4 bytes each.
const maxNameBytes = 256

// canName allows "x" whatever the session says: a statement may be logged under another mode than it was parsed in.
func (t token) canName() bool {
	return (t.kind == word || t.kind == identifier || t.quote == '"') && len(t.text) > 0 && len(t.text) <= maxNameBytes
}

func (t token) name() string {
	if t.quote == 0 {
		return string(t.text)
	}
	quote := string(rune(t.quote))
	return strings.ReplaceAll(string(t.text), quote+quote, quote)
}

// A lexer cuts text into tokens. It is a plain value, so a copy of it can look ahead.
type lexer struct {
	sql     []byte
	at      int
	session Session
	// inLiveComment is set between /*! and */. The server blanks the ! of the ones that it did not run.
	inLiveComment bool
	// asMySQL takes /*M! ... */ for an ordinary comment.
	asMySQL, sawMariaDBComment bool
	// unsure is set once a quote or a comment may have been misread.
	unsure bool
}

func isWordByte(b byte) bool {
	return b >= utf8.RuneSelf || b == '_' || b == '$' || isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z'
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// byteAt gives 0 outside the text.
func (l *lexer) byteAt(at int) byte {
	if at < 0 || at >= len(l.sql) {
		return 0
	}
	return l.sql[at]
}

func (l *lexer) ahead(text string) bool {
	return len(l.sql)-l.at >= len(text) && string(l.sql[l.at:l.at+len(text)]) == text
}

func (l *lexer) scan() token {
	l.skipBlanks()
	start := l.at
	switch b := l.byteAt(start); {
	case start >= len(l.sql):
		return token{}
	case b == '`' || b == '"' && l.session.ANSIQuotes:
		return l.quoted(identifier, false)
	case b == '\'' || b == '"':
		return l.quoted(literal, !l.session.NoBackslashEscapes)
	case !isWordByte(b):
		l.at++
		return token{kind: symbol, text: l.sql[start:l.at]}
	}
	for isWordByte(l.byteAt(l.at)) {
		l.at++
	}
	if l.byteAt(start-1) == '.' && !isDigit(l.byteAt(start-2)) || l.byteAt(l.at) == '.' && isWordByte(l.byteAt(l.at+1)) {
		return token{kind: identifier, text: l.sql[start:l.at]}
	}
	return token{kind: word, text: l.sql[start:l.at]}
}

func (l *lexer) quoted(kind tokenKind, escapes bool) token {
	quote, start := l.sql[l.at], l.at+1
	for l.at = start; l.at < len(l.sql); l.at++ {
		b := l.sql[l.at]
		escape := b == '\\' && escapes
		if !escape && b != quote {
			continue
		}
		// In GBK, Big5 and Shift JIS, the second byte of a character may be \ or `.
		if last, size := utf8.DecodeLastRune(l.sql[:l.at]); (escape || b == '`') && last == utf8.RuneError && size == 1 {
			l.unsure = true
		}
		l.at++
		if !escape && l.byteAt(l.at) != quote {
			return token{kind: kind, quote: quote, text: l.sql[start : l.at-1]}
		}
	}
	l.at, l.unsure = len(l.sql), true
	return token{kind: kind, quote: quote, text: l.sql[start:]}
}

func (l *lexer) skipBlanks() {
	for l.at < len(l.sql) {
		switch b := l.sql[l.at]; {
		case b <= ' ':
			l.at++
		case b == '#' || l.ahead("--") && (l.byteAt(l.at+2) <= ' ' || l.byteAt(l.at+2) == 0x7F):
			l.skipPast("\n")
		case l.ahead("/*"):
			l.at += len("/*")
			l.comment()
		case l.inLiveComment && l.ahead("*/"):
			l.at, l.inLiveComment = l.at+len("*/"), false
		default:
			return
		}
	}
}

func (l *lexer) comment() {
	if l.ahead("M!") && !l.asMySQL {
		l.at, l.sawMariaDBComment = l.at+1, true
	}
	if !l.ahead("!") {
		l.unsure = !l.skipPast("*/") || l.unsure
		return
	}
	l.at, l.inLiveComment = l.at+1, true
	digits := 0
	for digits < 6 && isDigit(l.byteAt(l.at+digits)) {
		digits++
	}
	if digits >= 5 { // fewer are no version, but part of the statement
		l.at += digits
	}
}

func (l *lexer) skipPast(closing string) bool {
	_, rest, found := bytes.Cut(l.sql[l.at:], []byte(closing))
	l.at = len(l.sql) - len(rest)
	return found
}
