package filter

import (
	"cmp"
	"strconv"
	"strings"

	"tailrace/queue/internal/record"
)

// A truth is one of SQL's three values. Negating the number negates the value.
type truth int8

const (
	no      truth = -1
	unknown truth = 0
	yes     truth = 1
)

func truthOf(condition bool) truth {
	if condition {
		return yes
	}
	return no
}

// A node is a condition. A truth is one too.
type node interface {
	eval(*record.Route) truth
}

func (t truth) eval(*record.Route) truth { return t }

type negation struct{ inner node }

func (n negation) eval(route *record.Route) truth { return -n.inner.eval(route) }

// A junction is OR if one yes decides it, and AND if one no does.
type junction struct {
	decisive truth
	parts    []node
}

func (j junction) eval(route *record.Route) truth {
	result := -j.decisive
	for _, part := range j.parts {
		switch part.eval(route) {
		case j.decisive:
			return j.decisive
		case unknown:
			result = unknown
		}
	}
	return result
}

type operandKind int8

const (
	nullOperand operandKind = iota
	propertyOperand
	textOperand
	numberOperand
	booleanOperand
)

// tagProperty is the name under which an expression sees the tag.
const tagProperty = "TAGS"

type operand struct {
	kind operandKind
	text string // the property's name, or the literal
}

func (o operand) numeric() bool { return o.kind == propertyOperand || o.kind == numberOperand }

func (o operand) value(route *record.Route) (text string, present bool) {
	switch {
	case o.kind != propertyOperand:
		return o.text, o.kind != nullOperand
	case o.text == tagProperty:
		return route.Tag, route.Tag != ""
	}
	text, present = route.Properties[o.text]
	return text, present
}

// An order is a set of the outcomes of comparing.
type order int8

const (
	less order = 1 << iota
	equal
	greater
)

// A comparison converts a property to the literal's type. If it cannot, that comparison alone is unknown.
type comparison struct {
	left   operand
	wanted order
	right  operand
}

func (c comparison) eval(route *record.Route) truth {
	left, hasLeft := c.left.value(route)
	right, hasRight := c.right.value(route)
	switch {
	case !hasLeft || !hasRight:
		return unknown
	case c.left.kind == booleanOperand || c.right.kind == booleanOperand:
		return parseBoolean(left) * parseBoolean(right)
	case c.wanted == equal && c.left.kind != numberOperand && c.right.kind != numberOperand:
		return truthOf(left == right)
	}
	a, isNumber := parseNumber(left)
	b, isNumberToo := parseNumber(right)
	if !isNumber || !isNumberToo {
		return unknown
	}
	return truthOf(c.wanted&(1<<(a.compare(b)+1)) != 0)
}

func parseBoolean(text string) truth {
	if isTrue := strings.EqualFold(text, "true"); isTrue || strings.EqualFold(text, "false") {
		return truthOf(isTrue)
	}
	return unknown
}

// A number keeps an integer exact, since keys beyond 2^53 are common.
type number struct {
	whole   int64
	isWhole bool
	real    float64
}

func parseNumber(text string) (number, bool) {
	integer := true
	for _, r := range text {
		if r == '.' || r == 'e' || r == 'E' {
			integer = false
		} else if !isDigit(r) && r != '+' && r != '-' {
			return number{}, false // ParseFloat would take NaN, Inf and hexadecimal
		}
	}
	if integer {
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return number{whole, true, float64(whole)}, true
		}
	}
	value, err := strconv.ParseFloat(text, 64)
	return number{real: value}, err == nil
}

func (n number) compare(other number) int {
	if n.isWhole && other.isWhole {
		return cmp.Compare(n.whole, other.whole)
	}
	return cmp.Compare(n.real, other.real)
}

type nullTest struct{ operand }

func (n nullTest) eval(route *record.Route) truth {
	_, present := n.value(route)
	return truthOf(!present)
}

type membership struct {
	operand
	values map[string]bool
}

func (m membership) eval(route *record.Route) truth {
	if text, present := m.value(route); present {
		return truthOf(m.values[text])
	}
	return unknown
}

// A substring test of a missing property is false, in its NOT form too, as in RocketMQ.
type substring struct {
	operand
	test    func(text, part string) bool
	part    string
	negated bool
}

func (s substring) eval(route *record.Route) truth {
	text, present := s.value(route)
	return truthOf(present && s.test(text, s.part) != s.negated)
}
