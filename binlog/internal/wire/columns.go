package wire

import (
	"context"
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/internal/schema"
)

// A ResultColumn describes one column of a result.
type ResultColumn = schema.Column

// Columns runs a statement and tells the types of its result.
func (c *Conn) Columns(ctx context.Context, sql string) ([]ResultColumn, error) {
	err := c.query(ctx, sql, true, func([][]byte) error { return nil })
	return c.columns, err
}

var resultKinds = map[byte]schema.Kind{
	mysql.MYSQL_TYPE_TINY: schema.Integer, mysql.MYSQL_TYPE_SHORT: schema.Integer, mysql.MYSQL_TYPE_INT24: schema.Integer,
	mysql.MYSQL_TYPE_LONG: schema.Integer, mysql.MYSQL_TYPE_LONGLONG: schema.Integer, mysql.MYSQL_TYPE_YEAR: schema.Integer,
	mysql.MYSQL_TYPE_NEWDECIMAL: schema.Decimal, mysql.MYSQL_TYPE_FLOAT: schema.Float, mysql.MYSQL_TYPE_DOUBLE: schema.Double,
	mysql.MYSQL_TYPE_DATE: schema.Date, mysql.MYSQL_TYPE_DATETIME: schema.DateTime, mysql.MYSQL_TYPE_TIMESTAMP: schema.Timestamp,
	mysql.MYSQL_TYPE_TIME: schema.Time, mysql.MYSQL_TYPE_JSON: schema.JSON, mysql.MYSQL_TYPE_GEOMETRY: schema.Geometry,
	mysql.MYSQL_TYPE_BIT: schema.Bit, mysql.MYSQL_TYPE_VECTOR: schema.Vector, mysql.MYSQL_TYPE_NULL: schema.Text,
}

func parseColumn(packet []byte) (ResultColumn, error) {
	const nameField, fixedField, fixedBytes, binaryCharset, maxScale = 4, 6, 10, 63, 30
	var fields [fixedField + 1][]byte
	if err := splitValues(packet, fields[:]); err != nil || len(fields[fixedField]) < fixedBytes {
		return ResultColumn{}, errMalformed
	}
	fixed := fields[fixedField]
	column := ResultColumn{Name: string(fields[nameField]), Kind: resultKinds[fixed[6]], Nullable: true, Size: int64(binary.LittleEndian.Uint32(fixed[2:]))}
	if fixed[9] <= maxScale {
		column.Scale = int(fixed[9])
	}
	if column.Kind == "" {
		column.Kind = schema.Text
		if binary.LittleEndian.Uint16(fixed) == binaryCharset {
			column.Kind = schema.Binary
		}
	}
	switch column.Kind {
	case schema.Integer:
		column.Unsigned = binary.LittleEndian.Uint16(fixed[7:])&mysql.UNSIGNED_FLAG != 0 && column.Size >= 20
		column.Size = 8
	case schema.Text:
		column.Charset = "utf8mb4"
	}
	column.Type = string(column.Kind)
	return column, nil
}
