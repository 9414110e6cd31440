package catalog

import (
	"encoding/hex"
	"strings"
)

type tokenKind uint8

const (
	bare       tokenKind = iota // a word or a punctuation mark
	identifier                  // in backticks
	literal
)

// A token is a piece of SQL as the server prints it, with quoting undone.
type token struct {
	kind tokenKind
	text string
}

type tokens []token

const punctuation = "(),."

// tokenize cuts up SQL that the server printed. Its only comments are version comments, whose marks pass as words.
func tokenize(sql string) tokens {
	var all tokens
	for sql != "" {
		next := token{}
		switch {
		case sql[0] == ' ' || sql[0] == '\n':
			sql = sql[1:]
			continue
		case sql[0] == '`':
			next.kind = identifier
			next.text, sql = unquote(sql)
		case sql[0] == '\'':
			next.kind = literal
			next.text, sql = unquote(sql)
		case strings.HasPrefix(sql, "x'"): // a label of the binary charset
			next.kind = literal
			next.text, sql = unquote(sql[1:])
			if raw, err := hex.DecodeString(next.text); err == nil {
				next.text = string(raw)
			}
		default:
			end := strings.IndexAny(sql, " \n`'"+punctuation)
			if end < 0 {
				end = len(sql)
			}
			next.text, sql = sql[:max(end, 1)], sql[max(end, 1):]
		}
		all = append(all, next)
	}
	return all
}

var unescaped = map[byte]byte{'0': 0, 'n': '\n', 'r': '\r', 'Z': 0x1a}

// unquote reads up to the partner of the quote that sql starts with.
func unquote(sql string) (text, rest string) {
	quote := sql[0]
	var out []byte
	for at := 1; at < len(sql); at++ {
		b, last := sql[at], at == len(sql)-1
		switch {
		case b == quote && (last || sql[at+1] != quote):
			return string(out), sql[at+1:]
		case b == quote:
			at++
		case b == '\\' && quote == '\'' && !last:
			at++
			b = sql[at]
			if meant, ok := unescaped[b]; ok {
				b = meant
			}
		}
		out = append(out, b)
	}
	return string(out), ""
}

func (ts tokens) text(at int) string {
	if at >= len(ts) {
		return ""
	}
	return ts[at].text
}

// startsWith matches unquoted words and marks.
func (ts tokens) startsWith(words ...string) bool {
	for i, word := range words {
		if i >= len(ts) || ts[i].kind != bare || ts[i].text != word {
			return false
		}
	}
	return true
}

// after gives what follows the first run of these words, or nil.
func (ts tokens) after(words ...string) tokens {
	for i := range ts {
		if ts[i:].startsWith(words...) {
			return ts[i+len(words):]
		}
	}
	return nil
}

// firstList gives the comma-separated items within the first parentheses.
func (ts tokens) firstList() []tokens {
	var items []tokens
	inside := ts.after("(")
	depth, start := 0, 0
	for i := range inside {
		switch rest := inside[i:]; {
		case rest.startsWith("("):
			depth++
		case rest.startsWith(")") && depth == 0:
			return append(items, inside[start:i])
		case rest.startsWith(")"):
			depth--
		case rest.startsWith(",") && depth == 0:
			items, start = append(items, inside[start:i]), i+1
		}
	}
	return items
}
