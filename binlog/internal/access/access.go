// Package access finds out how MySQL reads each table of a query for a few keys: through which index, or by a scan, and
// what would cure that scan.
//
// The query's own EXPLAIN comes first, but it is not enough. MySQL scans a small table by choice, stops planning once it
// sees that a constant matches no row, and when one table lacks an index it may scan another instead. So this package
// follows the query's conditions from the keys to each table. Where the plan shows no index for such a step, it has MySQL
// explain that one step with each index forced. A table is scanned if MySQL can use none of them.
package access

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// A Query is a SELECT for two sample keys.
type Query struct {
	// SQL has two keys that any column of their kind can hold. WithRareKeys is the same query for two that few rows have,
	// so that MySQL plans it as it would for a real change.
	SQL, WithRareKeys string
	// Changed is, for a lookup, the table that the keys come from, and Joins says from which of its columns.
	Changed *schema.Table
	Joins   []Join
}

// A Join is an equality of which a lookup holds only the searched column, since it has the changed row's value as a literal.
type Join struct {
	Searched                      *schema.Table
	SearchedColumn, ChangedColumn string
}

// A Read is how a query reads one table.
type Read struct {
	Table string
	// Index is the one that is searched. It is empty for a scan, and may be for a table that is not read at all.
	Index string
	// Cause is empty unless the table is scanned. It is a clause that can follow "because".
	Cause, Fix string
}

// largeRows is the size from which a table's scan is no longer cheaper than a search for two keys.
const largeRows = 1000

// A judge goes through the tables of one query.
type judge struct {
	*graph
	conn  upstream.Conn
	raw   *wire.Conn
	query Query
	plan  []step
	// reached holds the sources whose rows follow from the keys. fixed holds those that constants narrow to a few rows.
	reached, fixed map[*source]bool
	probes         map[string][]step
}

// Judge says how MySQL reads each table of a query. conn and raw are the same connection.
func Judge(ctx context.Context, conn upstream.Conn, raw *wire.Conn, query Query) ([]Read, error) {
	steps, err := explain(ctx, raw, query.WithRareKeys)
	if err != nil {
		return nil, err
	}
	var loadErr error
	tables := map[schema.Name]*schema.Table{}
	g, err := newGraph(query.SQL, query.WithRareKeys, func(name schema.Name) *schema.Table {
		if tables[name] == nil && loadErr == nil {
			tables[name], loadErr = conn.Load(ctx, plan.Fold(conn.Server(), name))
		}
		return tables[name]
	})
	if loadErr != nil {
		return nil, loadErr
	} else if err != nil { // MySQL knows SQL that the parser does not
		return readsOfPlan(steps), nil
	}
	j := &judge{graph: g, conn: conn, raw: raw, query: query, plan: steps, reached: map[*source]bool{}, fixed: map[*source]bool{}, probes: map[string][]step{}}
	return j.walk(ctx)
}

// readsOfPlan goes by the plan alone, and so can only report the scan of a large table.
func readsOfPlan(steps []step) (reads []Read) {
	for _, s := range steps {
		if s.scansLargeTable() {
			reads = append(reads, Read{Table: s.alias, Cause: "MySQL's plan uses no index on it", Fix: "add an index on the columns that its join compares"})
		} else if s.searches() {
			reads = append(reads, Read{Table: s.alias, Index: s.index})
		}
	}
	return reads
}

func (s *step) scansLargeTable() bool { return !s.searches() && !s.perRow && s.rows >= largeRows }

// walk reaches the tables one by one, and accepts a scan only when no table that is left can be searched.
func (j *judge) walk(ctx context.Context) (reads []Read, err error) {
	var left, order []*source
	for _, s := range j.sources {
		if s.table != nil {
			left = append(left, s)
		} else {
			j.reached[s], j.fixed[s] = s.hasKeys, !s.hasKeys
		}
	}
	for len(left) > 0 {
		next, read, err := j.nextSearched(ctx, left)
		if next == nil && err == nil {
			next, read, err = j.nextScanned(ctx, left)
		}
		if err != nil {
			return nil, err
		}
		read.Table, j.reached[next] = next.table.Name.String(), !j.fixed[next]
		left, order, reads = slices.DeleteFunc(left, func(s *source) bool { return s == next }), append(order, next), append(reads, read)
	}
	if !slices.ContainsFunc(reads, func(read Read) bool { return read.Cause != "" }) {
		j.noteChosenScans(order, reads)
	}
	return reads, nil
}

