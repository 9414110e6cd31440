package document

import (
	"bytes"
	"slices"

	"tailrace/internal/change"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// maxReferences is the most parent references for one foreign key in a compiled document. A document with more has the
// mark change.ManyParents instead, so it does not grow with the rows that it counts.
const maxReferences = 20

// A references reads the parent references of one table's rows, by the key of the row that they are joined to.
type references struct {
	from  string
	above schema.Part
	alias string
	table *schema.Table
	keys  []schema.ForeignKey
}

// referencesOf gives one for each table of a plan that has a cascading foreign key which needs them.
func (c *compiler) referencesOf(plan *sqlplan.Plan, pattern schema.Name, withRoot bool) (all []references) {
	tableOf := func(number int) *schema.Table {
		if number == 0 {
			return plan.Root
		}
		return c.tableNamed(plan.Dependencies[number].Table)
	}
	var key []schema.Column
	for _, name := range plan.Dependencies[0].Key {
		key = append(key, plan.Root.Columns[plan.Root.Find(name)])
	}
	above := keyPart(sqlplan.RootAlias, plan.Root.Name, key)
	above.Pattern = pattern
	for number, d := range plan.Dependencies {
		if number == 0 && !withRoot || d.Unlinked || d.Suppresses && withRoot { // a cascade into the last two has the index compared
			continue
		}
		r := references{from: plan.Root.Name.SQL() + " AS " + sqlplan.RootAlias, above: above, alias: sqlplan.RootAlias, table: tableOf(number)}
		if number > 0 {
			r.from, r.alias = r.from+d.Joins+d.JoinSQL(), d.Alias
		}
		var joins []schema.Join
		for at := number; at > 0; at = plan.Dependencies[at].Upper {
			lower := &plan.Dependencies[at]
			joins = append(joins, schema.Join{Columns: lower.Key, Upper: tableOf(lower.Upper), UpperColumns: lower.UpperKey})
		}
		r.keys = slices.DeleteFunc(slices.Clone(r.table.ForeignKeys), func(key schema.ForeignKey) bool {
			return key.OnDelete == "" && key.OnUpdate == "" || r.table.IsJoinedBy(key, joins)
		})
		if len(r.keys) > 0 && !slices.ContainsFunc(all, func(other references) bool { return other.from == r.from }) {
			all = append(all, r)
		}
	}
	return all
}

// tableNamed finds a table by the server's spelling of its name, which may not be the rule's.
func (c *compiler) tableNamed(name schema.Name) *schema.Table {
	for _, tables := range c.found {
		if at := slices.IndexFunc(tables, func(table *schema.Table) bool { return table.Name == name }); at >= 0 {
			return tables[at]
		}
	}
	return nil
}

// query reads each combination of these foreign keys' values once.
func (r *references) query(keys []schema.ForeignKey) schema.Query {
	var columns []schema.Column
	for _, column := range r.table.Columns {
		if slices.ContainsFunc(keys, func(key schema.ForeignKey) bool { return schema.HasName(key.Columns, column.Name) }) {
			columns = append(columns, column)
		}
	}
	own := keyPart(r.alias, r.table.Name, columns)
	own.Table.ForeignKeys, own.Parents = keys, true
	from := r.from
	// The root has one row for each key, so it needs no DISTINCT, for which MariaDB may scan the foreign key's whole index.
	isRoot := r.alias == sqlplan.RootAlias
	// Joined rows without a parent must not use up the limit.
	for i := 0; i < len(columns) && len(keys) == 1 && !isRoot; i++ {
		from += " AND " + schema.Qualify(r.alias, columns[i].Name) + " IS NOT NULL"
	}
	return schema.Query{From: from, Distinct: !isRoot, Parts: []schema.Part{r.above, own}}
}

// readReferences adds the parent references of a statement's rows to the rows that hold those.
func (w *batch) readReferences(s *statement, holders map[string][]*row) error {
	for i := range s.references {
		r := &s.references[i]
		crowded, err := w.addReferences(r, r.keys, keysOf(holders), holders)
		for at := 0; at < len(r.keys) && err == nil; at++ { // many combinations may still be few values of each key
			_, err = w.addReferences(r, r.keys[at:at+1], crowded, holders)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addReferences gives the keys that have too many combinations of several foreign keys, and adds nothing for those.
func (w *batch) addReferences(r *references, foreignKeys []schema.ForeignKey, keys []string, holders map[string][]*row) (crowded []string, err error) {
	found, err := w.readFirst(r.query(foreignKeys), keys, maxReferences+1, func(result *schema.Result) (*row, error) {
		return &row{parents: bytes.Clone(result.Parents)}, nil
	})
	for key, rows := range found {
		if len(rows) > maxReferences && len(foreignKeys) > 1 {
			crowded = append(crowded, key)
			continue
		}
		for _, holder := range holders[key] {
			holder.referring = append(holder.referring, rows...)
		}
	}
	return crowded, err
}

// capReferences puts a mark in place of the references of each foreign key that has too many. They are sorted JSON strings.
func capReferences(references [][]byte) (capped [][]byte) {
	for len(references) > 0 {
		prefix := references[0][:bytes.IndexAny(references[0], ":~"+change.ManyParents)]
		count := slices.IndexFunc(references, func(reference []byte) bool { return !bytes.HasPrefix(reference, prefix) })
		if count < 0 {
			count = len(references)
		}
		if count > maxReferences {
			capped = append(capped, slices.Concat(prefix, []byte(change.ManyParents+`"`)))
		} else {
			capped = append(capped, references[:count]...)
		}
		references = references[count:]
	}
	return capped
}
