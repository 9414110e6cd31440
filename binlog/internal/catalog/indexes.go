package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"tailrace/internal/schema"
)

const primaryName = "PRIMARY"

func (l *loader) indexes(ctx context.Context) error {
	t := l.table
	byName := map[string]*schema.Index{}
	functional := map[string]bool{}
	sql := "SELECT INDEX_NAME, COLUMN_NAME, NON_UNIQUE, INDEX_TYPE, COLLATION FROM information_schema.STATISTICS" + whereTable(t.Name) +
		" ORDER BY SEQ_IN_INDEX"
	err := l.q.Query(ctx, sql, func(row [][]byte) error {
		name, at := string(row[0]), t.Find(string(row[1]))
		index := byName[name]
		if index == nil {
			index = &schema.Index{Name: name, Primary: name == primaryName, Unique: string(row[2]) == "0"}
			byName[name] = index
			if l.mariadb && index.Unique && string(row[3]) == "HASH" && !strings.EqualFold(t.Engine, "MEMORY") && at >= 0 {
				t.Columns[at].HashedKeys++
			}
		}
		switch {
		case row[1] == nil:
			functional[name] = true
		case at >= 0 && !t.Columns[at].RowEnd:
			// MariaDB adds the row's end to each unique key, but it is the same in all current rows.
			index.Columns = append(index.Columns, t.Columns[at].Name)
			if string(row[4]) == "D" {
				index.Descending = append(index.Descending, t.Columns[at].Name)
			}
		}
		return nil
	})
	for name, index := range byName {
		if !functional[name] && len(index.Columns) > 0 {
			t.Indexes = append(t.Indexes, *index)
		}
	}
	rank := func(index schema.Index) string {
		if index.Primary {
			return ""
		}
		return index.Name
	}
	slices.SortFunc(t.Indexes, func(a, b schema.Index) int { return cmp.Compare(rank(a), rank(b)) })
	return err
}