// noteChosenScans marks the large tables that the plan scans although an index could serve.
func (j *judge) noteChosenScans(order []*source, reads []Read) {
	for i, s := range order {
		scanned := slices.ContainsFunc(j.plan, func(own step) bool { return own.alias == s.alias && own.scansLargeTable() })
		ambiguous := slices.ContainsFunc(j.sources, func(other *source) bool { return other.alias == s.alias && other.table != s.table })
		if scanned && !ambiguous {
			reads[i] = Read{
				Table: reads[i].Table, Cause: "MySQL's plan does not use its index " + reads[i].Index,
				Fix: "if its statistics are out of date, run ANALYZE TABLE " + s.table.Name.SQL() + ";",
			}
		}
	}
}

// stepOf gives a source's step of the plan, or nil unless its alias names exactly one.
func (j *judge) stepOf(s *source) *step {
	if slices.ContainsFunc(j.sources, func(other *source) bool { return other != s && other.alias == s.alias }) {
		return nil
	}
	return stepNamed(j.plan, s.alias)
}

func stepNamed(steps []step, alias string) (found *step) {
	for i := range steps {
		if steps[i].alias == alias && found != nil {
			return nil
		} else if steps[i].alias == alias {
			found = &steps[i]
		}
	}
	return found
}

// nextSearched gives a source that an index leads to, or nil.
func (j *judge) nextSearched(ctx context.Context, left []*source) (*source, Read, error) {
	for _, s := range left {
		always, _ := j.conditions(s)
		constants := columnsOf(always, false, equal)
		for _, index := range s.table.Indexes {
			if index.Unique && !slices.ContainsFunc(index.Columns, func(name string) bool { return !schema.HasName(constants, name) }) {
				j.fixed[s] = true
				return s, Read{Index: index.Name}, nil
			}
		}
	}
	for _, s := range left {
		index, err := j.indexFor(ctx, s)
		if index != "" || err != nil {
			return s, Read{Index: index}, err
		}
	}
	return nil, Read{}, nil
}

// nextScanned takes a source that the keys lead to without an index, or else one that they do not lead to at all.
func (j *judge) nextScanned(ctx context.Context, left []*source) (*source, Read, error) {
	s := left[max(0, slices.IndexFunc(left, func(s *source) bool {
		always, choices := j.conditions(s)
		return anyLinked(always) || len(choices) > 0
	}))]
	always, choices := j.conditions(s)
	if own := j.stepOf(s); own != nil && j.planSearchesAll() && !isSubset(own.indexColumns, columnsOf(always, false, equal, ranged)) {
		return s, Read{Index: own.index}, nil // MySQL has found a way that the conditions do not show
	}
	if !anyLinked(always) && len(choices) == 0 { // the constants are all that can narrow it
		if len(j.plan) > 0 && !slices.ContainsFunc(j.plan, func(own step) bool { return own.alias == s.alias }) {
			return s, Read{}, nil // MySQL has answered it while planning, as it does for the MAX of a key
		}
		for i := range always {
			always[i].linked = always[i].form <= ranged
		}
		if index, err := j.search(ctx, s, always); index != "" || err != nil {
			return s, Read{Index: index}, err
		}
	}
	read, err := j.advise(ctx, s, always, choices)
	return s, read, err
}

func (j *judge) planSearchesAll() bool {
	return !slices.ContainsFunc(j.sources, func(s *source) bool {
		own := j.stepOf(s)
		return s.table != nil && (own == nil || !own.searches())
	})
}

func isSubset(names, of []string) bool {
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !schema.HasName(of, name) })
}

// A choice is an OR, each of whose alternatives needs an index.
type choice [][]comparison

