package inspect

import (
	"context"
	"errors"
	"fmt"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
	"tailrace/indexer/internal/render"
	"tailrace/indexer/internal/seal"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// Preview gives the document that a rule makes for an id now, and writes nothing. With an engine, its templates or an
// adopted index decide which fields are booleans or points. The parent references are left out, since only a running
// pipeline has the key to seal them.
func Preview(ctx context.Context, rule config.Index, id string, db schema.Database, client *engine.Client) ([]byte, error) {
	bound, err := render.Bind(ctx, db, rule)
	if err != nil {
		return nil, err
	}
	properties, err := previewedProperties(ctx, client, bound)
	if err != nil {
		return nil, err
	}
	key, known := change.KeyOf(id)
	var built document.Built
	err = render.ForBound(db, bound).Render(ctx, bound.Layout, []string{key}, bound.FormsUnder(properties), func(_ []string, all []document.Built) error {
		built = all[0]
		return nil
	})
	if built.Document != nil {
		_, built.Rejection = bound.RoutingOf(built.Document)
	}
	switch {
	case err != nil:
		return nil, err
	case built.Rejection != "":
		return nil, errors.New("this document would be parked: " + built.Rejection)
	case built.Waits:
		return nil, errors.New("this document's tenant lacks a table or a column of the rule, so it waits: `tailrace check` says which")
	case built.Document != nil:
		return seal.Omit(built.Document), nil
	case !known:
		return nil, errors.New("this id is the hash of a long key: give the key itself")
	case bound.Rule.Compiled != nil:
		return nil, fmt.Errorf("the rule gives no document for the id %q: %s has no such row, or the rule's conditions or a required embed leave it out", id, bound.Table())
	case rule.Where != "":
		return nil, fmt.Errorf("no row of %s has the id %q and meets the rule's where", bound.Table(), id)
	}
	return nil, fmt.Errorf("no row of %s has the id %q (the parts of a composite id are joined by a colon)", bound.Table(), id)
}

// previewedProperties gives the fields of an adopted index, or else those that a new one would get. client may be nil.
func previewedProperties(ctx context.Context, client *engine.Client, bound *document.Bound) (engine.Object, error) {
	if client == nil || !bound.Rule.Adopt {
		return newProperties(ctx, client, bound)
	}
	found, err := client.Get(ctx, bound.Rule.Name)
	if err != nil {
		return nil, err
	}
	for _, index := range found {
		return mapping.PropertiesOf(index.Mappings), nil
	}
	return newProperties(ctx, client, bound)
}
