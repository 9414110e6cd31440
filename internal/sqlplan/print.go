package sqlplan

import (
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"
)

// A printer writes a syntax tree as SQL. The zero value writes it as it is.
type printer struct {
	// column gives the text for a column, or "" to write it as it is.
	column func(*sqlparser.ColName) string
	// inserted has the text for each placeholder that restrict has added, with gaps between the pieces.
	inserted map[*sqlparser.Argument][]string

	gaps     []int // offsets in the text
	enclosed map[sqlparser.Expr]bool
}

// pieces gives the text, cut at its gaps.
func (p *printer) pieces(node sqlparser.SQLNode) (pieces []string) {
	p.gaps, p.enclosed = nil, map[sqlparser.Expr]bool{}
	buffer := sqlparser.NewTrackedBuffer(p.format)
	buffer.SetUpperCase(true)
	buffer.SetEscapeAllIdentifiers()
	text, from := buffer.WriteNode(node).String(), 0
	for _, gap := range p.gaps {
		pieces, from = append(pieces, text[from:gap]), gap
	}
	return append(pieces, text[from:])
}

func (p *printer) text(node sqlparser.SQLNode) string { return strings.Join(p.pieces(node), "") }

// show gives a part of a query for a message.
func show(node sqlparser.SQLNode) string {
	const maxRunes = 80
	text := []rune(sqlparser.String(node))
	if len(text) > maxRunes {
		return string(text[:maxRunes]) + "..."
	}
	return string(text)
}

func (p *printer) format(out *sqlparser.TrackedBuffer, node sqlparser.SQLNode) {
	if formatDisguised(out, node) {
		return
	}
	switch node := node.(type) {
	case *sqlparser.ColName:
		if p.column != nil {
			if text := p.column(node); text != "" {
				out.WriteString(text)
				return
			}
		}
	case *sqlparser.Argument:
		for i, piece := range p.inserted[node] {
			if i > 0 {
				p.gaps = append(p.gaps, out.Len())
			}
			out.WriteString(piece)
		}
		return
	case sqlparser.Expr:
		p.formatOperator(out, node)
		return
	}
	node.Format(out)
}

// formatOperator puts parentheses around each operand that has an operator itself. The tree does not keep the written
// ones, and the parser's own printer leaves out some that MySQL needs, as in (a + b) COLLATE c, or (a = b) IN (c).
func (p *printer) formatOperator(out *sqlparser.TrackedBuffer, expr sqlparser.Expr) {
	operands := operandsOf(expr)
	for _, operand := range operands {
		if operandsOf(operand) != nil || isLogical(operand) {
			p.enclosed[operand] = true
		}
	}
	if (operands != nil || isLogical(expr)) && p.enclosed[expr] {
		out.WriteString("(")
		defer out.WriteString(")")
	}
	expr.Format(out)
}

func isLogical(expr sqlparser.Expr) bool {
	switch expr.(type) {
	case *sqlparser.AndExpr, *sqlparser.OrExpr, *sqlparser.XorExpr, *sqlparser.NotExpr:
		return true
	}
	return false
}

// operandsOf gives nil unless the expression has an operator that is not logical.
func operandsOf(expr sqlparser.Expr) []sqlparser.Expr {
	switch expr := expr.(type) {
	case *sqlparser.ComparisonExpr:
		return []sqlparser.Expr{expr.Left, expr.Right}
	case *sqlparser.BinaryExpr:
		return []sqlparser.Expr{expr.Left, expr.Right}
	case *sqlparser.BetweenExpr:
		return []sqlparser.Expr{expr.Left, expr.From, expr.To}
	case *sqlparser.IsExpr:
		return []sqlparser.Expr{expr.Left}
	case *sqlparser.UnaryExpr:
		return []sqlparser.Expr{expr.Expr}
	case *sqlparser.CollateExpr:
		return []sqlparser.Expr{expr.Expr}
	case *sqlparser.MemberOfExpr:
		return []sqlparser.Expr{expr.Value, expr.JSONArr}
	case *sqlparser.IntervalDateExpr:
		return []sqlparser.Expr{expr.Date, expr.Interval}
	}
	return nil
}
