package filter

import (
	"maps"

	"tailrace/queue/internal/record"
)

// TypeProperty is the property by which filters are indexed.
const TypeProperty = "MessageType"

var typeOperand = operand{propertyOperand, TypeProperty}

// namedBy returns the types that a test compares MessageType with, if that is all that it does.
func namedBy(test node) map[string]bool {
	switch test := test.(type) {
	case comparison:
		if test.right == typeOperand {
			test.left, test.right = test.right, test.left
		}
		if test.wanted == equal && test.left == typeOperand && test.right.kind == textOperand {
			return map[string]bool{test.right.text: true}
		}
	case membership:
		if test.operand == typeOperand {
			return test.values
		}
	}
	return nil
}

func collectTypes(n node, types map[string]bool) {
	switch n := n.(type) {
	case negation:
		collectTypes(n.inner, types)
	case junction:
		for _, part := range n.parts {
			collectTypes(part, types)
		}
	default:
		maps.Copy(types, namedBy(n))
	}
}

// needsOnlyType reports whether a test's value follows from MessageType alone.
func needsOnlyType(test node) bool {
	known := func(o operand) bool { return o.kind != propertyOperand || o == typeOperand }
	switch test := test.(type) {
	case comparison:
		return known(test.left) && known(test.right)
	case membership:
		return known(test.operand)
	case nullTest:
		return known(test.operand)
	case substring:
		return known(test.operand)
	}
	return true
}

// given evaluates the tests that follow from a route which has only a MessageType, or not even that.
func given(route *record.Route) func(node) node {
	return func(test node) node {
		if needsOnlyType(test) {
			return test.eval(route)
		}
		return test
	}
}

// givenUnnamed evaluates the tests for a type that is present and that the condition does not name.
func givenUnnamed(test node) node {
	if isNull, ok := test.(nullTest); namedBy(test) != nil || ok && isNull.operand == typeOperand {
		return no
	}
	return test
}

// simplify returns a condition with the same value of the three, once its tests are evaluated.
func simplify(n node, evaluate func(test node) node) node {
	switch n := n.(type) {
	case negation:
		inner := simplify(n.inner, evaluate)
		if value, constant := inner.(truth); constant {
			return -value
		}
		return negation{inner}
	case junction:
		var parts []node
		for _, part := range n.parts {
			part = simplify(part, evaluate)
			if value, constant := part.(truth); constant && value == n.decisive {
				return value
			} else if !constant || value == unknown {
				parts = append(parts, part)
			}
		}
		if len(parts) == 0 {
			return -n.decisive
		}
		if len(parts) == 1 {
			return parts[0]
		}
		return junction{n.decisive, parts}
	}
	return evaluate(n)
}
