package statement

import "tailrace/internal/sqltext"

// A cursor stands on one token of a statement, and moves forward. It knows parentheses and dots, but no statements.
type cursor struct {
	sqltext.Lexer
	token sqltext.Token
	// lost is set when the grammar was not as expected in a place that may name a table.
	lost bool
}

func (c *cursor) advance() { c.token = c.Scan() }

func (c *cursor) peek() sqltext.Token {
	ahead := c.Lexer
	return ahead.Scan()
}

func (c *cursor) atEnd() bool {
	return c.token.Kind == sqltext.End || c.token.Is(";") && c.peek().Kind == sqltext.End
}

// accept passes the tokens if all of them come next, in this order.
func (c *cursor) accept(sequence ...string) bool {
	if !c.token.Is(sequence[0]) {
		return false
	}
	savedLexer, savedToken := c.Lexer, c.token
	for _, want := range sequence {
		if !c.token.Is(want) {
			c.Lexer, c.token = savedLexer, savedToken
			return false
		}
		c.advance()
	}
	return true
}

// acceptAny passes the next token if it is one of these.
func (c *cursor) acceptAny(wanted ...string) bool {
	found := c.token.IsAny(wanted...)
	if found {
		c.advance()
	}
	return found
}

func (c *cursor) skipAll(modifiers ...string) {
	for c.token.IsAny(modifiers...) {
		c.advance()
	}
}

// skip passes one token, or a whole group in parentheses.
func (c *cursor) skip() {
	for depth := 0; c.token.Kind != sqltext.End; {
		if c.token.Is("(") {
			depth++
		} else if c.token.Is(")") {
			depth--
		}
		c.advance()
		if depth <= 0 {
			return
		}
	}
	c.lost = true
}

// seek passes everything up to and with these tokens, looking outside parentheses only.
func (c *cursor) seek(sequence ...string) bool {
	for c.token.Kind != sqltext.End {
		if c.accept(sequence...) {
			return true
		}
		c.skip()
	}
	return false
}

// skipWait passes MariaDB's lock timeout.
func (c *cursor) skipWait() {
	if !c.accept("WAIT") {
		c.accept("NOWAIT")
		return
	}
	c.accept("+")
	c.advance()
	if c.accept(".") {
		c.advance()
	}
}

// dotted reads a name of any number of parts. It passes a leading dot and a final .*, which say nothing.
func (c *cursor) dotted() []string {
	var parts []string
	c.accept(".")
	for c.token.CanName() {
		parts = append(parts, c.token.Name())
		c.advance()
		if !c.accept(".") || c.accept("*") {
			break
		}
	}
	return parts
}
