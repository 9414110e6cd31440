package document

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tailrace/internal/change"
)

// maxConditionDepth bounds the recursion on parentheses and NOT. Anything deeper is left to MySQL.
const maxConditionDepth = 64

// A conditionParser reads the part of SQL that compares columns with numbers and with NULL.
type conditionParser struct {
	rest   []token
	depth  int
	failed bool
}

// parseCondition gives nil for SQL that only MySQL can evaluate.
func parseCondition(sql string) *change.Condition {
	tokens, err := lex(sql)
	p := conditionParser{rest: tokens, failed: err != nil}
	if condition := p.or(); !p.failed && len(p.rest) == 0 {
		return condition
	}
	return nil
}

func combine(test change.Test, operands ...*change.Condition) *change.Condition {
	if len(operands) == 1 && test != change.Not {
		return operands[0]
	}
	return &change.Condition{Test: test, Operands: operands}
}

// take passes the next token if it is this keyword or symbol.
func (p *conditionParser) take(text string) bool {
	if len(p.rest) == 0 || !p.rest[0].is(text) && p.rest[0].text != text {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *conditionParser) require(text string) { p.failed = !p.take(text) || p.failed }

func (p *conditionParser) list(test change.Test, separator string, operand func() *change.Condition) *change.Condition {
	operands := []*change.Condition{operand()}
	for !p.failed && p.take(separator) {
		operands = append(operands, operand())
	}
	return combine(test, operands...)
}

func (p *conditionParser) or() *change.Condition {
	return p.list(change.Or, "or", func() *change.Condition { return p.list(change.And, "and", p.term) })
}

func (p *conditionParser) term() *change.Condition {
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.depth > maxConditionDepth:
		p.failed = true
		return nil
	case p.take("not"):
		return combine(change.Not, p.term())
	case p.take("("):
		defer p.require(")")
		return p.or()
	}
	if column, ok := p.column(); ok {
		return p.predicate(column)
	}
	number := p.number()
	if test, negated, ok := p.comparison(); ok {
		column, isColumn := p.column()
		p.failed = p.failed || !isColumn
		mirrored := map[change.Test]change.Test{change.Less: change.Greater, change.Equal: change.Equal, change.Greater: change.Less}[test]
		return negate(negated, &change.Condition{Test: mirrored, Column: column, Number: number})
	}
	return negate(strings.Trim(number, "-0.") == "", combine(change.And))
}

func negate(negated bool, condition *change.Condition) *change.Condition {
	if negated {
		return combine(change.Not, condition)
	}
	return condition
}

// predicate reads what follows a column.
func (p *conditionParser) predicate(column string) *change.Condition {
	compare := func(test change.Test) *change.Condition {
		return &change.Condition{Test: test, Column: column, Number: p.number()}
	}
	null, zero := &change.Condition{Test: change.IsNull, Column: column}, &change.Condition{Test: change.Equal, Column: column, Number: "0"}
	if test, negated, ok := p.comparison(); ok {
		return negate(negated, compare(test))
	}
	is := p.take("is")
	switch negated := p.take("not"); {
	case is && p.take("null"):
		return negate(negated, null)
	case is && p.take("true"):
		return negate(!negated, combine(change.Or, null, zero))
	case is && p.take("false"):
		return negate(negated, combine(change.And, negate(true, null), zero))
	case !is && p.take("in"):
		p.require("(")
		defer p.require(")")
		list := p.list(change.Or, ",", func() *change.Condition { return compare(change.Equal) })
		list.NeedsMySQL = confusesSigns(list.Operands)
		return negate(negated, list)
	case !is && p.take("between"):
		below := compare(change.Less)
		p.require("and")
		return negate(!negated, combine(change.Or, below, compare(change.Greater)))
	case is || negated:
		p.failed = true
	}
	return negate(true, zero)
}

// confusesSigns reports whether MySQL may give a surprising answer for an IN list. If the list has both integers and
// decimals, MySQL compares the integers by their 64 bits alone, so that -1 matches 18446744073709551615.
func confusesSigns(members []*change.Condition) bool {
	hasDecimal, hasTopBit := false, false
	for _, member := range members {
		signed, notSigned := strconv.ParseInt(member.Number, 10, 64)
		_, notUnsigned := strconv.ParseUint(member.Number, 10, 64)
		if notSigned != nil && notUnsigned != nil {
			hasDecimal = true
		} else if notSigned != nil || signed < 0 {
			hasTopBit = true
		}
	}
	return hasDecimal && hasTopBit
}

func (p *conditionParser) comparison() (test change.Test, negated, ok bool) {
	for i, symbol := range []string{"<", "=", ">", ">=", "<>", "<=", "", "!="} {
		if symbol != "" && p.take(symbol) {
			return [...]change.Test{change.Less, change.Equal, change.Greater}[i%3], i >= 3, true
		}
	}
	return 0, false, false
}

var conditionKeywords = strings.Fields("and or not is in between null true false")

// column reads a name, with its table's in front or without.
func (p *conditionParser) column() (name string, ok bool) {
	if len(p.rest) == 0 || p.rest[0].name == "" || slices.ContainsFunc(conditionKeywords, p.rest[0].is) {
		return "", false
	}
	if len(p.rest) > 2 && p.rest[1].text == "." && p.rest[2].name != "" {
		p.rest = p.rest[2:]
	}
	name, p.rest = p.rest[0].name, p.rest[1:]
	return name, true
}

// exactNumber matches the literals that MySQL reads as an integer or a DECIMAL.
var exactNumber = regexp.MustCompile(`^\d{1,35}(\.\d{1,30})?$`)

func (p *conditionParser) number() string {
	sign := ""
	switch {
	case p.take("true"):
		return "1"
	case p.take("false"):
		return "0"
	case p.take("-"):
		sign = "-"
	}
	if len(p.rest) == 0 || !exactNumber.MatchString(p.rest[0].text) {
		p.failed = true
		return "0"
	}
	number := sign + p.rest[0].text
	p.rest = p.rest[1:]
	return number
}
