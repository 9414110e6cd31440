package indexer

import (
	"context"
	"time"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ingest"
	"tailrace/indexer/internal/inspect"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/config"
	"tailrace/internal/explanation"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// An Engine is the search engine, as the Manager and the Writers of one process share it.
type Engine struct {
	client    *engine.Client
	meta      *meta.Store
	pipelines *ingest.Inspector
}

// Connect makes an Engine. It sends nothing yet.
func Connect(ctx context.Context, settings config.Target) (*Engine, error) {
	client, err := engine.New(ctx, settings)
	return &Engine{client: client, meta: meta.NewStore(client), pipelines: ingest.NewInspector(client)}, err
}

// Close drops its idle connections.
func (e *Engine) Close() { e.client.Close() }

// Ping returns nil if the engine serves requests about an index, which need not exist, and may be "".
func (e *Engine) Ping(ctx context.Context, index string) error { return e.client.Ping(ctx, index) }

// AnsweredAt is when a request last succeeded, or zero.
func (e *Engine) AnsweredAt() time.Time { return e.client.AnsweredAt() }

// CheckTarget tests that the engine answers, and the user's privileges on these indexes. usable says whether they can be looked at.
func (e *Engine) CheckTarget(ctx context.Context, indexes []string) (findings []finding.Finding, usable bool) {
	return inspect.CheckEngine(ctx, e.client, indexes)
}

// CheckIndex tests a rule against the database and the engine, leaving out either if it is nil.
func CheckIndex(ctx context.Context, rule config.Index, db schema.Database, search *Engine) []finding.Finding {
	if search == nil {
		return inspect.CheckIndex(ctx, rule, db, nil, nil)
	}
	return inspect.CheckIndex(ctx, rule, db, search.client, search.pipelines)
}

// DescribeRule checks a rule against the database, and gives its mapping, its tables and the queries that build its documents.
func DescribeRule(ctx context.Context, rule config.Index, db schema.Database) (explanation.Rule, error) {
	return inspect.DescribeRule(ctx, rule, db, nil)
}

// DescribeRule is the function of that name, with the engine's index templates in the mapping. e may be nil.
func (e *Engine) DescribeRule(ctx context.Context, rule config.Index, db schema.Database) (explanation.Rule, error) {
	if e == nil {
		return DescribeRule(ctx, rule, db)
	}
	return inspect.DescribeRule(ctx, rule, db, e.client)
}

// Preview gives the document that a rule makes for an id now, and writes nothing. With an engine, its templates or an
// adopted index decide which fields are booleans or points.
func Preview(ctx context.Context, rule config.Index, id string, db schema.Database, search *Engine) ([]byte, error) {
	if search == nil {
		return inspect.Preview(ctx, rule, id, db, nil)
	}
	return inspect.Preview(ctx, rule, id, db, search.client)
}
