package upstream

import (
	"context"
	"fmt"

	"tailrace/binlog/internal/catalog"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

func (c connection) Load(ctx context.Context, name schema.Name) (*schema.Table, error) {
	table, err := catalog.Load(ctx, c.raw, name, c.raw.Server)
	if err != nil || table == nil {
		return nil, err
	}
	table.Name = name
	for i := range table.ForeignKeys {
		table.ForeignKeys[i].Parent = plan.Fold(c.raw.Server, table.ForeignKeys[i].Parent)
	}
	return table, c.charsets.Learn(ctx, c.raw, table)
}

// The catalog shows neither a missing table nor one that the user may not read, but a SELECT fails differently.
func (c connection) IsDenied(ctx context.Context, name schema.Name) (bool, error) {
	err := c.raw.Exec(ctx, "SELECT * FROM "+name.SQL()+" LIMIT 0")
	return wire.IsDenied(err), UnlessUnreadable(err)
}

func (c connection) Expand(ctx context.Context, name schema.Name) ([]schema.Name, error) {
	if !name.IsPattern() {
		return []schema.Name{name}, nil
	}
	all, err := catalog.List(ctx, c.raw, name.Database)
	var matching []schema.Name
	for _, table := range all {
		table = plan.Fold(c.raw.Server, table)
		if name.Covers(table) {
			matching = append(matching, table)
		}
	}
	return matching, err
}

func (c connection) Fingerprints(ctx context.Context, names []schema.Name) (map[schema.Name]uint64, error) {
	byDatabase := map[string][]string{}
	for _, name := range names {
		byDatabase[name.Database] = append(byDatabase[name.Database], name.Table)
	}
	found := map[schema.Name]uint64{}
	for database, tables := range byDatabase {
		fingerprints, err := catalog.Fingerprints(ctx, c.raw, database, tables)
		if err != nil {
			return nil, err
		}
		for table, number := range fingerprints {
			found[plan.Fold(c.raw.Server, schema.Name{Database: database, Table: table})] = number
		}
	}
	return found, nil
}

func (c connection) LearnCharsets(ctx context.Context, table *schema.Table) error {
	return c.charsets.Learn(ctx, c.raw, table)
}

func (c connection) JoinCollation(ctx context.Context, a schema.Name, columnA string, b schema.Name, columnB string) (charset, collation string, err error) {
	if err := c.raw.Reserve(ctx, []schema.Name{a, b}); err != nil {
		return "", "", err
	}
	// CONCAT chooses between two collations as a comparison does, and MAX gives a row although none is read.
	sql := fmt.Sprintf("SELECT CHARSET(%[1]s), COLLATION(%[1]s) FROM %s AS a, %s AS b WHERE FALSE",
		fmt.Sprintf("MAX(CONCAT(a.%s, b.%s))", schema.Quote(columnA), schema.Quote(columnB)), a.SQL(), b.SQL())
	err = c.raw.Query(ctx, sql, func(values [][]byte) error {
		charset, collation = string(values[0]), string(values[1])
		return nil
	})
	return charset, collation, err
}
