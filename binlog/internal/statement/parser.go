package statement

import (
	"slices"

	"tailrace/internal/schema"
)

// A parser stands on one token, and gathers what the statement touches.
type parser struct {
	lexer
	token  token
	result Statement
	places map[schema.Name]int // in result.Tables
	// lost is set when the grammar was not as expected in a place that may name a table.
	lost bool
}

func (p *parser) advance() { p.token = p.scan() }

func (p *parser) peek() token {
	ahead := p.lexer
	return ahead.scan()
}

func (p *parser) atEnd() bool { return p.token.kind == end || p.token.is(";") && p.peek().kind == end }

// accept passes the tokens if all of them come next, in this order.
func (p *parser) accept(sequence ...string) bool {
	if !p.token.is(sequence[0]) {
		return false
	}
	savedLexer, savedToken := p.lexer, p.token
	for _, want := range sequence {
		if !p.token.is(want) {
			p.lexer, p.token = savedLexer, savedToken
			return false
		}
		p.advance()
	}
	return true
}

// acceptAny passes the next token if it is one of these.
func (p *parser) acceptAny(wanted ...string) bool {
	found := p.token.isAny(wanted...)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) skipAll(modifiers ...string) {
	for p.token.isAny(modifiers...) {
		p.advance()
	}
}

// skip passes one token, or a whole group in parentheses.
func (p *parser) skip() {
	for depth := 0; p.token.kind != end; {
		if p.token.is("(") {
			depth++
		} else if p.token.is(")") {
			depth--
		}
		if p.advance(); depth <= 0 {
			return
		}
	}
	p.lost = true
}

// seek passes everything up to and with these tokens, looking outside parentheses only.
func (p *parser) seek(sequence ...string) bool {
	for p.token.kind != end {
		if p.accept(sequence...) {
			return true
		}
		p.skip()
	}
	return false
}

// skipWait passes MariaDB's lock timeout.
func (p *parser) skipWait() {
	if !p.accept("WAIT") {
		p.accept("NOWAIT")
		return
	}
	p.accept("+")
	if p.advance(); p.accept(".") {
		p.advance()
	}
}

// dotted reads a name of any number of parts. It passes a leading dot and a final .*, which say nothing.
func (p *parser) dotted() []string {
	var parts []string
	p.accept(".")
	for p.token.canName() {
		parts = append(parts, p.token.name())
		if p.advance(); !p.accept(".") || p.accept("*") {
			break
		}
	}
	return parts
}

func (p *parser) tableName() schema.Name {
	parts := p.dotted()
	if len(parts) == 0 || len(parts) > 2 {
		p.lost = true
		return schema.Name{}
	}
	return p.qualify(parts)
}

func (p *parser) qualify(parts []string) schema.Name {
	if len(parts) == 1 {
		return schema.Name{Database: p.session.Database, Table: parts[0]}
	}
	return schema.Name{Database: parts[0], Table: parts[1]}
}

func (p *parser) columnName() string {
	parts := p.dotted()
	if parts == nil {
		p.lost = true
		return ""
	}
	return parts[len(parts)-1]
}

// touch adds to what is known of a table, never taking back what was said of it before.
func (p *parser) touch(touch Touch) {
	at, known := p.places[touch.Name]
	if !known {
		if p.places == nil {
			p.places = map[schema.Name]int{}
		}
		at, p.places[touch.Name] = len(p.result.Tables), len(p.result.Tables)
		p.result.Tables = append(p.result.Tables, Touch{Name: touch.Name, SameLayout: true})
	}
	sum := &p.result.Tables[at]
	sum.Rows = sum.Rows || touch.Rows
	sum.Replaced, sum.Modified = union(sum.Replaced, touch.Replaced), union(sum.Modified, touch.Modified)
	sum.SameLayout = sum.SameLayout && touch.SameLayout && !sum.Rows && sum.Replaced == nil && sum.Modified == nil
}

func union(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// touchRows reads the name of a table whose rows may change.
func (p *parser) touchRows() { p.touch(Touch{Name: p.tableName(), Rows: true}) }

// touchEach reads a list of tables, to each of which the same happens.
func (p *parser) touchEach(effect Touch) {
	for more := true; more; more = p.accept(",") {
		effect.Name = p.tableName()
		p.touch(effect)
	}
}

// finish gives the kind, unless a part that matters was not understood.
func (p *parser) finish(kind Kind) Kind {
	if p.lost || p.unsure {
		return Unknown
	}
	return kind
}

// finishAtEnd is finish for a statement that must be over by now.
func (p *parser) finishAtEnd(kind Kind) Kind {
	p.lost = p.lost || !p.atEnd()
	return p.finish(kind)
}
