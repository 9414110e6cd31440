package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// kinds has each DATA_TYPE. A type that is not here gets no kind, and fails when its values are read.
var kinds = map[string]schema.Kind{
	"tinyint": schema.Integer, "smallint": schema.Integer, "mediumint": schema.Integer, "int": schema.Integer, "bigint": schema.Integer,
	"year": schema.Year, "bit": schema.Bit, "decimal": schema.Decimal, "float": schema.Float, "double": schema.Double,
	"char": schema.Text, "varchar": schema.Text, "tinytext": schema.Text, "text": schema.Text, "mediumtext": schema.Text, "longtext": schema.Text,
	"binary": schema.Binary, "varbinary": schema.Binary,
	"tinyblob": schema.Binary, "blob": schema.Binary, "mediumblob": schema.Binary, "longblob": schema.Binary,
	"enum": schema.Enum, "set": schema.Set, "json": schema.JSON, "vector": schema.Vector,
	"date": schema.Date, "datetime": schema.DateTime, "timestamp": schema.Timestamp, "time": schema.Time,
	"point": schema.Point, "geometry": schema.Geometry, "linestring": schema.Geometry, "polygon": schema.Geometry,
	"multipoint": schema.Geometry, "multilinestring": schema.Geometry, "multipolygon": schema.Geometry,
	"geomcollection": schema.Geometry, "geometrycollection": schema.Geometry,
	"uuid": schema.UUID, "inet4": schema.Inet, "inet6": schema.Inet,
}

