package indexer

import (
	"context"
	"fmt"
	"sync"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/config"
)

// An Engine is the search engine, as the keeper and the writers of one process share it.
type Engine struct {
	client *engine.Client
	// editing keeps this process's changes of _meta apart. The engine has no way to make them conditional.
	editing [16]sync.Mutex

	// These are pointers so that Engine stays comparable, which is part of its exported API.
	sightings   *sightings
	definitions *definitions
}

func (e *Engine) require(ctx context.Context, name string) (*engine.Index, error) {
	indexes, err := e.client.Get(ctx, name)
	if err == nil && indexes[name] == nil {
		err = fmt.Errorf("the index %s does not exist", name)
	}
	return indexes[name], err
}

// Connect makes an Engine. It sends nothing yet.
func Connect(ctx context.Context, settings config.Target) (*Engine, error) {
	client, err := engine.New(ctx, settings)
	return &Engine{client: client, sightings: new(sightings), definitions: new(definitions)}, err
}

// Close drops its idle connections.
func (e *Engine) Close() { e.client.Close() }
