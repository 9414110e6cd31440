package filter

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	nameToken // in double quotes, so never a keyword
	stringToken
	numberToken
	symbolToken
	badToken
)

type token struct {
	kind tokenKind
	text string
	at   int
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

// lex returns the token that starts at or after an index of text, and the index after it.
func lex(text string, at int) (token, int) {
	rest := strings.TrimLeftFunc(text[at:], unicode.IsSpace)
	at = len(text) - len(rest)
	if rest == "" {
		return token{endToken, "", at}, at
	}
	first, length := utf8.DecodeRuneInString(rest)
	kind := badToken
	switch {
	case first == '\'':
		return lexQuoted(stringToken, text, at)
	case first == '"':
		return lexQuoted(nameToken, text, at)
	case isDigit(first) || first == '.':
		kind, length = numberToken, numberLength(rest)
	case unicode.IsLetter(first) || first == '_' || first == '$':
		kind, length = wordToken, len(rest)-len(strings.TrimLeftFunc(rest, func(r rune) bool {
			return unicode.IsLetter(r) || isDigit(r) || strings.ContainsRune("_$.", r)
		}))
	case len(rest) > 1 && (rest[:2] == "<=" || rest[:2] == ">=" || rest[:2] == "<>" || rest[:2] == "!="):
		kind, length = symbolToken, 2
	case strings.ContainsRune("=<>(),+-", first):
		kind = symbolToken
	}
	return token{kind, rest[:length], at}, at + length
}

func numberLength(text string) int {
	for i, r := range text {
		signOfExponent := (r == '+' || r == '-') && (text[i-1] == 'e' || text[i-1] == 'E')
		if !isDigit(r) && r != '.' && r != 'e' && r != 'E' && !signOfExponent {
			return i
		}
	}
	return len(text)
}

// lexQuoted reads up to the closing quote. A doubled quote stands for one.
func lexQuoted(kind tokenKind, text string, at int) (token, int) {
	quote := text[at : at+1]
	for end := at + 1; ; end++ {
		next := strings.Index(text[end:], quote)
		if next < 0 {
			return token{badToken, quote, at}, len(text)
		}
		if end += next + 1; !strings.HasPrefix(text[end:], quote) {
			return token{kind, strings.ReplaceAll(text[at+1:end-1], quote+quote, quote), at}, end
		}
	}
}
