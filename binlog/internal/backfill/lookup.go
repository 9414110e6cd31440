package backfill

import (
	"context"
	"slices"

	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/reverse"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// LookupQuery gives the query for the rows that these keys of a joined input lead to. from is the plan of the table
// whose rows it finds: the root table, or one of the input's Via. The query has no filter if there can be no such rows.
func LookupQuery(ctx context.Context, db upstream.Server, spec *change.TopicSpec, plans [][]*plan.Plan, number int, from *plan.Plan, keys []string) (page.Query, error) {
	input := &spec.Inputs[number]
	if len(plans[number]) == 0 || len(plans[input.Upper]) == 0 { // a table that is gone has a copy pending
		return page.Query{}, nil
	}
	changed, upper := plans[number][0], from
	if input.Joins != "" {
		upper = plans[input.Upper][0]
	}
	join, err := describeJoin(ctx, db, input, upper.Table, changed)
	if err != nil {
		return page.Query{}, err
	}
	var compared [][]string
	tuples := changed.Tuples(keys)
	for _, tuple := range tuples {
		compared = append(compared, tuple[:len(join)])
	}
	query := page.Query{Plan: from, Joins: input.Joins, Filter: "TRUE", Limit: quickFanOutKeys}
	if input.Joins != "" || input.ViaFilter != "" || input.Predicate != "" {
		query.Joined = tablesOf(plans)
	}
	if len(join) > 0 {
		query.Filter = reverse.Condition(join, compared)
	}
	if query.Filter != "" && input.ViaFilter != "" {
		query.Filter = "(" + query.Filter + ") AND " + input.ViaFilter
	}
	if input.Predicate == "" {
		return query, nil
	}
	standIn, exact := standInFor(changed, tuples)
	if exact && standIn == "" {
		return page.Query{}, nil
	} else if exact { // without the predicate, the query only finds more rows
		query.Joins += " JOIN " + standIn + " AS " + schema.Quote(input.Alias) + " ON " + input.Predicate
	}
	return query, nil
}

// tablesOf lists a topic's joined tables. A lookup needs only some, but a build of what it finds needs them all.
func tablesOf(plans [][]*plan.Plan) (tables []schema.Name) {
	for _, p := range slices.Concat(plans[1:]...) {
		tables = append(tables, p.Table.Name)
	}
	return tables
}

// describeJoin returns the equalities by which a table is joined to the one above it.
func describeJoin(ctx context.Context, db upstream.Server, input *change.Input, upper *schema.Table, changed *plan.Plan) ([]reverse.Equality, error) {
	join := make([]reverse.Equality, len(input.UpperKey))
	for i, name := range input.UpperKey {
		at, column := upper.Find(name), changed.Key[i]
		if at < 0 {
			return nil, &schema.MissingColumnError{Table: upper.Name, Column: name}
		}
		e := &join[i]
		*e = reverse.Equality{SQL: input.Match[i], Searched: &upper.Columns[at], Changed: &changed.Table.Columns[column], Codec: changed.Codecs[column]}
		if !e.NeedsCollation() {
			continue
		}
		err := upstream.Read(ctx, db, func(conn upstream.Conn) (err error) {
			e.Charset, e.Collation, err = conn.JoinCollation(ctx, upper.Name, e.Searched.Name, changed.Table.Name, e.Changed.Name)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return join, nil
}

// standInFor gives the derived table for these keys. A column that the key has twice is in it once.
func standInFor(changed *plan.Plan, tuples [][]string) (table string, exact bool) {
	var columns []*schema.Column
	var codecs []*value.Codec
	distinct := make([][]string, len(tuples))
	for i, position := range changed.Key {
		if slices.Index(changed.Key, position) < i {
			continue
		}
		columns, codecs = append(columns, &changed.Table.Columns[position]), append(codecs, changed.Codecs[position])
		for row, tuple := range tuples {
			distinct[row] = append(distinct[row], tuple[i])
		}
	}
	return reverse.StandIn(changed.Table.Name, columns, codecs, distinct)
}
