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

// changeable lists what gives another result for the same row.
var changeable = strings.Fields(`now sysdate curdate curtime rand uuid uuid_short random_bytes user session_user system_user database schema
	connection_id last_insert_id row_count found_rows version sleep benchmark get_lock release_lock is_free_lock is_used_lock load_file nextval lastval
	current_role`)

var changeableWithoutCall = strings.Fields(`current_timestamp current_date current_time localtime localtimestamp
	utc_timestamp utc_date utc_time current_user`)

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
			return nil, errors.New("a variable can change while the row does not: write its value")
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

var errStoredFunction = errors.New("a stored function may read other rows, or be replaced, while the row stays the same: write out its expression")

func requireRepeatable(tokens []token) error {
	follows := func(i int, texts ...string) bool {
		return len(tokens) > i+len(texts) && slices.EqualFunc(tokens[i+1:][:len(texts)], texts, func(t token, text string) bool { return t.text == text })
	}
	for i, t := range tokens {
		word := strings.ToLower(t.name)
		switch {
		case i > 0 && tokens[i-1].text == "." && t.name != "":
			if follows(i, "(") {
				return errStoredFunction
			}
		case !t.bare:
		case word == "select" || word == "table" || word == "over" || word == "against" && follows(i, "("):
			return errors.New("it reads other rows, whose changes would be missed: use embed for another table")
		case slices.Contains(changeableWithoutCall, word), slices.Contains(changeable, word) && follows(i, "("),
			word == "unix_timestamp" && follows(i, "(", ")"):
			return fmt.Errorf("%s changes while the row does not, and nothing would update the document: index the column, and compare in the search",
				strings.ToUpper(word))
		}
	}
	return nil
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
