package document

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tailrace/internal/sqltext"
)

// A token is a piece of the SQL in a rule. That SQL is MySQL's to interpret: it is split only to find the columns
// that it uses, and to refuse what a change of the row would not announce.
type token struct {
	text string // as written
	name string // of an identifier, unquoted
	bare bool   // an identifier without quotes, which may be a keyword
	// spaced is set if white space stood before it. That tells .5 from . 5, and a function's call from a name.
	spaced bool
}

func (t token) is(keyword string) bool { return t.bare && strings.EqualFold(t.name, keyword) }

const maxExpressionBytes = 16 << 10

var (
	// compoundPattern matches what is one token to MySQL and several to the lexer: a decimal number or a long operator.
	compoundPattern = regexp.MustCompile(`^(?:\d+\.\d*(?:[eE][-+]?\d+)?|<=>|->>|->|[<>!:]=|<>|\|\||&&|<<|>>)`)
	// prefixPattern matches what makes the string after it hexadecimal, binary or of a character set.
	prefixPattern = regexp.MustCompile(`^(?:[xXbBnN]|_\w+)'`)
)

func lex(sql string) ([]token, error) {
	if len(sql) > maxExpressionBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxExpressionBytes)
	}
	var tokens []token
	depth, lexer := 0, sqltext.Lexer{SQL: []byte(sql)}
	for {
		t, more := scan(&lexer, sql)
		if lexer.SawComment || t.text == ";" {
			return nil, errors.New("it may hold no comment and no semicolon")
		}
		if !more {
			break
		}
		switch {
		case lexer.Unsure:
			return nil, fmt.Errorf("a quote (%c) is not closed", sql[lexer.Start])
		case t.text == "@":
			return nil, sqltext.ErrVariable
		case t.text == "(":
			depth++
		case t.text == ")":
			depth--
			if depth < 0 {
				return nil, errors.New("its parentheses do not match")
			}
		}
		tokens = append(tokens, t)
	}
	if depth != 0 || len(tokens) == 0 {
		return nil, errors.New("it is empty, or its parentheses do not match")
	}
	return tokens, requireRepeatable(tokens)
}

// scan returns the next token of the lexer's text, which is sql, or false at its end.
func scan(lexer *sqltext.Lexer, sql string) (t token, more bool) {
	previousEnd := lexer.At
	first := lexer.Scan()
	start := lexer.Start
	if compound := compoundPattern.FindString(sql[start:]); compound != "" {
		lexer.At = start + len(compound)
	} else if prefixPattern.MatchString(sql[start:]) {
		lexer.Scan()
	}
	t = token{text: sql[start:lexer.At], spaced: previousEnd > 0 && start > previousEnd}
	if first.Quote == '`' {
		t.name = first.Name()
	} else if isWord(t.text) {
		t.name, t.bare = t.text, true
	}
	return t, first.Kind != sqltext.End
}

var (
	wordPattern   = regexp.MustCompile(`^[\w$\x{80}-\x{10FFFF}]+$`)
	numberPattern = regexp.MustCompile(`^(\d+([eE]\d*)?|0x[0-9a-fA-F]+|0b[01]+)$`)
)

func isWord(text string) bool {
	return wordPattern.MatchString(text) && !numberPattern.MatchString(text)
}

func requireRepeatable(tokens []token) error {
	follows := func(i int, text string) bool { return len(tokens) > i+1 && tokens[i+1].text == text }
	for i, t := range tokens {
		switch {
		case i > 0 && tokens[i-1].text == "." && t.name != "":
			if follows(i, "(") {
				return sqltext.ErrStoredFunction
			}
		case !t.bare:
		case t.is("table") || t.is("against") && follows(i, "("), t.is("over") && !hasSubquery(tokens):
			return errors.New("it reads other rows, whose changes would be missed: use a subquery or embed for other rows")
		case sqltext.IsChangeableKeyword(t.name), follows(i, "(") && !sqltext.IsRepeatable(t.name, !follows(i+1, ")")):
			return sqltext.NotRepeatable(t.name)
		}
	}
	return nil
}

func hasSubquery(tokens []token) bool {
	return slices.ContainsFunc(tokens, func(t token) bool { return t.is("select") })
}

// identifiers lists every name in the SQL, of which some are columns.
func identifiers(sql string) (names []string, err error) {
	tokens, err := lex(sql)
	for _, t := range tokens {
		if t.name != "" {
			names = append(names, t.name)
		}
	}
	return names, err
}