var byteSizes = map[string]int64{"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "bigint": 8, "inet4": 4, "inet6": 16}

var beyondBMP = []string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030", "binary"}

// The positions of columnFields in a row.
const (
	atName = iota
	atDataType
	atType
	atNullable
	atCharacters
	atOctets
	atPrecision
	atScale
	atTimeScale
	atCharset
	atCollation
	atExpression
	atExtra
	atSRID
)

const columnFields = `COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, IS_NULLABLE, CHARACTER_MAXIMUM_LENGTH, CHARACTER_OCTET_LENGTH,
	NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION, CHARACTER_SET_NAME, COLLATION_NAME, GENERATION_EXPRESSION, EXTRA, `

func (l *loader) columns(ctx context.Context) error {
	srid := "SRS_ID"
	if l.mariadb || l.mysql57 {
		srid = "NULL"
	}
	t := l.table
	err := l.q.Query(ctx, "SELECT "+columnFields+srid+" FROM information_schema.COLUMNS"+whereTable(t.Name)+" ORDER BY ORDINAL_POSITION",
		func(row [][]byte) error {
			t.Columns = append(t.Columns, describe(row))
			return nil
		})
	if err == nil && len(t.Columns) == 0 && !t.View { // a view has none once a table or a column that it uses is gone
		// MariaDB leaves a locked table out of the catalog, and only warns.
		if err := l.q.Query(ctx, "SELECT 1 FROM "+t.Name.SQL()+" LIMIT 0", nil); errors.Is(err, schema.ErrLocked) {
			return err
		}
		return errors.New("the server shows none of its columns; grant SELECT on the table")
	}
	return err
}

func describe(row [][]byte) schema.Column {
	dataType := string(row[atDataType])
	c := schema.Column{
		Name:          string(row[atName]),
		Kind:          kinds[dataType],
		Type:          string(row[atType]),
		Nullable:      string(row[atNullable]) == "YES",
		Size:          byteSizes[dataType],
		Charset:       string(row[atCharset]),
		Collation:     string(row[atCollation]),
		Generated:     string(row[atExpression]),
		SRID:          uint32(number(row[atSRID])),
		AutoIncrement: strings.Contains(string(row[atExtra]), "auto_increment"),
		RowEnd:        string(row[atExpression]) == "ROW END",
	}
	switch c.Kind {
	case schema.Integer, schema.Float, schema.Double:
		c.Unsigned = strings.Contains(c.Type, "unsigned")
	case schema.Decimal:
		c.Unsigned = strings.Contains(c.Type, "unsigned")
		c.Size, c.Scale = number(row[atPrecision]), int(number(row[atScale]))
	case schema.Bit:
		c.Size = number(row[atPrecision])
	case schema.Text, schema.Binary:
		c.Size, c.Octets = number(row[atCharacters]), number(row[atOctets])
		c.Fixed = dataType == "char" || dataType == "binary"
	case schema.DateTime, schema.Timestamp, schema.Time:
		c.Scale = int(number(row[atTimeScale]))
	case schema.Enum, schema.Set:
		for _, token := range tokenize(c.Type) {
			if token.kind == literal {
				c.Labels = append(c.Labels, token.text)
			}
		}
		// The server describes tables in utf8mb3, with "?" for what that lacks.
		c.LossyLabels = slices.Contains(beyondBMP, c.Charset) && slices.ContainsFunc(c.Labels, func(label string) bool { return strings.Contains(label, "?") })
	}
	return c
}

// referenceSystems reads MariaDB's REF_SYSTEM_ID, which it shows nowhere else.
func (l *loader) referenceSystems(ctx context.Context) error {
	t := l.table
	spatial := func(c schema.Column) bool { return c.Kind == schema.Point || c.Kind == schema.Geometry }
	if !l.mariadb || !slices.ContainsFunc(t.Columns, spatial) {
		return nil
	}
	sql := "SELECT G_GEOMETRY_COLUMN, SRID FROM information_schema.GEOMETRY_COLUMNS WHERE F_TABLE_SCHEMA = " +
		value.TextLiteral(t.Name.Database) + " AND F_TABLE_NAME = " + value.TextLiteral(t.Name.Table)
	return l.q.Query(ctx, sql, func(row [][]byte) error {
		if at := t.Find(string(row[0])); at >= 0 {
			t.Columns[at].SRID = uint32(number(row[1]))
		}
		return nil
	})
}

// exactLabels gets the labels that were shown with a "?". A recursive query's columns take their types from its first
// part, so a number that the second part puts into one comes back as a label. No row of the table is read.
// MySQL makes such a column a VARCHAR, so there the labels stay lossy, and rows that hold them are read by SELECT.
func (l *loader) exactLabels(ctx context.Context) error {
	for i := range l.table.Columns {
		c := &l.table.Columns[i]
		if !c.LossyLabels || !l.mariadb {
			continue
		}
		var wanted []string
		for at, label := range c.Labels {
			stored := uint64(at + 1)
			if c.Kind == schema.Set {
				stored = 1 << at
			}
			if strings.Contains(label, "?") {
				wanted = append(wanted, fmt.Sprintf("SELECT %d place, %d number", at, stored))
			}
		}
		sql := fmt.Sprintf(`WITH RECURSIVE found (place, label) AS (
			SELECT -100000, t.%s FROM (SELECT 1) one LEFT JOIN %s t ON FALSE
			UNION ALL SELECT wanted.place, wanted.number FROM found, (%s) wanted WHERE found.place < 0)
			SELECT place, label FROM found WHERE place >= 0`, schema.Quote(c.Name), l.table.Name.SQL(), strings.Join(wanted, " UNION ALL "))
		exact, matched := slices.Clone(c.Labels), 0
		err := l.q.Query(ctx, sql, func(row [][]byte) error {
			if at := number(row[0]); at < int64(len(exact)) && couldShowAs(string(row[1]), exact[at]) {
				exact[at] = string(row[1])
				matched++
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("labels of column %q: %w", c.Name, err)
		}
		if matched == len(wanted) {
			c.Labels, c.LossyLabels = exact, false
		}
	}
	return nil
}

// couldShowAs reports whether shown is label with question marks for some of its characters or their bytes.
func couldShowAs(label, shown string) bool {
	certain := func(r rune) rune {
		if r == '?' || r > 0xffff {
			return -1
		}
		return r
	}
	return label != "" && strings.Map(certain, label) == strings.Map(certain, shown)
}
