package filter

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/queue/internal/record"
)

// Limits of a filter.
const (
	MaxBytes = 16 << 10
	MaxDepth = 64
)

var keywords = strings.Fields("AND OR NOT IS NULL TRUE FALSE BETWEEN IN CONTAINS STARTSWITH ENDSWITH LIKE")

// A parser descends recursively. Its first error ends the input, so that every loop stops.
type parser struct {
	text  string
	token token
	next  int
	depth int
	err   error
}

func parse(text string) (node, error) {
	p := &parser{text: text}
	p.advance()
	root := p.or()
	if p.token.kind != endToken {
		p.fail("AND, OR or the end")
	}
	return root, p.err
}

func (p *parser) advance() { p.token, p.next = lex(p.text, p.next) }

func (p *parser) fail(expected string) {
	found := "the end"
	if p.token.kind != endToken {
		found = fmt.Sprintf("%.20q", p.token.text)
	}
	if p.err == nil {
		p.err = record.Invalid("the filter has %s at byte %d, where it needs %s", found, p.token.at+1, expected)
	}
	p.token, p.next = token{at: len(p.text)}, len(p.text)
}

// accept consumes a keyword or a symbol if it comes next.
func (p *parser) accept(text string) bool {
	found := (p.token.kind == wordToken || p.token.kind == symbolToken) && strings.EqualFold(p.token.text, text)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.fail(text)
	}
}

func (p *parser) or() node  { return p.chain("OR", yes, p.and) }
func (p *parser) and() node { return p.chain("AND", no, p.term) }

func (p *parser) chain(keyword string, decisive truth, part func() node) node {
	parts := []node{part()}
	for p.accept(keyword) {
		parts = append(parts, part())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return junction{decisive, parts}
}

func (p *parser) term() node {
	if p.depth++; p.depth > MaxDepth {
		p.fail(fmt.Sprintf("no more than %d levels of nesting", MaxDepth))
	}
	defer func() { p.depth-- }()
	switch {
	case p.accept("NOT"):
		return negation{p.term()}
	case p.accept("("):
		inner := p.or()
		p.expect(")")
		return inner
	}
	return p.predicate(p.operand())
}

func (p *parser) predicate(left operand) node {
	switch {
	case p.accept("="):
		return comparison{left, equal, p.operand()}
	case p.accept("<>") || p.accept("!="):
		return negation{comparison{left, equal, p.operand()}}
	case p.accept("IS"):
		negated := p.accept("NOT")
		p.expect("NULL")
		return negateIf(negated, nullTest{left})
	}
	for symbol, wanted := range map[string]order{"<": less, "<=": less | equal, ">": greater, ">=": greater | equal} {
		if left.numeric() && p.accept(symbol) {
			return comparison{left, wanted, p.number()}
		}
	}
	negated := p.accept("NOT")
	if test := p.negatable(left, negated); test != nil {
		return test
	}
	if negated || left.kind == textOperand || left.kind == numberOperand {
		p.fail("a comparison")
	}
	return comparison{left, equal, operand{kind: booleanOperand, text: "true"}}
}

func (p *parser) negatable(left operand, negated bool) node {
	if left.numeric() && p.accept("BETWEEN") {
		low := p.number()
		p.expect("AND")
		return negateIf(negated, junction{no, []node{comparison{left, greater | equal, low}, comparison{left, less | equal, p.number()}}})
	}
	if p.accept("IN") {
		p.expect("(")
		values := map[string]bool{p.string(): true}
		for p.accept(",") {
			values[p.string()] = true
		}
		p.expect(")")
		return negateIf(negated, membership{left, values})
	}
	for keyword, test := range substringTests {
		if p.accept(keyword) {
			return substring{left, test, p.string(), negated}
		}
	}
	return nil
}

var substringTests = map[string]func(text, part string) bool{
	"CONTAINS": strings.Contains, "STARTSWITH": strings.HasPrefix, "ENDSWITH": strings.HasSuffix,
}

func negateIf(negated bool, inner node) node {
	if negated {
		return negation{inner}
	}
	return inner
}

func (p *parser) string() string {
	if p.token.kind != stringToken {
		p.fail("a string in single quotes")
	}
	defer p.advance()
	return p.token.text
}

func (p *parser) number() operand {
	if p.token.kind == stringToken || p.token.kind == wordToken && slices.Contains(keywords, strings.ToUpper(p.token.text)) {
		p.fail("a number")
	}
	return p.operand()
}

func (p *parser) operand() operand {
	sign := ""
	if p.accept("-") {
		sign = "-"
	} else if p.accept("+") {
		sign = "+"
	}
	t, upper := p.token, strings.ToUpper(p.token.text)
	var result operand
	switch _, isNumber := parseNumber(t.text); {
	case t.kind == numberToken && isNumber:
		result = operand{numberOperand, sign + t.text}
	case sign != "":
		p.fail("a number")
	case t.kind == stringToken:
		result = operand{textOperand, t.text}
	case t.kind == wordToken && (upper == "TRUE" || upper == "FALSE"):
		result = operand{booleanOperand, t.text}
	case t.kind == wordToken && upper == "NULL":
	case t.kind == nameToken || t.kind == wordToken && !slices.Contains(keywords, upper):
		result = operand{propertyOperand, t.text}
	default:
		p.fail("a property or a value")
	}
	p.advance()
	return result
}
