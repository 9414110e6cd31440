package upstream

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"tailrace/binlog/internal/catalog"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// reserve precedes each read of rows.
func (c connection) reserve(ctx context.Context, tables []schema.Name) error {
	if err := c.beforeRead(ctx); err != nil {
		return err
	}
	return c.raw.Reserve(ctx, tables)
}

func (c connection) ReadPage(ctx context.Context, into *page.Page, query page.Query) error {
	if err := c.reserve(ctx, append([]schema.Name{query.Plan.Table.Name}, query.Joined...)); err != nil {
		return err
	}
	return into.Read(ctx, c.raw, query)
}

func (c connection) ReadKeys(ctx context.Context, into *page.Page, plans []*plan.Plan, keys []string, keysOnly bool) error {
	var tables []schema.Name
	plans = plan.Holding(plans, keys)
	for _, p := range plans {
		tables = append(tables, p.Table.Name)
	}
	if err := c.reserve(ctx, tables); err != nil {
		return err
	}
	return into.ReadKeys(ctx, c.raw, plans, keys, keysOnly)
}

func (c connection) Scan(ctx context.Context, query page.Query, columns []int, visit func(plan.Image)) ([]string, error) {
	if err := c.reserve(ctx, []schema.Name{query.Plan.Table.Name}); err != nil {
		return nil, err
	}
	return page.Scan(ctx, c.raw, query, columns, visit)
}

func (c connection) EstimateRows(ctx context.Context, name schema.Name) (int64, error) {
	return catalog.EstimateRows(ctx, c.raw, name)
}

func (c connection) IsEmpty(ctx context.Context, name schema.Name) (bool, error) {
	if err := c.reserve(ctx, []schema.Name{name}); err != nil {
		return false, err
	}
	row, err := c.raw.Value(ctx, "SELECT 1 FROM "+name.SQL()+" LIMIT 1")
	return err == nil && row == "", err
}

func (c connection) KeyBounds(ctx context.Context, p *plan.Plan) (low, high *big.Int, err error) {
	if err := c.reserve(ctx, []schema.Name{p.Table.Name}); err != nil {
		return nil, nil, err
	}
	low, high = new(big.Int), new(big.Int)
	sql := fmt.Sprintf("SELECT COALESCE(MIN(%[1]s), 0), COALESCE(MAX(%[1]s), 0) FROM %s AS %s", p.ColumnsSQL(p.Order)[0], p.Table.Name.SQL(), schema.Quote(p.Alias()))
	err = c.raw.Query(ctx, sql, func(values [][]byte) error {
		low.SetString(string(values[0]), 10)
		high.SetString(string(values[1]), 10)
		return nil
	})
	return low, high, err
}

func (c connection) Childless(ctx context.Context, p *plan.Plan, key *plan.ForeignKey, parents []string) ([]string, error) {
	filter := p.ChildrenOf(key, parents)
	if filter == "" {
		return parents, nil
	}
	if err := c.reserve(ctx, []schema.Name{p.Table.Name}); err != nil {
		return nil, err
	}
	selected := p.ColumnsSQL(key.Columns)
	for i, column := range key.Columns {
		selected[i] = p.Codecs[column].Select(selected[i])
	}
	sql := fmt.Sprintf("SELECT DISTINCT %s FROM %s AS %s WHERE %s", strings.Join(selected, ","), p.Table.Name.SQL(), schema.Quote(p.Alias()), filter)
	row, alive := plan.Image{Cells: make([]value.Cell, len(p.Table.Columns)), Encoder: p.Codecs}, map[string]bool{}
	err := c.raw.Query(ctx, sql, func(values [][]byte) error {
		plan.Fill(row.Cells, key.Columns, values)
		ref, _, err := key.ParentRef(nil, key.Columns, row, plan.Image{})
		alive[string(ref)] = true
		return err
	})
	switch exhausted := wire.IsExhausted(err); {
	case exhausted && len(parents) == 1: // taking it for childless only has its documents read again
		return parents, nil
	case exhausted:
		first, err := c.Childless(ctx, p, key, parents[:len(parents)/2])
		if err != nil {
			return nil, err
		}
		second, err := c.Childless(ctx, p, key, parents[len(parents)/2:])
		return slices.Concat(first, second), err
	case err != nil:
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(parents), func(parent string) bool { return alive[parent] }), nil
}
