package value

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"tailrace/internal/schema"
)

// maxExactDouble bounds the numbers with which a SET can be compared: MySQL compares them as doubles.
const maxExactDouble = 1 << 53

// Literal is the inverse of AppendKey: SQL such that `column = literal` finds the value, through an index if there
// is one. It fails for text that no value of the column gives.
func (c *Codec) Literal(keyText string) (string, error) {
	literal, ok := c.literal(keyText)
	if !ok {
		return "", inColumn(c.column.Name, fmt.Errorf("the key is not a value of type %s", c.column.Type))
	}
	return literal, nil
}

func (c *Codec) literal(key string) (string, bool) {
	switch c.column.Kind {
	case schema.Integer, schema.Year, schema.Bit:
		return c.integerLiteral(key)
	case schema.Decimal:
		numeral, err := appendNumeral(nil, []byte(key))
		whole, fraction, _ := strings.Cut(strings.TrimLeft(string(numeral), "-0"), ".")
		fits := len(whole) <= int(c.column.Size)-c.column.Scale && len(strings.TrimRight(fraction, "0")) <= c.column.Scale
		return string(numeral), err == nil && fits
	case schema.Float, schema.Double:
		// A FLOAT is compared as a double, so it needs the digits of its widened value.
		f, err := c.parseFloat(key)
		return strconv.FormatFloat(f, 'e', -1, 64), err == nil && !math.IsNaN(f*0)
	case schema.Text:
		raw, ok := c.charset.keyBytes(key)
		return "_" + c.charset.name + " " + hexLiteral(raw), ok
	case schema.Binary, schema.Point, schema.Geometry, schema.Vector:
		raw, err := hex.DecodeString(key)
		return "_binary " + hexLiteral(raw), err == nil
	case schema.Enum, schema.Set:
		return c.labelLiteral(key)
	case schema.Date, schema.DateTime, schema.Timestamp:
		text := strings.Replace(strings.TrimSuffix(key, "Z"), "T", " ", 1)
		return "'" + text + "'", isDateText([]byte(text)) && c.holdsDate(text)
	case schema.Time:
		return "'" + key + "'", isTimeText([]byte(key)) && holdsTime(key)
	case schema.UUID:
		id, err := uuid.Parse(key)
		return "'" + id.String() + "'", err == nil
	case schema.Inet:
		address, err := netip.ParseAddr(key)
		return "'" + key + "'", err == nil && address.Zone() == "" && int64(address.BitLen()) == 8*c.column.Size
	}
	return "", false
}

func (c *Codec) integerLiteral(key string) (string, bool) {
	bitSize := int(c.column.Size)
	switch c.column.Kind {
	case schema.Year:
		// The server would read 1 to 99 as years of two digits.
		year, err := strconv.Atoi(key)
		return strconv.Itoa(year), err == nil && (year == 0 || year >= 1901 && year <= 2155)
	case schema.Integer:
		bitSize *= 8
		if !c.column.Unsigned {
			n, err := strconv.ParseInt(key, 10, bitSize)
			return strconv.FormatInt(n, 10), err == nil
		}
	}
	n, err := strconv.ParseUint(key, 10, bitSize)
	return strconv.FormatUint(n, 10), err == nil
}

func (c *Codec) labelLiteral(key string) (string, bool) {
	if c.labels.lossy && key != "" {
		return TextLiteral(key), utf8.ValidString(key)
	}
	if c.column.Kind == schema.Enum {
		n, ok := c.labels.enumNumber(key)
		return strconv.FormatUint(n, 10), ok
	}
	members, ok := c.labels.setNumber(key)
	if members >= maxExactDouble {
		return TextLiteral(key), ok
	}
	return strconv.FormatUint(members, 10), ok
}

// holdsDate turns away what would make the server fail the whole statement. text has the shape of a date.
func (c *Codec) holdsDate(text string) bool {
	date, clock, _ := strings.Cut(text, " ")
	if c.column.Kind == schema.Timestamp && date != zeroDate {
		digits := []byte(date)
		year := 100*twoDigits(digits) + twoDigits(digits[2:])
		if year < 1970 || year > 2106 || !isRealDate(year, twoDigits(digits[5:]), twoDigits(digits[8:])) {
			return false
		}
	}
	return date[5:7] <= "12" && date[8:] <= "31" && (clock == "" || clock[:2] <= "23" && holdsTime(clock))
}

func holdsTime(text string) bool {
	hours, rest, _ := strings.Cut(strings.TrimPrefix(text, "-"), ":")
	return (len(hours) == 2 || hours <= "838") && rest[0] <= '5' && rest[3] <= '5'
}

// SelectCursor gives the expression whose values Cursor takes.
func (c *Codec) SelectCursor(quotedColumn string) string {
	if c.labels != nil {
		return asUnsigned(quotedColumn) // labels sort by their numbers
	}
	return c.Select(quotedColumn)
}

// Beyond gives the condition for the values that ORDER BY puts after a result of Cursor.
func (c *Codec) Beyond(quotedColumn, cursor string, descending bool) string {
	number, err := strconv.Atoi(cursor)
	if c.column.Kind != schema.Enum || err != nil {
		if descending {
			return quotedColumn + "<" + cursor
		}
		return quotedColumn + ">" + cursor
	}
	// MySQL uses an index on an ENUM only for equal values, so they are listed. 0 is the value of an invalid label.
	first, last := number+1, len(c.column.Labels)
	if descending {
		first, last = 0, number-1
	}
	var numbers []string
	for n := first; n <= last; n++ {
		numbers = append(numbers, strconv.Itoa(n))
	}
	if len(numbers) == 0 {
		return "FALSE"
	}
	return quotedColumn + " IN (" + strings.Join(numbers, ",") + ")"
}

// Cursor gives SQL such that `column > cursor` holds for the values that ORDER BY puts after this one.
func (c *Codec) Cursor(selected []byte) (string, error) {
	if c.labels == nil {
		key, err := c.AppendKey(nil, selected)
		if err != nil {
			return "", err
		}
		return c.Literal(string(key))
	}
	n, err := parseUnsigned(selected)
	if err == nil && n >= maxExactDouble {
		err = errors.New("the server cannot compare a SET beyond its 53rd member in order; give the table another key")
	}
	if err != nil {
		return "", inColumn(c.column.Name, err)
	}
	return strconv.FormatUint(n, 10), nil
}
