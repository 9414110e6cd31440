package sqlplan

import (
	"slices"
	"strings"
	"unicode/utf8"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/schema"
	"tailrace/internal/sqltext"
)

// The parser lacks some syntax that the servers have. This file rewrites it into forms that the parser knows, and prints
// those as they were written.

const (
	// orderedArray is the separator of a GROUP_CONCAT that stands for a JSON_ARRAYAGG with DISTINCT, ORDER BY or LIMIT,
	// which MariaDB has.
	orderedArray = "'tailrace_json_arrayagg'"
	// castPrefix starts the character set of a CAST to CHAR that stands for one to another type.
	castPrefix = "tailrace_as_"
)

var unknownCasts = []string{"YEAR", "INT", "INTEGER", "UUID", "INET4", "INET6"}

// An edit replaces a part of the text.
type edit struct {
	from, to int
	text     string
}

func disguise(sql string) string {
	var edits []edit
	var calls []bool // for each open parenthesis, whether it is that of a CAST
	var previous sqltext.Token
	lexer := sqltext.Lexer{SQL: []byte(sql)}
	for token := lexer.Scan(); token.Kind != sqltext.End; previous, token = token, lexer.Scan() {
		replace := func(text string) { edits = append(edits, edit{lexer.Start, lexer.At, text}) }
		switch {
		case token.Is("("):
			calls = append(calls, previous.Is("CAST"))
		case token.Is(")") && len(calls) > 0:
			calls = calls[:len(calls)-1]
		case previous.Is("AS") && token.IsAny(unknownCasts...) && len(calls) > 0 && calls[len(calls)-1]:
			replace("CHAR CHARACTER SET " + castPrefix + token.Keyword())
		case token.Quote == 0 && utf8.RuneCount(token.Text) < len(token.Text): // a name outside ASCII
			replace(schema.Quote(token.Name()))
		case token.Is("JSON_ARRAYAGG"):
			if end := separatorPlace(lexer); end > 0 {
				replace("GROUP_CONCAT")
				edits = append(edits, edit{end, end, " SEPARATOR " + orderedArray + " "})
			}
		}
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return a.from - b.from })
	var out strings.Builder
	done := 0
	for _, e := range edits {
		out.WriteString(sql[done:e.from] + e.text)
		done = e.to
	}
	return out.String() + sql[done:]
}

// separatorPlace reads a function's arguments. It gives where a SEPARATOR would stand, or 0 if they are a plain list.
func separatorPlace(lexer sqltext.Lexer) int {
	ordered, depth := false, 0
	for token := lexer.Scan(); token.Kind != sqltext.End; token = lexer.Scan() {
		switch text := string(lexer.SQL[lexer.Start:lexer.At]); {
		case text == "(":
			depth++
		case depth == 0, depth == 1 && text == ")" && !ordered:
			return 0
		case depth == 1 && (text == ")" || token.Is("LIMIT")):
			return lexer.Start
		case text == ")":
			depth--
		case depth == 1 && (token.Is("DISTINCT") || token.Is("ORDER")):
			ordered = true
		}
	}
	return 0
}

// formatKeyword gives the first argument of GET_FORMAT, such as DATE, which the parser takes for a column. It is nil for
// any other node.
func formatKeyword(node sqlparser.SQLNode) *sqlparser.ColName {
	call, _ := node.(*sqlparser.FuncExpr)
	if call == nil || !call.Name.EqualString("get_format") || len(call.Exprs) != 2 {
		return nil
	}
	column, _ := call.Exprs[0].(*sqlparser.ColName)
	if column == nil || !slices.Contains([]string{"date", "time", "datetime", "timestamp"}, column.Name.Lowered()) {
		return nil
	}
	return column
}

// formatDisguised prints a node as it was written, if it is one of those above.
func formatDisguised(out *sqlparser.TrackedBuffer, node sqlparser.SQLNode) (printed bool) {
	switch node := node.(type) {
	case *sqlparser.GroupConcatExpr:
		if node.Separator == orderedArray {
			distinct := map[bool]string{true: "DISTINCT "}[node.Distinct]
			out.Myprintf("JSON_ARRAYAGG(%s%v%v%v)", distinct, node.Exprs[0], node.OrderBy, node.Limit)
			return true
		}
	case *sqlparser.ConvertType:
		if name, disguised := strings.CutPrefix(node.Charset.Name, castPrefix); disguised && slices.Contains(unknownCasts, name) {
			out.WriteString(name)
			return true
		}
	case *sqlparser.FuncExpr:
		if keyword := formatKeyword(node); keyword != nil {
			out.Myprintf("GET_FORMAT(%s, %v)", keyword.Name.String(), node.Exprs[1])
			return true
		}
	}
	return false
}
