package discovery

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

func plainIndexName(prefix string, table schema.Name) string {
	return prefix + strings.ToLower(table.Table)
}

// safeIndexName is the plain name if the engines allow that.
func safeIndexName(prefix string, table schema.Name) string {
	return config.SafeIndexName(plainIndexName(prefix, table), "")
}

// uniqueIndexName is for a table whose safe name belongs to another table.
func uniqueIndexName(prefix string, table schema.Name) string {
	return config.SafeIndexName(plainIndexName(prefix, table), fmt.Sprintf("_%.4x", sha256.Sum256([]byte(table.SQL()))))
}

// assignIndexNames gives each table a name of its own. Tables that had an index choose first, so that a new table
// cannot take it over. Next come those whose plain name is allowed. A table gets none if the name's holder differs
// from it only in case or database, since no name would then tell a searcher which is which.
func assignIndexNames(prefix string, candidates []candidate) map[schema.Name]string {
	names, holders := map[schema.Name]string{}, map[string]schema.Name{}
	offer := func(table schema.Name, name string) {
		if _, taken := holders[name]; !taken && names[table] == "" {
			names[table], holders[name] = name, table
		}
	}
	for _, c := range candidates {
		if c.previous != nil {
			offer(c.Name, c.previous.Name)
		}
	}
	for _, c := range candidates {
		if plain := plainIndexName(prefix, c.Name); config.CheckIndexName(plain) == nil {
			offer(c.Name, plain)
		}
	}
	for _, c := range candidates {
		safe := safeIndexName(prefix, c.Name)
		offer(c.Name, safe)
		if !strings.EqualFold(holders[safe].Table, c.Name.Table) {
			offer(c.Name, uniqueIndexName(prefix, c.Name))
		}
	}
	return names
}

// A fieldSet has the paths that are in use in a document. The value is true for an object, which fields can share.
type fieldSet map[string]bool

// add takes a field if the engines would accept it beside the others. To them a dot in its name means an object.
func (s fieldSet) add(field string) bool {
	steps := strings.Split(field, ".")
	if _, taken := s[field]; taken || config.IsReservedField(steps[0]) {
		return false
	}
	for i, step := range steps {
		isObject, taken := s[strings.Join(steps[:i], ".")]
		if strings.TrimSpace(step) == "" || taken && !isObject {
			return false
		}
	}
	for i := range steps {
		s[strings.Join(steps[:i+1], ".")] = i < len(steps)-1
	}
	return true
}

// renameAwkwardColumns gives a field name to each column that cannot be a field under its own.
func (c candidate) renameAwkwardColumns(excluded []string, found *finding.List) map[string]string {
	renames, fields := map[string]string{}, fieldSet{}
	if c.previous != nil {
		maps.Copy(renames, c.previous.Rename)
	}
	for _, field := range renames {
		fields.add(field)
	}
	var awkward []string
	for _, column := range c.ColumnNames() {
		if config.LooksSecret(column) || schema.HasName(excluded, column) || renames[column] != "" {
			continue
		}
		if !fields.add(column) {
			awkward = append(awkward, column)
		}
	}
	for _, column := range awkward {
		field := strings.ReplaceAll(column, ".", "_")
		for !fields.add(field) {
			field += "_"
		}
		renames[column] = field
	}
	for _, column := range c.ColumnNames() {
		if field := renames[column]; field != "" {
			found.Pass("the column %q of %s becomes the field %q, because its own name is taken or not allowed", column, c.Name, field)
		}
	}
	if len(renames) == 0 {
		return nil
	}
	return renames
}

// namedColumns lists the columns that a discovered rule names. They are all optional: nobody wrote the rule, so nobody
// could mend it after one of them is dropped.
func namedColumns(rule config.Index) []string {
	return slices.Concat(rule.Exclude, slices.Sorted(maps.Keys(rule.Rename)))
}
