package indexer

import (
	"context"
	"fmt"
	"sync"
	"time"

	"tailrace/indexer/internal/drift"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ingest"
	"tailrace/internal/change"
)

func storageOf(found *engine.Index) drift.Storage {
	source, _ := found.Mappings["_source"].(engine.Object)
	synthetic := found.Setting("index.mapping.source.mode") == "synthetic" || found.Setting("index.derived_source.enabled") == "true"
	return drift.NewStorage(source, len(found.Pipelines()) > 0, synthetic)
}

// An ingestEffect is what an index's pipelines may do to a document.
type ingestEffect struct {
	ingest.Effect
	// unread is set if the user may not read their definitions.
	unread bool
}

// definitions keeps the ingest pipelines that were read lately, since many indexes may share one.
type definitions struct {
	mu     sync.Mutex
	byName map[string]engine.Object
	since  time.Time
}

func (d *definitions) get(ctx context.Context, client *engine.Client, name string) (engine.Object, error) {
	const keptFor = time.Second
	d.mu.Lock()
	if time.Since(d.since) > keptFor {
		d.byName, d.since = map[string]engine.Object{}, time.Now()
	}
	byName := d.byName
	definition, known := byName[name]
	d.mu.Unlock()
	if known {
		return definition, nil
	}
	definition, err := client.Pipeline(ctx, name)
	if err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		byName[name] = definition
	}
	return definition, err
}

// ingestEffect reads the pipelines of an index. name is empty for one that does not exist yet.
func (e *Engine) ingestEffect(ctx context.Context, name string, found *engine.Index) (ingestEffect, error) {
	pipelines := found.Pipelines()
	effect, err := ingest.Inspect(pipelines, func(pipeline string) (engine.Object, error) { return e.definitions.get(ctx, e.client, pipeline) })
	if !engine.IsWithheld(err) {
		return ingestEffect{Effect: effect}, err
	}
	// Without the definitions, the documents tell: Tailrace gives none of them a routing value.
	unread := ingestEffect{Effect: ingest.Effect{Drops: true}, unread: true}
	if name == "" || found.Shards() < 2 {
		return unread, nil
	}
	routed, err := e.client.CountRouted(ctx, name)
	if routed > 0 {
		unread.Moves, unread.Pipeline = "_routing", pipelines[0]
	}
	return unread, err
}

// reroutes reports whether documents end up where a request by id misses them. With one shard, routing moves nothing.
func reroutes(effect ingestEffect, found *engine.Index) bool {
	return effect.Moves != "" && (effect.Moves != "_routing" || found.Shards() > 1)
}

func (effect ingestEffect) explain(index string) string {
	return fmt.Sprintf("the ingest pipeline %q sets %s on the documents of the index %q. Deletes pass no pipeline, so they would miss those documents. "+
		"To fix it: take that processor out of the pipeline, or the pipeline off the index; Tailrace does its own routing, by id", effect.Pipeline, effect.Moves, index)
}

// checkIngest blocks an index while its ingest pipeline moves documents, and clears up after one that did.
func (x *index) checkIngest(ctx context.Context, t *target, found *engine.Index) error {
	effect, err := x.options.Engine.ingestEffect(ctx, t.Name, found)
	switch {
	case err != nil:
		return err
	case reroutes(effect, found) && t.Rerouted == "":
		t.Rerouted = effect.explain(x.name)
		x.logger.Error(t.Rerouted)
		return x.recopy(ctx, t, change.Request{Reason: "an ingest pipeline has moved documents"})
	case !reroutes(effect, found) && t.Rerouted != "":
		// The copy writes and removes by id, so it would leave these as duplicates.
		if err := x.client.Refresh(ctx, t.Name); err != nil {
			return err
		}
		if err := x.options.Engine.findStrays(ctx, t.Name, true, new(change.Report)); err != nil {
			return err
		}
		t.Rerouted = ""
	}
	return nil
}
