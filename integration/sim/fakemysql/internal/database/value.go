package database

import (
	"cmp"
	"fmt"
	"math"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// A Row holds an int64, a string or nil for each column.
type Row = []any

// A Type is the type of a column or of an expression.
type Type struct {
	// Code is the protocol's number for INT, BIGINT, VARCHAR or the literal NULL.
	Code byte
	// Length is the most characters of a VARCHAR.
	Length int
}

// BytesPerCharacter is that of utf8mb4, and CollationID that of utf8mb4_0900_ai_ci. All text has them.
const (
	BytesPerCharacter = 4
	CollationID       = 255
	charsetName       = "utf8mb4"
	collationName     = "utf8mb4_0900_ai_ci"
)

var (
	intType    = Type{Code: mysql.MYSQL_TYPE_LONG}
	bigintType = Type{Code: mysql.MYSQL_TYPE_LONGLONG}
	nullType   = Type{Code: mysql.MYSQL_TYPE_NULL}
)

func varcharType(length int) Type { return Type{mysql.MYSQL_TYPE_VARCHAR, length} }

func typeOf(value any) Type {
	switch value := value.(type) {
	case int64:
		return bigintType
	case string:
		return varcharType(len(value))
	}
	return nullType
}

// IsText reports whether the values are strings.
func (t Type) IsText() bool { return t.Code == mysql.MYSQL_TYPE_VARCHAR }

// mixesWith reports whether two types can meet without a conversion between text and number, which is not modelled.
func (t Type) mixesWith(other Type) bool {
	return t == nullType || other == nullType || t.IsText() == other.IsText()
}

func (t Type) dataType() string {
	switch t {
	case intType:
		return "int"
	case bigintType:
		return "bigint"
	}
	return "varchar"
}

func (t Type) sql() string {
	if t.IsText() {
		return fmt.Sprintf("varchar(%d)", t.Length)
	}
	return t.dataType()
}

func (t Type) zero() any {
	if t.IsText() {
		return ""
	}
	return int64(0)
}

// check returns the error that strict mode gives for a value that does not fit the column.
func (c *Column) check(value any) error {
	if !c.mixesWith(typeOf(value)) {
		return Unsupported("a conversion between text and number, in column %s", c.Name)
	}
	switch value := value.(type) {
	case nil:
		if c.NotNull {
			return mysql.NewDefaultError(mysql.ER_BAD_NULL_ERROR, c.Name)
		}
	case int64:
		if c.Type == intType && (value < math.MinInt32 || value > math.MaxInt32) {
			return mysql.NewDefaultError(mysql.ER_WARN_DATA_OUT_OF_RANGE, c.Name, 1)
		}
	case string:
		if len(value) > c.Length {
			return mysql.NewDefaultError(mysql.ER_DATA_TOO_LONG, c.Name, 1)
		}
	}
	return nil
}

// weights orders the characters that text may hold as utf8mb4_0900_ai_ci does. Any other has the weight 0.
var weights = func() (weights [256]byte) {
	const order = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"
	for i, character := range []byte(order) {
		weights[character] = byte(i + 1)
	}
	copy(weights['A':'Z'+1], weights['a':])
	return weights
}()

// compare orders two values of one type, with NULL first.
func compare(a, b any) int {
	switch a := a.(type) {
	case int64:
		if b, ok := b.(int64); ok {
			return cmp.Compare(a, b)
		}
	case string:
		if b, ok := b.(string); ok {
			return compareText(a, b)
		}
	default:
		if b == nil {
			return 0
		}
		return -1
	}
	return 1
}

func compareText(a, b string) int {
	for i := range min(len(a), len(b)) {
		if weights[a[i]] != weights[b[i]] {
			return cmp.Compare(weights[a[i]], weights[b[i]])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// compareAt orders two rows, which may be of different tables, by the columns at the given positions.
func compareAt(a Row, aPositions []int, b Row, bPositions []int) int {
	for i := range aPositions {
		order := compare(a[aPositions[i]], b[bPositions[i]])
		if order != 0 {
			return order
		}
	}
	return 0
}

func hasNullAt(row Row, positions []int) bool {
	for _, position := range positions {
		if row[position] == nil {
			return true
		}
	}
	return false
}

// differsAt compares exactly, so that a change of case counts.
func differsAt(a, b Row, positions []int) bool {
	for _, position := range positions {
		if a[position] != b[position] {
			return true
		}
	}
	return false
}

func truth(holds bool) any {
	if holds {
		return int64(1)
	}
	return int64(0)
}

func isTrue(value any) bool {
	number, _ := value.(int64)
	return number != 0
}

func isFalse(value any) bool { return value != nil && !isTrue(value) }
