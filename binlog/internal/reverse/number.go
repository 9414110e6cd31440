package reverse

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"tailrace/internal/schema"
)

// plainInteger matches the numerals that every numeric type reads alike, a FLOAT's rounding aside.
var plainInteger = regexp.MustCompile(`^-?\d{1,15}$`)

var smallNumber = regexp.MustCompile(`^\d{1,15}(\.\d+)?$`)

// hasFixedDigits reports whether a column is a FLOAT(M,D) or a DOUBLE(M,D), which MySQL compares only to D digits.
func hasFixedDigits(column *schema.Column) bool {
	return (column.Kind == schema.Float || column.Kind == schema.Double) && strings.Contains(column.Type, ",")
}

// numberTerm is for a number that is joined to another kind of number, or to text. MySQL compares them as doubles, or
// as decimals, or rounds one to the type of the other's index, so the term takes a range that covers all three.
func (e *Equality) numberTerm(key, literal string) term {
	either := func(kind schema.Kind) bool { return e.Searched.Kind == kind || e.Changed.Kind == kind }
	if either(schema.Year) || either(schema.Bit) && familyOf(e.Searched) != familyOf(e.Changed) {
		return everyRow // to an index, 5 is the year 2005, and text is the bits of its bytes
	}
	if either(schema.Bit) && !smallNumber.MatchString(key) {
		return everyRow // MariaDB reads the top bit of a BIT(64) as a sign in some comparisons, and not in others
	}
	searched := e.SQL
	if familyOf(e.Searched) == texts || e.Searched.Kind == schema.Bit {
		searched = "(" + searched + "+0e0)" // of an ENUM or a SET, this is the position, as in the join
	}
	if e.Changed.Kind == schema.Enum || e.Changed.Kind == schema.Set {
		key = literal
	}
	isWhole := e.Changed.Kind != schema.Binary && e.Changed.Kind != schema.Float && plainInteger.MatchString(key)
	if isWhole && e.Searched.Kind != schema.Float && !hasFixedDigits(e.Searched) && !hasFixedDigits(e.Changed) {
		return term{searched, key}
	}
	// The margin covers rounding to a whole number, and to the digits that a double or a FLOAT has.
	precision := 1e-15
	if either(schema.Float) {
		precision = 1e-6
	}
	number, err := strconv.ParseFloat(key, 64)
	if (familyOf(e.Changed) == numbers || isWhole) && err == nil && math.Abs(number) < math.MaxFloat32 {
		margin := 1 + math.Abs(number)*precision
		return term{left: fmt.Sprintf("%s BETWEEN %.17e AND %.17e", searched, number-margin, number+margin)}
	}
	// Only the server knows what it reads from such text. The bounds keep the margin from overflowing a double.
	read := fmt.Sprintf("LEAST(GREATEST(%s+0e0,-1e300),1e300)", literal)
	margin := fmt.Sprintf("(1+ABS(%s)*%g)", read, precision)
	return term{left: fmt.Sprintf("(%[1]s BETWEEN %[2]s-%[3]s AND %[2]s+%[3]s OR ABS(%[2]s)=1e300)", searched, read, margin)}
}
