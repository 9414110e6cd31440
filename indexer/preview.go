package indexer

import (
	"context"
	"errors"
	"fmt"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// Preview gives the document that a rule makes for an id now, and writes nothing. With an engine, the mapping of an
// index that exists decides which fields are booleans.
func Preview(ctx context.Context, rule config.Index, id string, db schema.Database, search *Engine) ([]byte, error) {
	bound, _, err := bindRule(ctx, db, rule)
	if err != nil {
		return nil, err
	}
	properties, err := bound.Properties()
	if err != nil {
		return nil, err
	}
	if search != nil {
		found, err := search.client.Get(ctx, rule.Name)
		if err != nil {
			return nil, err
		}
		for _, index := range found {
			properties, _ = index.Mappings["properties"].(engine.Object)
		}
	}
	key, known := change.KeyOf(id)
	built, err := buildAll(ctx, bound, []string{key}, document.Booleans(properties))
	switch {
	case err != nil:
		return nil, err
	case built[0].Rejection != "":
		return nil, errors.New("this document would be parked: " + built[0].Rejection)
	case built[0].Document != nil:
		return built[0].Document, nil
	case !known:
		return nil, errors.New("this id is the hash of a long key: give the key itself")
	case rule.Where != "":
		return nil, fmt.Errorf("no row of %s has the id %q and meets the rule's where", bound.Table(), id)
	}
	return nil, fmt.Errorf("no row of %s has the id %q (the parts of a composite id are joined by a colon)", bound.Table(), id)
}

func buildAll(ctx context.Context, bound *document.Bound, keys, booleans []string) (all []document.Built, err error) {
	err = bound.Build(ctx, keys, booleans, func(_ []string, built []document.Built) error {
		all = append(all, built...)
		return nil
	})
	return all, err
}
