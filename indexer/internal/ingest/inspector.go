package ingest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"tailrace/indexer/internal/engine"
)

// An Inspector reads ingest pipelines from the engine. It keeps each for a moment, since many indexes may share one.
type Inspector struct {
	client *engine.Client

	mu     sync.Mutex
	byName map[string]engine.Object
	since  time.Time
}

// NewInspector makes one. It sends nothing yet.
func NewInspector(client *engine.Client) *Inspector { return &Inspector{client: client} }

func (in *Inspector) definition(ctx context.Context, name string) (engine.Object, error) {
	const keptFor = time.Second
	in.mu.Lock()
	if time.Since(in.since) > keptFor {
		in.byName, in.since = map[string]engine.Object{}, time.Now()
	}
	byName := in.byName
	definition, known := byName[name]
	in.mu.Unlock()
	if known {
		return definition, nil
	}
	definition, err := in.client.Pipeline(ctx, name)
	if err == nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		byName[name] = definition
	}
	return definition, err
}

// Effect reads the pipelines of an index. name is empty for one that does not exist yet. isRouted is set if Tailrace
// itself gives its documents routing values.
func (in *Inspector) Effect(ctx context.Context, name string, found *engine.Index, isRouted bool) (Effect, error) {
	pipelines := found.Pipelines()
	effect, err := Inspect(pipelines, func(pipeline string) (engine.Object, error) { return in.definition(ctx, pipeline) })
	if !engine.IsWithheld(err) {
		return effect, err
	}
	// The user may not read the pipelines, so look at the documents instead. If Tailrace gives them no routing value,
	// any that they have is a pipeline's.
	unread := Effect{Drops: true, Unread: true}
	if name == "" || isRouted || found.Shards() < 2 {
		return unread, nil
	}
	routed, err := in.client.Routing().Count(ctx, name)
	if routed > 0 {
		unread.Moves, unread.Pipeline = "_routing", pipelines[0]
	}
	return unread, err
}

// Reroutes reports whether documents end up where a request by id misses them. With one shard, routing moves nothing.
func (e Effect) Reroutes(found *engine.Index) bool {
	return e.Moves != "" && (e.Moves != "_routing" || found.Shards() > 1)
}

// Explain tells the operator of an index why documents must not be moved, and what to do.
func (e Effect) Explain(index string) string {
	return fmt.Sprintf("the ingest pipeline %q sets %s on the documents of the index %q. Deletes pass no pipeline, so they would miss those documents. "+
		"To fix it: take that processor out of the pipeline, or the pipeline off the index; to choose the shard by a field, give the rule `routing: FIELD`", e.Pipeline, e.Moves, index)
}
