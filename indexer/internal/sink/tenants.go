package sink

import (
	"context"
	"reflect"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

var _ change.TenantSink = (*Sink)(nil)

// Unfit gives the tenants among these tables that the rule can make no documents of.
func (s *Sink) Unfit(ctx context.Context, tables []*schema.Table) ([]change.WaitingTenant, error) {
	layout, err := s.renderer.Layout(s.index.Entry().Columns)
	if err != nil {
		return nil, err
	}
	return layout.Unfit(ctx, s.options.Database, tables)
}

// NoteTenants keeps them for Tenants.
func (s *Sink) NoteTenants(tenants change.Tenants) { s.tenants.Store(&tenants) }

// Tenants gives what the source has last found. It is nil before that, and for a rule without tenants.
func (s *Sink) Tenants() *change.Tenants { return s.tenants.Load() }

// OlderIn is Older. If the documents have a field by which a search finds exactly those of a database, it reads no others.
func (s *Sink) OlderIn(ctx context.Context, databases []string, version uint64, visit func(ids []string) error) error {
	found, err := s.options.Client.Require(ctx, s.Name)
	if err != nil {
		return err
	}
	field := s.Layout.Rule.OriginFields.Database
	properties, _ := found.Mappings["properties"].(engine.Object)
	mayBeRewritten := found.Setting("index.default_pipeline")+found.Setting("index.final_pipeline") != ""
	if mayBeRewritten || !reflect.DeepEqual(properties[field], engine.Object{"type": "keyword"}) {
		return s.Older(ctx, version, visit)
	}
	return engine.InParts(ctx, databases, func(some []string) error {
		return s.olderAmong(ctx, engine.Object{"terms": engine.Object{field: some}}, version, visit)
	})
}
