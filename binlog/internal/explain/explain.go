// Package explain says how the source keeps a topic right, and what that costs. It takes each query from the code that
// sends it, and has package access judge it.
package explain

import (
	"context"
	"fmt"
	"slices"

	"tailrace/binlog/internal/access"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/snapshot"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/explanation"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// An explainer collects the explanation of one rule.
type explainer struct {
	db   *upstream.MySQL
	spec *change.TopicSpec
	// plans has, for each input, a plan of each of its tables that exists.
	plans [][]*plan.Plan
	// definitions has those tables, and all whose changes cascade into them. One that the user may not read is nil.
	definitions map[schema.Name]*schema.Table
	warnings    finding.List
	warned      []access.Read
}

// Rule explains how a rule's index is kept right.
func Rule(ctx context.Context, db *upstream.MySQL, rule explanation.Rule) (explanation.Index, error) {
	e := &explainer{db: db, spec: &rule.Spec, definitions: map[schema.Name]*schema.Table{}, warnings: finding.List{Subject: "index " + rule.Name}}
	index := explanation.Index{Index: rule.Name, Mapping: rule.Mapping, Queries: []explanation.Query{}}
	if err := db.With(ctx, func(conn upstream.Conn) error { return e.load(ctx, conn) }); err != nil {
		return index, err
	}
	for _, build := range rule.Builds {
		query, err := e.build(ctx, build)
		if err != nil {
			return index, err
		}
		index.Queries = append(index.Queries, query)
	}
	for input := range rule.Spec.Inputs {
		table, err := e.table(ctx, input)
		if err != nil {
			return index, err
		}
		table.Cascades = e.cascades(input)
		index.Tables = append(index.Tables, table)
	}
	index.Warnings = append([]finding.Finding{}, e.warnings.Findings...)
	return index, nil
}

func (e *explainer) load(ctx context.Context, conn upstream.Conn) error {
	e.plans = make([][]*plan.Plan, len(e.spec.Inputs))
	for number, input := range e.spec.Inputs {
		names, err := conn.Expand(ctx, plan.Fold(conn.Server(), input.Table))
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := e.loadWithParents(ctx, conn, name); err != nil {
				return err
			}
			if e.definitions[name] == nil {
				continue
			}
			p, err := plan.New(e.spec, number, e.definitions[name], e.db.Charsets())
			if err != nil {
				return err
			}
			e.plans[number] = append(e.plans[number], p)
		}
	}
	return nil
}

func (e *explainer) loadWithParents(ctx context.Context, conn upstream.Conn, name schema.Name) error {
	if _, loaded := e.definitions[name]; loaded {
		return nil
	}
	table, err := conn.Load(ctx, name)
	e.definitions[name] = table
	for _, parent := range plan.CascadingParents(table) {
		if err == nil {
			err = e.loadWithParents(ctx, conn, parent)
		}
	}
	return err
}

func (e *explainer) build(ctx context.Context, build explanation.Build) (explanation.Query, error) {
	part, prefix := build.Query.Parts[0], ""
	key := part.Key
	if len(key) == 0 {
		key = part.Table.Key()
		if part.Pattern.IsPattern() {
			prefix = part.Table.Name.Table
		}
	}
	query, err := withSamples(func(rare bool) (string, error) {
		build.Query.Keys = sampleKeys(prefix, columnsOf(part.Table, plan.Positions(part.Table, key)), rare)
		return snapshot.SQL(e.db.Charsets(), build.Query)
	})
	if err != nil {
		return explanation.Query{}, err
	}
	judged, _, err := e.judge(ctx, query, fmt.Sprintf("building %q for a batch of documents", build.Entry))
	judged.Entry = build.Entry
	return judged, err
}

func withSamples(write func(rare bool) (string, error)) (query access.Query, err error) {
	if query.SQL, err = write(false); err == nil {
		query.WithRareKeys, err = write(true)
	}
	return query, err
}

// judge warns of each scan, and returns their causes. work names what sends the query.
func (e *explainer) judge(ctx context.Context, query access.Query, work string) (judged explanation.Query, causes []string, err error) {
	var reads []access.Read
	err = e.db.WithSQL(ctx, func(conn upstream.Conn, raw *wire.Conn) (err error) {
		reads, err = access.Judge(ctx, conn, raw, query)
		return err
	})
	if wire.ErrorCode(err) != 0 { // the query itself may still work
		e.warnings.Add(finding.Warning, "", "it is not known whether %s scans a table, because MySQL does not explain its query: %v", work, err)
		err = nil
	}
	judged = explanation.Query{SQL: query.SQL, Reads: []explanation.Read{}}
	for _, read := range reads {
		judged.Reads = append(judged.Reads, explanation.Read{Table: read.Table, Index: read.Index, Scan: read.Cause != ""})
		if read.Cause == "" {
			continue
		}
		causes = append(causes, fmt.Sprintf("scans %s, because %s", read.Table, read.Cause))
		if !slices.Contains(e.warned, read) { // one cure is told once, however many queries need it
			e.warned = append(e.warned, read)
			e.warnings.Add(finding.Warning, read.Fix, "%s %s", work, causes[len(causes)-1])
		}
	}
	return judged, causes, err
}

func (e *explainer) table(ctx context.Context, number int) (explanation.Table, error) {
	input := &e.spec.Inputs[number]
	table := explanation.Table{Table: input.Table.String(), Method: explanation.Binlog}
	switch {
	case number == 0 && e.spec.KeysOnly:
		table.Text = "Its rows are the documents. The binlog names the changed row, so no lookup is needed, and that one document is built again."
	case number == 0 && slices.ContainsFunc(e.plans[0], func(p *plan.Plan) bool { return p.Zoned || p.Filter.NeedsMySQL() }):
		table.Method, table.Text = explanation.Lookup, "Its rows are the documents. Only MySQL can evaluate the rule for a row, so each changed row is read again by its key."
	case number == 0:
		table.Text = "Its rows are the documents. The binlog holds the changed row, so a change needs no query."
	case input.Unlinked:
		table.Method = explanation.Comparison
		table.Text = "No join leads from it to " + e.spec.Inputs[0].Table.String() + ", so a change may affect any document, and the whole index is compared " +
			"with MySQL. One comparison covers all changes that came before it began."
		e.warnings.Add(finding.Warning, "if it changes often, join it by a condition that names a column of another of the rule's tables",
			"no join leads from %s to %s, so each change of it costs a comparison of the whole index", input.Table, e.spec.Inputs[0].Table)
	default:
		return e.lookUp(ctx, number)
	}
	return table, nil
}