// conditions gives what is known of a source's rows by now: the comparisons that always hold, and the ORs that
// lead to it from the keys.
func (j *judge) conditions(s *source) (always []comparison, choices []choice) {
	for _, t := range j.terms {
		sources := j.sourcesOf(t.expr)
		unknown := slices.ContainsFunc(sources, func(other *source) bool { return other != s && !j.reached[other] && !j.fixed[other] })
		if unknown || !slices.Contains(sources, s) || !t.limits(s) {
			continue
		}
		var options choice
		for _, alternative := range alternatives(t.expr) {
			if own := j.comparisons(alternative, s); len(own) > 0 {
				options = append(options, own)
			}
		}
		differs := func(option []comparison) bool {
			return !slices.EqualFunc(option, options[0], func(a, b comparison) bool { return a.column == b.column && a.form == b.form })
		}
		if len(options) > 0 && !slices.ContainsFunc(options, differs) { // as for a list of keys, the first stands for all
			always = append(always, options[0]...)
		} else if slices.ContainsFunc(options, anyLinked) {
			choices = append(choices, options)
		}
	}
	return always, choices
}

func (j *judge) comparisons(exprs []sqlparser.Expr, s *source) (own []comparison) {
	for _, expr := range exprs {
		if sources := j.sourcesOf(expr); slices.Contains(sources, s) {
			c := j.compare(expr, s)
			c.linked = j.hasKeys(expr) || slices.ContainsFunc(sources, func(other *source) bool { return j.reached[other] })
			own = append(own, c)
		}
	}
	return own
}

// indexFor names the index by which the keys lead to a source's rows, or gives "". An OR may take several.
func (j *judge) indexFor(ctx context.Context, s *source) (string, error) {
	always, choices := j.conditions(s)
	if own := j.stepOf(s); own != nil && own.searches() && plan.Overlap(own.indexColumns, columnsOf(always, true, equal, ranged)) {
		return own.index, nil
	}
	if index, err := j.search(ctx, s, always); index != "" || err != nil {
		return index, err
	}
	for _, options := range choices {
		var indexes []string
		for _, option := range options {
			index, err := j.search(ctx, s, slices.Concat(always, option))
			if err != nil {
				return "", err
			}
			if !slices.Contains(indexes, index) {
				indexes = append(indexes, index)
			}
		}
		if !slices.Contains(indexes, "") {
			return strings.Join(indexes, " and "), nil
		}
	}
	return "", nil
}

// search names an index that MySQL can search by one of the linked comparisons, or gives "".
func (j *judge) search(ctx context.Context, s *source, comparisons []comparison) (string, error) {
	var exprs []sqlparser.Expr
	for _, c := range comparisons {
		if c.form == ranged && c.linked { // MySQL plans a range only once it has the row before, but an equality at once
			exprs = append(exprs, equality(c.side, c.value))
		} else if c.form == equal || c.form == converted {
			exprs = append(exprs, c.expr)
		}
	}
	linked := columnsOf(comparisons, true, equal, ranged, converted)
	for _, index := range s.table.Indexes {
		if !plan.Overlap(index.Columns, linked) {
			continue
		}
		sql := fmt.Sprintf("SELECT 1 FROM %s FORCE INDEX (%s) WHERE %s", j.from(s, exprs...), schema.Quote(index.Name), sqlplan.Print(sqlparser.AndExpressions(exprs...)))
		steps, known := j.probes[sql]
		if !known {
			var err error
			steps, err = explain(ctx, j.raw, sql)
			if wire.ErrorCode(err) == errNoSuchIndex { // it is invisible
				continue
			} else if err != nil {
				return "", fmt.Errorf("explain a search of %s: %w", s.table.Name, err)
			}
			j.probes[sql] = steps
		}
		// Without a step, MySQL has already looked the row up, and found none.
		if own := stepNamed(steps, s.id); own == nil || own.searches() && plan.Overlap(own.indexColumns, linked) {
			return index.Name, nil
		}
	}
	return "", nil
}

const errNoSuchIndex = 1176

// from gives a FROM clause with the sources of some expressions, in which last comes last.
func (j *judge) from(last *source, exprs ...sqlparser.Expr) string {
	var entries []string
	for _, s := range append(slices.DeleteFunc(j.sourcesOf(exprs...), func(s *source) bool { return s == last }), last) {
		if s.table != nil {
			entries = append(entries, s.table.Name.SQL()+" AS "+s.id)
		} else {
			entries = append(entries, s.sql)
		}
	}
	return strings.Join(entries, " STRAIGHT_JOIN ")
}
