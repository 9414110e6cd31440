package indexer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
)

const fieldLimit = "index.mapping.total_fields.limit"

// Prepare creates the index, or adds the fields that it lacks. Where a field's type no longer serves, it starts on a
// new index instead.
func (m *mirror) Prepare(ctx context.Context, tables []*schema.Table) (ceiling uint64, err error) {
	bound, err := m.bindReviewed(ctx, tables)
	if err != nil {
		return 0, err
	}
	// A flat index builds documents too: those of rows that travel as their keys.
	if err := stored.Put(ctx, m.options.Log, shapeKey(m.physical), time.Now().UnixNano()); err != nil {
		return 0, err
	}
	if err := m.inspect(ctx); err != nil {
		return 0, err
	}
	superseded := false
	err = m.edit(ctx, func(e *entry) error {
		t := e.find(m.physical)
		if superseded = t == nil; superseded {
			return nil
		}
		first := t.Identity == ""
		var conflicts []string
		err := m.ask(ctx, func() (err error) {
			ceiling, conflicts, err = m.shapeIndex(ctx, t, bound, t == &e.Live)
			if err == nil && first && len(conflicts) == 0 { // before any writer learns of it: a template may have given it aliases or a pipeline
				err = m.mend(ctx, e, t.Name)
			}
			return err
		})
		if superseded = len(conflicts) > 0; superseded && err == nil {
			err = m.replaceFor(ctx, e, t, conflicts)
		}
		return err
	})
	switch {
	case err != nil:
		return 0, err
	case superseded:
		return 0, change.ErrSuperseded
	}
	return ceiling, m.requireWritable()
}

// inspect mends the target, and fails unless it may be written. An index that is to replace the live one may not be
// made if that is another source's.
func (m *mirror) inspect(ctx context.Context) error {
	for _, name := range slices.Compact([]string{m.entry.Load().Live.Name, m.physical}) {
		err := m.edit(ctx, func(e *entry) error { return m.ask(ctx, func() error { return m.mend(ctx, e, name) }) })
		// A live index that is broken must not keep its replacement from being built.
		if err != nil && name == m.physical {
			return err
		}
	}
	if live := m.entry.Load().Live; live.OwnedElsewhere == handingOver(m.name) {
		if err := pace.Sleep(ctx, max(live.Stamp.HandOverLeft(time.Now()), 100*time.Millisecond)); err != nil {
			return err
		}
		return m.inspect(ctx)
	}
	return m.requireWritable()
}

func (m *mirror) requireWritable() error {
	t := m.entry.Load().find(m.physical)
	if t == nil {
		return change.ErrSuperseded
	}
	if obstacle := cmp.Or(t.OwnedElsewhere, t.Rerouted); obstacle != "" {
		return errors.New(obstacle)
	}
	return nil
}

func (m *mirror) replaceFor(ctx context.Context, e *entry, t *target, conflicts []string) error {
	request := change.Request{Reason: fmt.Sprintf("the type of %s has changed", strings.Join(conflicts, ", ")), Stale: true}
	if jobs, _ := m.source.Jobs(t.Name); len(jobs) > 0 {
		request.Since, request.AllowDeletes = jobs[0].Since, !jobs[0].Guarded
	}
	if t == &e.Live && e.Next != nil {
		return m.source.Resync(ctx, e.Next.Name, request)
	}
	m.beginReplacement(e, request)
	return nil
}

func (m *mirror) shapeIndex(ctx context.Context, t *target, bound *document.Bound, live bool) (ceiling uint64, conflicts []string, err error) {
	wanted, err := bound.Properties()
	if err != nil {
		return 0, nil, err
	}
	m.avoidOldPoints(ctx, wanted)
	found, err := m.client.Get(ctx, t.Name)
	if err != nil {
		return 0, nil, err
	}
	switch existing := found[t.Name]; {
	case existing == nil && (!t.Owned || t.Identity != ""):
		return 0, nil, fmt.Errorf("the index %s has been deleted", t.Name)
	case existing == nil:
		err = m.create(ctx, t, wanted, live)
	case !t.Foreign:
		conflicts, err = m.extend(ctx, t, existing, wanted)
		if t.Pinned && !live {
			t.Fitted = len(conflicts) == 0
		}
		if t.Pinned && !t.Fitted {
			conflicts = nil
		}
	}
	if err != nil {
		return 0, nil, err
	}
	var index *engine.Index
	current, err := m.options.Engine.editMeta(ctx, t.Name, func(_ *meta, found *engine.Index) bool {
		index = found
		return false
	})
	if err != nil {
		return 0, nil, err
	}
	have, _ := index.Mappings["properties"].(engine.Object)
	t.Identity, t.Booleans = index.Identity(), document.Booleans(have)
	m.refresher.learn(index)
	m.refresher.loading.Store(current.Restore != nil)
	return current.Ceiling, conflicts, nil
}

