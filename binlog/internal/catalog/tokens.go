package catalog

import (
	"encoding/hex"
	"strings"

	"tailrace/internal/sqltext"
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

// tokenize cuts up SQL that the server printed.
func tokenize(sql string) (all tokens) {
	lexer := sqltext.Lexer{SQL: []byte(sql)}
	for t := lexer.Scan(); t.Kind != sqltext.End; t = lexer.Scan() {
		switch {
		case t.Is("X") && strings.HasPrefix(sql[lexer.At:], "'"): // a label of the binary charset
			digits := lexer.Scan().Value()
			raw, _ := hex.DecodeString(digits) // the server prints whole bytes
			all = append(all, token{literal, string(raw)})
		case t.Kind == sqltext.Literal:
			all = append(all, token{literal, t.Value()})
		case t.Kind == sqltext.Identifier:
			all = append(all, token{identifier, t.Name()})
		default:
			all = append(all, token{bare, t.Name()})
		}
	}
	return all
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
