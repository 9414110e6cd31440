package plan

import (
	"slices"
	"strings"

	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// SameRecords reports whether one of a topic's tables gives the same records under both definitions. If it does,
// retyped says whether the index has to look at the definition all the same, as when a column's type has changed.
// replaced lists columns whose values a DDL rewrote.
func SameRecords(spec *change.TopicSpec, input int, before, after *schema.Table, replaced []string, charsets *value.Charsets) (same, retyped bool) {
	if before == nil || after == nil {
		return false, false
	}
	was, errBefore := New(spec, input, before, charsets)
	is, errAfter := New(spec, input, after, charsets)
	if errBefore != nil || errAfter != nil || !slices.Equal(ForeignKeyPrefixes(before), ForeignKeyPrefixes(after)) ||
		!slices.Equal(qualify("", before, was.Key), qualify("", after, is.Key)) ||
		!slices.Equal(qualify("", before, was.Order), qualify("", after, is.Order)) || len(was.Used) != len(is.Used) ||
		was.Filter.basis != is.Filter.basis {
		return false, false
	}
	// Without a unique key on a configured id, two rows may share a document.
	if id := spec.Inputs[0].Key; input == 0 && before.IsUnique(id) != after.IsUnique(id) {
		return false, false
	}
	// The dependencies of a compiled rule rest on which columns are unique, and on which may be NULL.
	retyped = spec.Compiled && !slices.Equal(uniqueKeys(before), uniqueKeys(after))
	for _, position := range is.Used {
		column, at := &after.Columns[position], before.Find(after.Columns[position].Name)
		if at < 0 || !slices.Contains(was.Used, at) || schema.HasName(replaced, column.Name) {
			return false, false
		}
		old := &before.Columns[at]
		// A collation changes no value, but it does change what a join, a condition or the order of pages gives.
		recollated := old.Collation != column.Collation && (spec.KeysOnly || slices.Contains(is.Order, position))
		// Nor does ZEROFILL, but it changes the text that SQL makes of a number.
		repadded := spec.KeysOnly && old.Type != column.Type && strings.Contains(old.Type+column.Type, "zerofill")
		if old.Name != column.Name || !value.SameValues(old, column) || recollated || repadded {
			return false, false
		}
		retyped = retyped || spec.Compiled && old.Nullable != column.Nullable
		retyped = retyped || old.Kind != column.Kind || column.Kind != schema.Text && old.Type != column.Type && column.Labels == nil
	}
	return true, retyped
}

func uniqueKeys(table *schema.Table) (keys []string) {
	for _, index := range table.Indexes {
		if index.Unique {
			keys = append(keys, strings.Join(index.Columns, ","))
		}
	}
	return keys
}
