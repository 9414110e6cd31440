package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
	"tailrace/indexer/internal/meta"
	"tailrace/indexer/internal/sink"
	"tailrace/internal/change"
	"tailrace/internal/config"
)

// A provisioner creates one physical index, or extends its mapping.
type provisioner struct {
	deps  *dependencies
	index *Index
	sink  *sink.Sink
}

// ensure makes the index exist with the fields of bound, and records it in p. conflicts are the fields that its mapping
// cannot hold. With live, a new index gets the configured name as an alias.
func (v provisioner) ensure(ctx context.Context, p *catalog.PhysicalIndex, bound *document.Bound, live bool) (ceiling uint64, conflicts []string, err error) {
	wanted, existing, err := v.look(ctx, p, bound)
	if err != nil {
		return 0, nil, err
	}
	switch {
	case existing == nil && (!p.Owned || p.Identity != ""):
		return 0, nil, fmt.Errorf("the index %s has been deleted", p.Name)
	case existing == nil:
		err = v.create(ctx, p, wanted, live)
	case !p.Foreign:
		conflicts, err = v.extend(ctx, p, existing, wanted)
		if p.Pinned && !live {
			p.Fitted = len(conflicts) == 0
		}
		if toleratesConflicts(p) {
			conflicts = nil
		}
	}
	if err != nil {
		return 0, nil, err
	}
	var index *engine.Index
	current, err := v.deps.meta.Edit(ctx, p.Name, func(_ *meta.Meta, found *engine.Index) bool {
		index = found
		return false
	})
	if err == nil {
		err = index.RequireIdentity(p.Name)
	}
	if err != nil {
		return 0, nil, err
	}
	have, _ := index.Mappings["properties"].(engine.Object)
	p.Identity, p.Booleans = index.Identity(), mapping.Booleans(have)
	v.sink.Refresher.Observe(index)
	v.sink.Refresher.SetLoading(current.Restore != nil)
	return current.Ceiling, conflicts, nil
}

// foresee gives the conflicts that ensure would for the live index, and changes nothing.
func (v provisioner) foresee(ctx context.Context, p *catalog.PhysicalIndex, bound *document.Bound) (conflicts []string, err error) {
	wanted, existing, err := v.look(ctx, p, bound)
	if err != nil || existing == nil || toleratesConflicts(p) {
		return nil, err
	}
	have, _ := existing.Mappings["properties"].(engine.Object)
	_, conflicts = mapping.Difference(have, wanted)
	return conflicts, nil
}

// toleratesConflicts reports whether an index stays, although its mapping cannot hold a field.
func toleratesConflicts(p *catalog.PhysicalIndex) bool { return p.Foreign || p.Pinned && !p.Fitted }

// look gives the fields that the index needs, and the index if it exists.
func (v provisioner) look(ctx context.Context, p *catalog.PhysicalIndex, bound *document.Bound) (wanted engine.Object, existing *engine.Index, err error) {
	if wanted, err = bound.Properties(); err != nil {
		return nil, nil, err
	}
	v.avoidOldPoints(ctx, wanted)
	found, err := v.deps.client.Get(ctx, p.Name)
	return wanted, found[p.Name], err
}

// avoidOldPoints keeps points out of the geo_point of Elasticsearch 7, which does not read GeoJSON.
func (v provisioner) avoidOldPoints(ctx context.Context, properties engine.Object) {
	mapping.Walk(properties, func(_ string, field engine.Object) {
		if mapping.TypeOf(field) == "geo_point" && strings.HasPrefix(v.deps.client.Version(ctx), "7.") {
			field["type"] = "geo_shape"
		}
	})
}

