package binlog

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

// A filter is a tap's where, for one definition of its table. The zero filter passes every row.
type filter struct {
	// sql selects 1 for a row that counts. It is empty without a where.
	sql     string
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

func newFilter(p *plan, tap *change.Tap) (f filter) {
	if tap.Where == "" {
		return f
	}
	// A subquery gives the rule's SQL its own table and a WHERE to stand in, and a page still reads a bounded range.
	terms := p.columnsSQL(p.order)
	for i, column := range p.order {
		terms[i] = schema.Quote(p.table.Columns[column].Name) + "=" + terms[i]
	}
	f.sql = fmt.Sprintf("EXISTS(SELECT 1 FROM %s WHERE %s AND (%s))", p.table.Name.SQL(), strings.Join(terms, " AND "), tap.Where)
	if tap.Condition != nil {
		f.test = compileTest(tap.Condition, p.table)
	}
	for i, column := range p.table.Columns {
		if schema.HasName(tap.Decides, column.Name) {
			if f.columns = append(f.columns, i); f.test == nil {
				f.basis += fmt.Sprintln(column.Name, column.Type, column.Nullable)
			}
		}
	}
	return f
}

// compileTest gives nil unless each column's type leaves no doubt about what MySQL would answer.
func compileTest(condition *change.Condition, table *schema.Table) *rowTest {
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

// judge says whether a row counts. It is not certain where that takes MySQL, or a column that the image lacks.
func (f *filter) judge(row image, scratch *[]byte) (counts, certain bool) {
	if f.test == nil {
		return f.sql == "", f.sql == ""
	}
	result, certain := f.test.evaluate(row, scratch)
	return result == yes, certain
}

func (t *rowTest) evaluate(row image, scratch *[]byte) (result truth, certain bool) {
	if t.test == change.And || t.test == change.Or || t.test == change.Not {
		return t.combine(row, scratch)
	}
	var holds bool
	cell := &row.cells[t.column]
	switch {
	case cell.State != value.Null && cell.State != value.Present:
		return unknown, false
	case t.test == change.IsNull:
		holds = cell.State == value.Null
	case cell.State == value.Null:
		return unknown, true
	default:
		var err error
		if *scratch, err = row.encoder.AppendJSON((*scratch)[:0], t.column, cell.Raw); err != nil {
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

func (t *rowTest) combine(row image, scratch *[]byte) (result truth, certain bool) {
	if result = yes; t.test == change.Or {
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

// emitExcluded appends what it means that a changed row, whose key is in the scratch, does not count.
func (s *Source) emitExcluded(p *plan, before image) {
	if !before.exists() {
		return
	}
	scratch := &s.reader.rows
	if counted, certain := p.filter.judge(before, &scratch.json); counted || !certain {
		s.emit(p, scratch.key, &change.Record{Op: change.Delete, At: s.reader.transaction.opening.CommittedAt})
	}
}