// avoidOldPoints keeps points out of the geo_point of Elasticsearch 7, which does not read GeoJSON.
func (m *mirror) avoidOldPoints(ctx context.Context, properties engine.Object) {
	document.Walk(properties, func(_ string, field engine.Object) {
		if document.TypeOf(field) == "geo_point" && strings.HasPrefix(m.client.Version(ctx), "7.") {
			field["type"] = "geo_shape"
		}
	})
}

func (m *mirror) create(ctx context.Context, t *target, properties engine.Object, live bool) error {
	mappings, settings := engine.Object{"dynamic": false, "properties": properties}, engine.Object{}
	if t.Base != "" {
		base, err := m.options.Engine.require(ctx, t.Base)
		if err != nil {
			return err
		}
		mappings, settings = inherit(base, properties)
		properties, _ = mappings["properties"].(engine.Object)
		m.shape.Override(properties)
	}
	if limit := roomFor(properties); limit > 0 {
		settings[fieldLimit] = limit
	}
	flatten(settings, "", m.shape.Settings())
	metas := engine.Object{}
	others, _ := mappings["_meta"].(engine.Object)
	maps.Copy(metas, others)
	stamp := m.claimant(t).Next(nil)
	metas[metaKey], mappings["_meta"] = meta{Format: metaFormat, Owned: true, Foreign: t.Foreign, IndexRule: indexRule(t.Rule), Owner: &stamp}, metas
	aliases := engine.Object{t.WriteTo: engine.Object{}}
	if live {
		aliases[m.name] = engine.Object{}
	}
	if err := m.options.Log.Commit(ctx); err != nil { // else a crash could forget the name of an index that exists
		return err
	}
	err := m.withFallbacks(properties, func() error {
		return m.client.Create(ctx, t.Name, engine.Object{"settings": settings, "mappings": mappings, "aliases": aliases})
	})
	if err != nil {
		return fmt.Errorf("creating the index %s: %w", t.Name, err)
	}
	m.logger.Info("created the index", zap.String("name", t.Name))
	return nil
}

// ownSettings start the settings that belong to one index, and cannot be given to another.
var ownSettings = strings.Fields(`index.uuid index.creation_date index.provided_name index.version. index.history. index.resize.
	index.routing.allocation.initial_recovery index.blocks. index.verified_before_close index.lifecycle. index.shrink.`)

// inherit takes over another index's mapping and analyzers, with generated fields only where it has none.
func inherit(base *engine.Index, generated engine.Object) (mappings, settings engine.Object) {
	mappings, settings = base.Mappings, maps.Clone(base.Settings)
	maps.DeleteFunc(settings, func(name string, _ any) bool {
		return slices.ContainsFunc(ownSettings, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	have, _ := mappings["properties"].(engine.Object)
	delete(have, document.OwnField) // the engine may have guessed it
	maps.Copy(generated, have)
	mappings["properties"] = generated
	return mappings, settings
}

// flatten adds settings under their full names, so that two spellings of one cannot both be sent.
func flatten(into engine.Object, prefix string, settings engine.Object) {
	for name, value := range settings {
		if inner, ok := value.(engine.Object); ok {
			flatten(into, prefix+name+".", inner)
		} else {
			into["index."+strings.TrimPrefix(prefix+name, "index.")] = value
		}
	}
}

// roomFor gives the limit of fields that these need, or 0 where the default is plenty.
func roomFor(properties engine.Object) (limit int) {
	document.Walk(properties, func(string, engine.Object) { limit += 3 })
	if limit < 900 {
		return 0
	}
	return limit + 1000
}

func (m *mirror) extend(ctx context.Context, t *target, existing *engine.Index, wanted engine.Object) (conflicts []string, err error) {
	have, _ := existing.Mappings["properties"].(engine.Object)
	missing, conflicts := document.Difference(have, wanted)
	if len(missing) == 0 {
		return conflicts, nil
	}
	if limit := roomFor(engine.Object{"": engine.Object{"properties": have}, "+": engine.Object{"properties": missing}}); limit > 0 {
		if err := m.client.PutSettings(ctx, t.Name, engine.Object{fieldLimit: limit}); err != nil {
			return nil, err
		}
	}
	return conflicts, m.withFallbacks(missing, func() error { return m.client.PutMapping(ctx, t.Name, engine.Object{"properties": missing}) })
}

// withFallbacks sends a mapping, with the nearest type in place of each that the engine turns out to lack.
func (m *mirror) withFallbacks(properties engine.Object, send func() error) error {
	for {
		err := send()
		lacking := engine.UnknownType(err)
		fields := document.Substitute(properties, lacking)
		if len(fields) == 0 {
			return err
		}
		instead := "keyword"
		if lacking != "unsigned_long" {
			instead = "stored, not searchable"
		}
		m.logger.Warn("the search engine lacks a field type, so the nearest that holds every value is used",
			zap.String("lacks", lacking), zap.String("instead", instead), zap.Strings("fields", fields))
	}
}