func (v provisioner) create(ctx context.Context, p *catalog.PhysicalIndex, properties engine.Object, live bool) error {
	mappings, settings := engine.Object{"dynamic": false, "properties": properties}, engine.Object{}
	if p.Base != "" {
		base, err := v.deps.client.Require(ctx, p.Base)
		if err != nil {
			return err
		}
		inherited, _ := base.Mappings["properties"].(engine.Object)
		delete(inherited, document.OwnField) // the engine may have guessed its mapping
		mappings, settings = mapping.Inherit(base, properties)
		properties, _ = mappings["properties"].(engine.Object)
		v.sink.Layout.Override(properties)
	}
	if routing := v.sink.Layout.RoutingMapping(); routing != nil {
		mappings[config.RoutingMapping] = routing
	} else if p.Rule.Routing == "" { // an inherited mapping may require routing values
		delete(mappings, config.RoutingMapping)
	}
	if limit := mapping.FieldLimit(properties); limit > 0 {
		settings[mapping.FieldLimitSetting] = limit
	}
	if mapping.NeedsKNN(properties) && settings[mapping.KNNSetting] == nil {
		settings[mapping.KNNSetting] = true
	}
	mapping.FlattenSettings(settings, "", v.sink.Layout.Settings())
	metas := engine.Object{}
	others, _ := mappings["_meta"].(engine.Object)
	maps.Copy(metas, others)
	stamp := v.index.owner.claimant(p).Next(nil)
	own := meta.Meta{Format: meta.Format, Owned: true, Foreign: p.Foreign, Owner: &stamp}
	own.SetRule(p.Rule)
	metas[meta.Key], mappings["_meta"] = own, metas
	aliases := engine.Object{p.WriteTo: engine.Object{}}
	if live {
		aliases[v.index.name] = engine.Object{}
	}
	if err := v.deps.log.Commit(ctx); err != nil { // else a crash could forget the name of an index that exists
		return err
	}
	err := v.withFallbacks(properties, func() error {
		return v.deps.client.Create(ctx, p.Name, engine.Object{"settings": settings, "mappings": mappings, "aliases": aliases})
	})
	if refusal, ok := errors.AsType[*engine.Error](err); ok && refusal.Type == "invalid_alias_name_exception" {
		err = errors.Join(err, freeWriteAlias(ctx, v.deps.client, p.WriteTo)) // for the next attempt
	}
	if err != nil {
		return fmt.Errorf("creating the index %s: %w", p.Name, err)
	}
	v.index.logger.Info("created the index", zap.String("name", p.Name))
	return nil
}

func (v provisioner) extend(ctx context.Context, p *catalog.PhysicalIndex, existing *engine.Index, wanted engine.Object) (conflicts []string, err error) {
	have, _ := existing.Mappings["properties"].(engine.Object)
	missing, conflicts := mapping.Difference(have, wanted)
	if len(missing) == 0 {
		return conflicts, nil
	}
	// A document that was written before its field was mapped has the right _source, and cannot be found by that field.
	if jobs, _ := v.deps.source.Jobs(p.Name); slices.ContainsFunc(jobs, func(job change.Job) bool { return job.Heals }) {
		return nil, change.ErrMustRewrite
	}
	if limit := mapping.FieldLimit(engine.Object{"": engine.Object{"properties": have}, "+": engine.Object{"properties": missing}}); limit > 0 {
		if err := v.deps.client.PutSettings(ctx, p.Name, engine.Object{mapping.FieldLimitSetting: limit}); err != nil {
			return nil, err
		}
	}
	return conflicts, v.withFallbacks(missing, func() error { return v.deps.client.PutMapping(ctx, p.Name, engine.Object{"properties": missing}) })
}

// withFallbacks sends a mapping, with the nearest type in place of each that the engine turns out to lack.
func (v provisioner) withFallbacks(properties engine.Object, send func() error) error {
	for {
		err := send()
		lacking := engine.UnknownType(err)
		fields := mapping.Substitute(properties, lacking)
		if len(fields) == 0 {
			return err
		}
		if lacking == "flattened" { // OpenSearch has the same type under another name
			continue
		}
		instead := "keyword"
		if lacking != "unsigned_long" {
			instead = "stored, not searchable"
		}
		v.index.logger.Warn("the search engine lacks a field type, so the nearest that holds every value is used",
			zap.String("lacks", lacking), zap.String("instead", instead), zap.Strings("fields", fields))
	}
}
