package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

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
	existing, err := v.look(ctx, p)
	if err != nil {
		return 0, nil, err
	}
	switch {
	case existing == nil && (!p.Owned || p.Identity != ""):
		return 0, nil, fmt.Errorf("the index %s has been deleted", p.Name)
	case existing == nil:
		err = v.create(ctx, p, bound, live)
	case !p.Foreign:
		conflicts, err = v.extend(ctx, p, existing, bound)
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
	generated, err := fieldChooser{v.deps.client, bound, existing}.under(ctx, nil)
	if err != nil {
		return 0, nil, err
	}
	var index *engine.Index
	current, err := v.deps.meta.Edit(ctx, p.Name, func(m *meta.Meta, found *engine.Index) bool {
		index = found
		return len(conflicts) == 0 && !toleratesConflicts(p) && noteTemplated(m, found, generated)
	})
	if err == nil {
		err = index.RequireIdentity(p.Name)
	}
	if err != nil {
		return 0, nil, err
	}
	forms := bound.FormsUnder(mapping.PropertiesOf(index.Mappings))
	p.Identity, p.Booleans, p.Points = index.Identity(), forms.Booleans, forms.Points
	v.sink.Refresher.Observe(index)
	v.sink.Refresher.SetLoading(current.Restore != nil)
	return current.Ceiling, conflicts, nil
}

// foresee gives the conflicts that ensure would for the live index, and changes nothing.
func (v provisioner) foresee(ctx context.Context, p *catalog.PhysicalIndex, bound *document.Bound) (conflicts []string, err error) {
	existing, err := v.look(ctx, p)
	if err != nil || existing == nil || toleratesConflicts(p) {
		return nil, err
	}
	return fieldChooser{v.deps.client, bound, existing}.conflicts(ctx, p.Name)
}

// toleratesConflicts reports whether an index stays, although its mapping cannot hold a field.
func toleratesConflicts(p *catalog.PhysicalIndex) bool { return p.Foreign || p.Pinned && !p.Fitted }

// look gives the index, or nil if it does not exist.
func (v provisioner) look(ctx context.Context, p *catalog.PhysicalIndex) (*engine.Index, error) {
	found, err := v.deps.client.Get(ctx, p.Name)
	return found[p.Name], err
}

func (v provisioner) create(ctx context.Context, p *catalog.PhysicalIndex, bound *document.Bound, live bool) error {
	templates, err := v.deps.client.TemplatesFor(ctx, p.Name)
	if err != nil {
		return err
	}
	// The engine applies the templates too, but under the request. So the request repeats what is to win, or leaves it out.
	templated := mapping.Compose(templates)
	properties, err := fieldChooser{v.deps.client, bound, nil}.under(ctx, templated.Mappings)
	if err != nil {
		return err
	}
	mappings, settings := engine.Object{"dynamic": false, "properties": properties}, engine.Object{}
	if dynamic := templated.Mappings["dynamic"]; dynamic != nil {
		mappings["dynamic"] = dynamic
	}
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
	if limit := mapping.RaisedFieldLimit(properties, templated.Settings); limit > 0 {
		settings[mapping.FieldLimitSetting] = limit
	}
	if mapping.NeedsKNN(properties) && settings[mapping.KNNSetting] == nil && templated.Settings[mapping.KNNSetting] == nil {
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
	} else if err := yieldWriteAliases(ctx, v.deps.client, aliases, templated); err != nil {
		return err
	}
	if err := v.deps.log.Commit(ctx); err != nil { // else a crash could forget the name of an index that exists
		return err
	}
	err = v.withFallbacks(properties, func() error {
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

func (v provisioner) extend(ctx context.Context, p *catalog.PhysicalIndex, existing *engine.Index, bound *document.Bound) (conflicts []string, err error) {
	fields, have := fieldChooser{v.deps.client, bound, existing}, mapping.PropertiesOf(existing.Mappings)
	if conflicts, err = fields.conflicts(ctx, p.Name); err != nil {
		return nil, err
	}
	missing, err := fields.missing(ctx)
	if err != nil || len(missing) == 0 {
		return conflicts, err
	}
	// A document that was written before its field was mapped has the right _source, and cannot be found by that field.
	if jobs, _ := v.deps.source.Jobs(p.Name); slices.ContainsFunc(jobs, func(job change.Job) bool { return job.Heals }) {
		return nil, change.ErrMustRewrite
	}
	if limit := mapping.RaisedFieldLimit(engine.Object{"": engine.Object{"properties": have}, "+": engine.Object{"properties": missing}}, existing.Settings); limit > 0 {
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
