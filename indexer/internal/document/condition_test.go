package document

import (
	"fmt"
	"strings"
	"testing"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// conditionSQL writes a condition back, with parentheses wherever it branches.
func conditionSQL(c *change.Condition) string {
	if c == nil {
		return ""
	}
	var operands []string
	for _, operand := range c.Operands {
		operands = append(operands, conditionSQL(operand))
	}
	switch {
	case c.Test == change.Not:
		return "NOT " + operands[0]
	case c.Test == change.IsNull:
		return schema.Quote(c.Column) + " IS NULL"
	case c.Column != "":
		return fmt.Sprint(schema.Quote(c.Column), map[change.Test]string{change.Less: "<", change.Equal: "=", change.Greater: ">"}[c.Test], c.Number)
	case len(operands) == 0:
		return "TRUE"
	}
	return "(" + strings.Join(operands, map[change.Test]string{change.And: " AND ", change.Or: " OR "}[c.Test]) + ")"
}

var conditions = map[string]string{
	"a = 1 or b < 2 and not c > 3":   "(a=1 OR (b<2 AND NOT c>3))",
	"(t.a != 1 OR b <= -2.50) AND c": "((NOT a=1 OR NOT b>-2.50) AND NOT c=0)",
	"5 >= a":                         "NOT a>5",
	"a NOT IN (1, TRUE)":             "NOT (a=1 OR a=1)",
	"a BETWEEN 1 AND 2 AND b":        "(NOT (a<1 OR a>2) AND NOT b=0)",
	"a IS NOT NULL":                  "NOT a IS NULL",
	"a IS NOT TRUE":                  "(a IS NULL OR a=0)",
	"a IS FALSE":                     "(NOT a IS NULL AND a=0)",
	"-0.0":                           "NOT TRUE",
	"`null` = 1":                     "null=1",
}

func TestConditionsAreReadWithSQLsPrecedence(t *testing.T) {
	for sql, want := range conditions {
		if got := strings.ReplaceAll(conditionSQL(parseCondition(sql)), "`", ""); got != want {
			t.Errorf("%s is read as %s, want %s", sql, got, want)
		}
	}
}

func TestOtherConditionsAreLeftToMySQL(t *testing.T) {
	for _, sql := range []string{
		"", "a = 'x'", "a = b", "a = NULL", "a IN (1, NULL)", "a <=> 1", "a = 1e3", "a = 0x10", "a = 1 = 1", "a + 1 > 2", "ABS(a)", "a XOR b", "a || b",
		"!a", "(a) = 1", "a IS UNKNOWN", "a NOT", "a > 1 IS TRUE", "a BETWEEN 1 AND 2 + 1", "d.t.a", "a = " + strings.Repeat("9", 70),
		strings.Repeat("NOT ", 1000) + "a",
	} {
		if got := parseCondition(sql); got != nil {
			t.Errorf("%.40s is read as %.80s", sql, conditionSQL(got))
		}
	}
}

// FuzzCondition requires that a condition which is written back is read as the same one.
func FuzzCondition(f *testing.F) {
	for sql := range conditions {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		written := conditionSQL(parseCondition(sql))
		if strings.Count(written, "(")+strings.Count(written, "NOT") >= maxConditionDepth || len(written) > maxExpressionBytes {
			return
		}
		if again := conditionSQL(parseCondition(written)); again != written {
			t.Errorf("%s is read as %s", written, again)
		}
	})
}
