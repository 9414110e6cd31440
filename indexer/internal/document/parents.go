package document

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"tailrace/internal/change"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// ReadsOtherTables reports whether a document can depend on more rows than its root row.
func (l *Layout) ReadsOtherTables() bool { return len(l.Spec().Inputs) > 1 }

// RootParents reads the parent references of root rows, as the members of a JSON array, by key. It evaluates none of the
// rule's SQL, so it works for a document that cannot be built. It may leave out a key that has no row.
func (b *Bound) RootParents(ctx context.Context, keys []string) (map[string][]byte, error) {
	if b.tenants != nil {
		return b.tenants.rootParents(ctx, keys)
	}
	return b.rootParentsFrom(ctx, b.db, keys)
}

func (b *Bound) rootParentsFrom(ctx context.Context, db schema.Database, keys []string) (map[string][]byte, error) {
	found, queries := map[string][]byte{}, b.rootParentQueries()
	if len(queries) == 0 {
		for _, key := range keys {
			found[key] = nil
		}
		return found, nil
	}
	err := db.Snapshot(ctx, false, func(run schema.Runner) error {
		for _, query := range queries {
			for some := range slices.Chunk(keys, keysPerBatch) {
				query.Keys, query.Limit = some, len(some)
				err := run(query, func(result *schema.Result) error {
					found[string(result.Keys[0])] = bytes.Clone(result.Parents)
					return nil
				})
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
	return found, err
}

// rootParentQueries gives none if no foreign key cascades into the root table.
func (b *Bound) rootParentQueries() (queries []schema.Query) {
	root, cascades := b.root(), false
	for _, r := range b.readers[root] {
		if r.statement != nil {
			for _, each := range r.statement.references {
				if each.alias == sqlplan.RootAlias {
					queries, cascades = append(queries, each.query(each.keys)), true
				}
			}
			continue
		}
		part := schema.Part{Alias: root.alias, Table: r.table, Key: b.Rule.ID, Pattern: root.table, Parents: true}
		queries = append(queries, schema.Query{From: r.table.Name.SQL() + " AS " + schema.Quote(root.alias), Parts: []schema.Part{part}})
		cascades = cascades || slices.ContainsFunc(r.table.ForeignKeys, func(key schema.ForeignKey) bool {
			return key.OnDelete != "" || key.OnUpdate != ""
		})
	}
	if !cascades {
		return nil
	}
	return queries
}

// DecodeParents reads references from the members of a JSON array. A foreign key that has too many gets the mark
// change.ManyParents in their place. The result is not nil unless the members are malformed.
func DecodeParents(members []byte) []string {
	var quoted [][]byte
	for len(members) > 0 {
		size := change.ValueSize(members)
		quoted, members = append(quoted, members[:size]), members[min(size+1, len(members)):]
	}
	slices.SortFunc(quoted, bytes.Compare)
	var parents []string
	if json.Unmarshal(slices.Concat([]byte("["), bytes.Join(capReferences(quoted), []byte(",")), []byte("]")), &parents) != nil {
		return nil
	}
	return parents
}
