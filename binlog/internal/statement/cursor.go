package statement

// A cursor stands on one token of a statement, and moves forward. It knows parentheses and dots, but no statements.
type cursor struct {
	lexer
	token token
	// lost is set when the grammar was not as expected in a place that may name a table.
	lost bool
}

func (c *cursor) advance() { c.token = c.scan() }

func (c *cursor) peek() token {
	ahead := c.lexer
	return ahead.scan()
}

func (c *cursor) atEnd() bool { return c.token.kind == end || c.token.is(";") && c.peek().kind == end }

// accept passes the tokens if all of them come next, in this order.
func (c *cursor) accept(sequence ...string) bool {
	if !c.token.is(sequence[0]) {
		return false
	}
	savedLexer, savedToken := c.lexer, c.token
	for _, want := range sequence {
		if !c.token.is(want) {
			c.lexer, c.token = savedLexer, savedToken
			return false
		}
		c.advance()
	}
	return true
}

// acceptAny passes the next token if it is one of these.
func (c *cursor) acceptAny(wanted ...string) bool {
	found := c.token.isAny(wanted...)
	if found {
		c.advance()
	}
	return found
}

func (c *cursor) skipAll(modifiers ...string) {
	for c.token.isAny(modifiers...) {
		c.advance()
	}
}

// skip passes one token, or a whole group in parentheses.
func (c *cursor) skip() {
	for depth := 0; c.token.kind != end; {
		if c.token.is("(") {
			depth++
		} else if c.token.is(")") {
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
	for c.token.kind != end {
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
	for c.token.canName() {
		parts = append(parts, c.token.name())
		c.advance()
		if !c.accept(".") || c.accept("*") {
			break
		}
	}
	return parts
}
