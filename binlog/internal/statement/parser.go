package statement

import (
	"slices"

	"tailrace/internal/schema"
)

// A parser follows the grammar of a statement, and gathers what the statement touches.
type parser struct {
	cursor
	database string // the session's
	result   Statement
	places   map[schema.Name]int // in result.Tables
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
		return schema.Name{Database: p.database, Table: parts[0]}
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
	if p.lost || p.Unsure {
		return Unknown
	}
	return kind
}

// finishAtEnd is finish for a statement that must be over by now.
func (p *parser) finishAtEnd(kind Kind) Kind {
	p.lost = p.lost || !p.atEnd()
	return p.finish(kind)
}
