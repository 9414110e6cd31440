package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// A truth is a value of SQL's logic, in the order that makes AND the least and OR the greatest of its operands.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

// A Filter is a rule's `where`, for one definition of its table. The zero Filter passes every row.
type Filter struct {
	// SQL selects 1 for a row that counts. It is empty without a where.
	SQL     string
	columns []int
	// test is nil where only MySQL can tell. basis then spells what its answer rests on, besides the values.
	test  *rowTest
	basis string
}

// A rowTest is a change.Condition with its columns found.
type rowTest struct {
	test     change.Test
	operands []*rowTest
	column   int
	number   []byte
}

func newFilter(p *Plan, input *change.Input) (f Filter) {
	if input.Where == "" {
		return f
	}
	// The rule's where is evaluated in a subquery, where it sees only its own table. It does not filter the page's
	// query, because MySQL could then scan without bound for rows that match.
	terms := p.ColumnsSQL(p.Order)
	for i, column := range p.Order {
		terms[i] = schema.Quote(p.Table.Columns[column].Name) + "=" + terms[i]
	}
	where := p.Spec.Tenant(p.Table.Name).SQL(input.Where)
	f.SQL = fmt.Sprintf("EXISTS(SELECT 1 FROM %s WHERE %s AND (%s))", p.Table.Name.SQL(), strings.Join(terms, " AND "), where)
	if input.Condition != nil {
		f.test = compileTest(input.Condition, p.Table)
	}
	for i, column := range p.Table.Columns {
		if schema.HasName(input.Decides, column.Name) {
			f.columns = append(f.columns, i)
			if f.test == nil {
				f.basis += fmt.Sprintln(column.Name, column.Type, column.Nullable)
			}
		}
	}
	return f
}

// compileTest returns nil unless the type of each column makes it certain what MySQL would answer.
func compileTest(condition *change.Condition, table *schema.Table) *rowTest {
	if condition.NeedsMySQL {
		return nil
	}
	t := &rowTest{test: condition.Test, number: []byte(condition.Number), column: table.Find(condition.Column)}
	for _, operand := range condition.Operands {
		compiled := compileTest(operand, table)
		if compiled == nil {
			return nil
		}
		t.operands = append(t.operands, compiled)
	}
	if condition.Column == "" {
		return t
	} else if t.column < 0 {
		return nil
	}
	column := &table.Columns[t.column]
	certain := column.Kind == schema.Integer || column.Kind == schema.Decimal
	if t.test == change.IsNull { // for ODBC's sake, a zero date and the latest id may count as NULL
		certain = column.Nullable || column.Kind != schema.Date && column.Kind != schema.DateTime && !column.AutoIncrement
	}
	if !certain {
		return nil
	}
	return t
}

// NeedsMySQL reports whether only MySQL can evaluate the condition.
func (f *Filter) NeedsMySQL() bool { return f.SQL != "" && f.test == nil }

// Matches says whether a row meets the condition. The answer is not certain if only MySQL can evaluate the condition,
// or if the image lacks a column that it needs.
func (f *Filter) Matches(row Image, scratch *[]byte) (counts, certain bool) {
	if f.test == nil {
		return f.SQL == "", f.SQL == ""
	}
	result, certain := f.test.evaluate(row, scratch)
	return result == yes, certain
}

func (t *rowTest) evaluate(row Image, scratch *[]byte) (result truth, certain bool) {
	if t.test == change.And || t.test == change.Or || t.test == change.Not {
		return t.combine(row, scratch)
	}
	var holds bool
	cell := &row.Cells[t.column]
	switch {
	case cell.State != value.Null && cell.State != value.Present:
		return unknown, false
	case t.test == change.IsNull:
		holds = cell.State == value.Null
	case cell.State == value.Null:
		return unknown, true
	default:
		var err error
		if *scratch, err = row.Encoder.AppendJSON((*scratch)[:0], t.column, cell.Raw); err != nil {
			return unknown, false
		}
		order := compareNumbers(*scratch, t.number)
		holds = order < 0 && t.test == change.Less || order == 0 && t.test == change.Equal || order > 0 && t.test == change.Greater
	}
	if holds {
		return yes, true
	}
	return no, true
}

func (t *rowTest) combine(row Image, scratch *[]byte) (result truth, certain bool) {
	result = yes
	if t.test == change.Or {
		result = no
	}
	for _, operand := range t.operands {
		next, certain := operand.evaluate(row, scratch)
		switch {
		case !certain || t.test == change.Not:
			return -next, certain
		case t.test == change.And:
			result = min(result, next)
		default:
			result = max(result, next)
		}
	}
	return result, true
}

// compareNumbers orders two numbers that are written without an exponent, by every digit.
func compareNumbers(a, b []byte) int {
	signA, wholeA, fractionA := splitNumber(a)
	signB, wholeB, fractionB := splitNumber(b)
	return cmp.Or(cmp.Compare(signA, signB), signA*cmp.Or(cmp.Compare(len(wholeA), len(wholeB)), bytes.Compare(wholeA, wholeB), bytes.Compare(fractionA, fractionB)))
}

func splitNumber(text []byte) (sign int, whole, fraction []byte) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ = bytes.Cut(text, []byte("."))
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	switch {
	case len(whole)+len(fraction) == 0:
		return 0, nil, nil
	case negative:
		return -1, whole, fraction
	}
	return 1, whole, fraction
}
