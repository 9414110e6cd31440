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
	"tailrace/internal/schema"
)

func (c connection) ReadPage(ctx context.Context, into *page.Page, query page.Query) error {
	return into.Read(ctx, c.raw, query)
}

func (c connection) ReadKeys(ctx context.Context, into *page.Page, plans []*plan.Plan, keys []string, keysOnly bool) error {
	return into.ReadKeys(ctx, c.raw, plans, keys, keysOnly)
}

func (c connection) EstimateRows(ctx context.Context, name schema.Name) (int64, error) {
	return catalog.EstimateRows(ctx, c.raw, name)
}

func (c connection) IsEmpty(ctx context.Context, name schema.Name) (bool, error) {
	row, err := c.raw.Value(ctx, "SELECT 1 FROM "+name.SQL()+" LIMIT 1")
	return err == nil && row == "", err
}

func (c connection) KeyBounds(ctx context.Context, p *plan.Plan) (low, high *big.Int, err error) {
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
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(parents, func(parent string) bool { return alive[parent] }), nil
}
