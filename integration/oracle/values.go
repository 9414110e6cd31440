package oracle

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

type column struct {
	name     string
	kind     string // such as decimal
	declared string // such as decimal(5,2) unsigned
}

var (
	exactKinds   = strings.Fields("tinyint smallint mediumint int bigint decimal year bit")
	binaryKinds  = strings.Fields("binary varbinary tinyblob blob mediumblob longblob")
	spatialKinds = strings.Fields("geometry point linestring polygon multipoint multilinestring multipolygon geomcollection geometrycollection")
)

// expression has the server do the formatting wherever it can.
func (c column) expression() string {
	name := quote(c.name)
	switch {
	case c.kind == "float", c.kind == "double":
		// A FLOAT alone is printed with six digits, which loses some.
		return "(" + name + " * 1e0)"
	case slices.Contains(exactKinds, c.kind):
		return "CAST(" + name + " + 0 AS CHAR)"
	case slices.Contains(spatialKinds, c.kind):
		return "ST_AsGeoJSON(" + name + ")"
	case c.kind == "vector", slices.Contains(binaryKinds, c.kind):
		return name
	}
	return "CAST(" + name + " AS CHAR CHARACTER SET utf8mb4)"
}

// value turns what the expression gave into something that marshals as the field should read.
func (c column) value(raw []byte) any {
	text := string(raw)
	switch {
	case raw == nil:
		return nil
	case c.declared == "bit(1)":
		return text == "1"
	case slices.Contains(exactKinds, c.kind), c.kind == "double":
		return json.Number(text)
	case slices.Contains(binaryKinds, c.kind):
		return base64.StdEncoding.EncodeToString(raw)
	case slices.Contains(spatialKinds, c.kind), c.kind == "json":
		return json.RawMessage(text)
	}
	switch c.kind {
	case "float":
		wide, _ := strconv.ParseFloat(text, 64)
		return float32(wide)
	case "set":
		return append([]string{}, strings.FieldsFunc(text, func(r rune) bool { return r == ',' })...)
	case "date", "datetime", "timestamp":
		return c.date(text)
	case "vector":
		var numbers []float32
		for word := range slices.Chunk(raw, 4) {
			numbers = append(numbers, math.Float32frombits(binary.LittleEndian.Uint32(word)))
		}
		return numbers
	}
	return text
}

func (c column) date(text string) any {
	if _, err := time.Parse(time.DateOnly, text[:len(time.DateOnly)]); err != nil {
		return nil
	}
	text = strings.Replace(text, " ", "T", 1)
	if c.kind == "timestamp" {
		return text + "Z"
	}
	return text
}

// idPart spells a key column's value as part of an _id.
func (c column) idPart(raw []byte, value any) string {
	switch {
	case slices.Contains(binaryKinds, c.kind):
		return hex.EncodeToString(raw)
	case c.kind == "set", value == nil:
		return string(raw)
	}
	return fmt.Sprint(value)
}
