package oracle

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Select runs a query as it is written, and returns each row as the fields of a document. It knows numbers, text, dates,
// JSON and binary strings, which it gives as Binary. isJSON names the JSON columns that the server reports as text.
func Select(conn *sql.Conn, query string, isJSON func(column string) bool) ([]map[string]any, error) {
	rows, err := conn.QueryContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	cells := make([]any, len(columns))
	texts := make([]sql.NullString, len(columns))
	for i := range cells {
		cells[i] = &texts[i]
	}
	var all []map[string]any
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		row := map[string]any{}
		for i, column := range columns {
			row[column.Name()] = resultValue(texts[i], column.DatabaseTypeName(), isJSON(column.Name()))
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// Binary is a binary string. It is Base64 in a document, and prints as the hex that an id has.
type Binary []byte

func (b Binary) String() string { return hex.EncodeToString(b) }

func resultValue(text sql.NullString, sqlType string, isJSON bool) any {
	switch {
	case !text.Valid:
		return nil
	case isJSON || sqlType == "JSON":
		return json.RawMessage(text.String)
	case strings.HasSuffix(sqlType, "INT") || sqlType == "DECIMAL" || sqlType == "DOUBLE":
		return json.Number(text.String)
	case sqlType == "DATETIME":
		return strings.Replace(text.String, " ", "T", 1)
	case strings.HasSuffix(sqlType, "BINARY"):
		return Binary(text.String)
	}
	return text.String
}

// Documents streams documents that are held by id.
func Documents(byID map[string]map[string]any) Stream {
	return func(visit func(string, Document) error) error {
		for _, id := range slices.Sorted(maps.Keys(byID)) {
			document := Document{}
			for name, value := range byID[id] {
				text, err := json.Marshal(value)
				if err != nil {
					return fmt.Errorf("field %s of %s: %w", name, id, err)
				}
				document[name] = text
			}
			if err := visit(id, document); err != nil {
				return err
			}
		}
		return nil
	}
}

// Sorted sorts the elements of the fields whose order is open, so that they are compared as multisets. Such a field is
// an array, or a text with commas between its elements.
func Sorted(stream Stream, isUnordered func(field string) bool) Stream {
	return func(visit func(string, Document) error) error {
		return stream(func(id string, document Document) error {
			for name, value := range document {
				if !isUnordered(name) {
					continue
				}
				var err error
				if document[name], err = sortElements(value); err != nil {
					return fmt.Errorf("field %s of %s: %w", name, id, err)
				}
			}
			return visit(id, document)
		})
	}
}

func sortElements(value json.RawMessage) (json.RawMessage, error) {
	canonical, err := Canonical(value)
	if err != nil {
		return nil, err
	}
	switch canonical[0] {
	case '[':
		var elements []json.RawMessage
		if err := json.Unmarshal([]byte(canonical), &elements); err != nil {
			return nil, err
		}
		slices.SortFunc(elements, slices.Compare)
		return json.Marshal(elements)
	case '"':
		var text string
		if err := json.Unmarshal(value, &text); err != nil {
			return nil, err
		}
		return json.Marshal(strings.Join(slices.Sorted(strings.SplitSeq(text, ",")), ","))
	}
	return value, nil
}
