package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tailrace/binlog/internal/access"
	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/internal/explanation"
	"tailrace/internal/finding"
)

// lookUp explains a table whose changes find their documents by a query.
func (e *explainer) lookUp(ctx context.Context, number int) (explanation.Table, error) {
	input := &e.spec.Inputs[number]
	table := explanation.Table{Table: input.Table.String(), Method: explanation.Lookup}
	joined := fmt.Sprintf("It is joined to %s by its %s. ", e.spec.Inputs[input.Upper].Table, strings.Join(slices.Compact(slices.Clone(input.Key)), " and "))
	var causes []string
	start := ""
	for _, from := range e.searchedBy(number) {
		query, err := e.lookupQuery(ctx, number, from)
		if err != nil {
			return table, err
		}
		if query.SQL == query.WithRareKeys { // it does not depend on the keys
			const why = "MySQL compares the joined columns in a way that no lookup can repeat"
			table.Method, table.Text = explanation.Rebuild, joined+"A change rebuilds every document, because "+why+"."
			e.warnings.Add(finding.Warning, "join by an equality of two columns of one type, such as two integers",
				"each change of %s rebuilds every document, because %s", input.Table, why)
			return table, nil
		}
		judged, scans, err := e.judge(ctx, query, "each change of "+table.Table)
		if err != nil {
			return table, err
		}
		table.Lookups, causes = append(table.Lookups, judged), append(causes, scans...)
		if len(judged.Reads) > 0 && start == "" {
			start = fmt.Sprintf(", which starts in the index %s of %s", judged.Reads[0].Index, judged.Reads[0].Table)
		}
	}
	table.Text = joined + "A change finds its documents by an index lookup" + start + "."
	if len(causes) > 0 {
		table.Method, table.Text = explanation.Scan, joined+"To find its documents, a change "+strings.Join(causes, ". It also ")+"."
	}
	for _, via := range input.Via {
		if via > 0 {
			table.Text += fmt.Sprintf(" The rows of %s that it finds are then looked up in their turn.", e.spec.Inputs[via].Table)
			break
		}
	}
	return table, nil
}

// searchedBy gives the plans of the tables whose rows an input's lookups find.
func (e *explainer) searchedBy(number int) (plans []*plan.Plan) {
	if len(e.spec.Inputs[number].Via) == 0 {
		return e.plans[0]
	}
	for _, via := range e.spec.Inputs[number].Via {
		plans = append(plans, e.plans[via]...)
	}
	return plans
}

func (e *explainer) lookupQuery(ctx context.Context, number int, from *plan.Plan) (access.Query, error) {
	input, upper := &e.spec.Inputs[number], from
	if len(e.plans[number]) == 0 || len(e.plans[input.Upper]) == 0 {
		return access.Query{}, fmt.Errorf("a table of the join of %s has just been dropped", input.Table)
	} else if input.Joins != "" {
		upper = e.plans[input.Upper][0]
	}
	changed := e.plans[number][0]
	columns := columnsOf(changed.Table, changed.Key)
	var joins []access.Join
	for i, position := range plan.Positions(upper.Table, input.UpperKey) {
		if position >= 0 {
			joins = append(joins, access.Join{Searched: upper.Table, SearchedColumn: input.UpperKey[i], ChangedColumn: columns[i].Name})
			columns[i] = asJoinedTo(columns[i], upper.Table.Columns[position])
		}
	}
	query, err := withSamples(func(rare bool) (string, error) {
		lookup, err := backfill.LookupQuery(ctx, e.db, e.spec, e.plans, number, from, sampleKeys("", columns, rare))
		if err != nil {
			return "", err
		}
		return pageSQL(ctx, lookup)
	})
	query.Changed, query.Joins = changed.Table, joins
	return query, err
}

// A recorder takes a statement in MySQL's place, and answers with no rows.
type recorder struct{ sql string }

func (r *recorder) Query(_ context.Context, sql string, _ func([][]byte) error) error {
	r.sql = sql
	return nil
}

// pageSQL gives the statement that reads the first page of a lookup.
func pageSQL(ctx context.Context, query page.Query) (string, error) {
	pg, sent := page.New(), &recorder{}
	defer pg.Release()
	query.KeysOnly = true
	err := pg.Read(ctx, sent, query)
	return sent.sql, err
}
