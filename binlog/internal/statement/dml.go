package statement

import "tailrace/internal/sqltext"

func (p *parser) insert() Kind {
	p.skipAll("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO")
	return p.writeOne()
}

func (p *parser) load() Kind {
	if p.accept("INDEX") {
		return Harmless
	}
	p.seek("INTO", "TABLE")
	return p.writeOne()
}

// writeOne reads the only table that a statement writes. What follows cannot change which it is.
func (p *parser) writeOne() Kind {
	p.touchRows()
	kind := p.finish(DML)
	p.result.Indirect = p.callsStoredFunction()
	return kind
}

func (p *parser) harmlessUnlessCalling() Kind {
	p.result.Indirect = p.callsStoredFunction()
	if p.result.Indirect {
		return DML
	}
	return Harmless
}

// maxNesting is far more parentheses than a server's stack allows.
const maxNesting = 10_000

// joinedWrite reads UPDATE, DELETE or WITH. With one table it gives that one, and otherwise every table that is named.
func (p *parser) joinedWrite(verb string) Kind {
	calls := parser{cursor: cursor{Lexer: p.Lexer, token: p.token}, database: p.database}
	p.result.Indirect = calls.callsStoredFunction()
	refs := references{parser: p, inList: []bool{false}}
	if verb == "UPDATE" {
		refs.open()
	}
	for p.token.Kind != sqltext.End && !p.lost {
		if len(refs.inList) == 1 && verb != "WITH" && len(p.result.Tables) == 1 && p.token.IsAny("SET", "WHERE") {
			break
		}
		refs.step()
	}
	if p.result.Tables == nil {
		return Unknown
	}
	return p.finish(DML)
}

// references finds the tables in the FROM lists and joins of a statement, at any depth.
type references struct {
	*parser
	inList    []bool // for each open parenthesis, whether a comma there leads to a table
	wantTable bool
	joined    bool
}

func (r *references) open() {
	r.skipAll("LOW_PRIORITY", "IGNORE")
	r.inList[len(r.inList)-1], r.wantTable = true, true
}

func (r *references) step() {
	depth := len(r.inList) - 1
	switch {
	case r.accept("("):
		r.inList = append(r.inList, r.wantTable)
		r.lost = r.lost || depth >= maxNesting
	case r.accept(")"):
		r.inList, r.wantTable = r.inList[:max(depth, 1)], false
	case r.accept(","):
		r.wantTable = r.inList[depth]
	case r.accept("{", "OJ"), r.token.Is("LATERAL") && r.peek().Is("(") && r.accept("LATERAL"):
	case r.token.Is("FOR") && r.peek().IsAny("JOIN", "ORDER", "GROUP", "UPDATE"): // an index hint or a lock
		r.advance()
		r.advance()
	case r.acceptAny("JOIN", "STRAIGHT_JOIN"):
		r.joined = true
		r.open()
	case r.acceptAny("FROM", "UPDATE"), depth == 0 && !r.joined && r.accept("USING"):
		r.open()
	case r.acceptAny("SET", "WHERE", "SELECT", "WITH", "VALUES", "GROUP", "ORDER"):
		r.inList[depth], r.wantTable = false, false
	case r.wantTable && (r.token.CanName() || r.token.Is(".")):
		// FROM also stands in TRIM and EXTRACT, before a column of up to three parts.
		if parts := r.dotted(); len(parts) > 0 {
			r.touch(Touch{Name: r.qualify(parts), Rows: true})
		}
		r.wantTable = false
	default:
		r.wantTable = false
		r.advance()
	}
}
