package catalog

import (
	"bytes"
	"context"
	"fmt"
	"hash/fnv"
	"strings"

	"tailrace/binlog/internal/value"
)

// fingerprintQueries each give a table's name first, and then what may change about it.
var fingerprintQueries = []string{
	"SELECT TABLE_NAME, ORDINAL_POSITION, COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE, GENERATION_EXPRESSION FROM information_schema.COLUMNS",
	"SELECT TABLE_NAME, CONSTRAINT_NAME, ORDINAL_POSITION, COLUMN_NAME, REFERENCED_TABLE_NAME FROM information_schema.KEY_COLUMN_USAGE",
}

// Fingerprints gives a number for each of these tables that the user can see, which changes with the table's columns and
// keys. It takes two statements for any number of tables, where Load takes several for each.
func Fingerprints(ctx context.Context, q Querier, database string, tables []string) (map[string]uint64, error) {
	var names []string
	for _, table := range tables {
		if canExist(table) {
			names = append(names, value.TextLiteral(table))
		}
	}
	fingerprints := map[string]uint64{}
	if !canExist(database) || len(names) == 0 {
		return fingerprints, nil
	}
	where := " WHERE TABLE_SCHEMA = " + value.TextLiteral(database) + " AND TABLE_NAME IN (" + strings.Join(names, ",") + ")"
	for _, query := range fingerprintQueries {
		err := q.Query(ctx, query+where, func(row [][]byte) error {
			hash := fnv.New64a()
			_, _ = hash.Write(bytes.Join(row, []byte{0})) // a hash never fails
			fingerprints[string(row[0])] += hash.Sum64()  // a sum, since the rows come in any order
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("read the columns and keys of %s: %w", database, err)
		}
	}
	return fingerprints, nil
}
