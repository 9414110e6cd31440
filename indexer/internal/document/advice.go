package document

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/alter"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// notUnique says that an id is no key of its table, and how to fix that. It advises a new key only if the rows allow one,
// and if no wider key shows that the table is meant to have several rows for an id.
func notUnique(ctx context.Context, db schema.Database, table *schema.Table, id []string) (string, error) {
	problem := fmt.Sprintf("no unique key of %s covers the id, so two rows could share a document. To fix it: ", table.Name)
	const orEmbed = "; or, for one document with all such rows, index the table that they belong to, and embed this one"
	for _, index := range table.Indexes {
		if index.Unique && !slices.ContainsFunc(id, func(column string) bool { return !schema.HasName(index.Columns, column) }) {
			return fmt.Sprintf("%sname its whole key, with id: [%s]%s", problem, strings.Join(index.Columns, ", "), orEmbed), nil
		}
	}
	clause, err := alter.AddUnique(ctx, db, table, id)
	switch {
	case clause != "":
		return problem + alter.Statement(table.Name, clause), nil
	case len(table.Key()) > 0:
		return fmt.Sprintf("%sthe id cannot be made unique, so name the table's key, with id: [%s]%s", problem, strings.Join(table.Key(), ", "), orEmbed), err
	}
	return problem + "the id cannot be made unique, so leave it out of the rule, and run " + alter.AddKey(table.Name, db.Server()), err
}

// A joinedColumn is one side of an equality.
type joinedColumn struct {
	table *schema.Table
	*schema.Column
}

func (c joinedColumn) String() string { return c.table.Name.Table + "." + c.Name }

func (c joinedColumn) isKey() bool { return c.table.IsUnique([]string{c.Name}) }

// incomparableJoin follows MySQL's refusal of a comparison with the columns that cause it, and the ways to fix it.
func incomparableJoin(ctx context.Context, db schema.Database, found Definitions, inputs []change.Input) (string, error) {
	for _, input := range inputs {
		for i, upperKey := range input.UpperKey {
			kept, other := found.column(input.Table, input.Key[i]), found.column(inputs[input.Upper].Table, upperKey)
			if kept.Column == nil || other.Column == nil || kept.Collation == "" || other.Collation == "" || kept.Collation == other.Collation {
				continue
			}
			_, err := db.Columns(ctx, fmt.Sprintf("SELECT 1 FROM %s AS a JOIN %s AS b ON %s = %s LIMIT 0",
				kept.table.Name.SQL(), other.table.Name.SQL(), schema.Qualify("a", kept.Name), schema.Qualify("b", other.Name)))
			if errors.Is(err, schema.ErrRefused) {
				return collationFix(ctx, db, kept, other)
			} else if err != nil {
				return "", err
			}
		}
	}
	return ". To fix it: add COLLATE or CAST to one side of the comparison", nil
}

// collationFix keeps the collation of a key, under which its values are known to differ.
func collationFix(ctx context.Context, db schema.Database, kept, other joinedColumn) (string, error) {
	if other.isKey() && !kept.isKey() {
		kept, other = other, kept
	}
	fix := ""
	for _, pair := range [][2]joinedColumn{{other, kept}, {kept, other}} {
		changed, like := pair[0], pair[1]
		clause, err := alter.ToCollation(ctx, db, changed.table, changed.Column, like.Charset, like.Collation)
		if err != nil {
			return "", err
		} else if clause != "" {
			fix = alter.Statement(changed.table.Name, clause) + " or, "
			break
		}
	}
	converted := other.String() + " COLLATE " + kept.Collation
	if other.Charset != kept.Charset {
		converted = alter.Collated(other.String(), kept.Column)
	}
	return fmt.Sprintf(": %s has the collation %s, and %s has %s. To fix it: %sin the join, write %[1]s = %[6]s",
		kept, kept.Collation, other, other.Collation, fix, converted), nil
}

// column gives a column of the first table of that name. Its Column is nil if there is none.
func (d Definitions) column(name schema.Name, column string) joinedColumn {
	if tables := d[name]; len(tables) > 0 && tables[0].Find(column) >= 0 {
		return joinedColumn{tables[0], &tables[0].Columns[tables[0].Find(column)]}
	}
	return joinedColumn{}
}
