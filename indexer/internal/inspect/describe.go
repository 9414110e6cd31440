package inspect

import (
	"cmp"
	"context"
	"errors"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
	"tailrace/indexer/internal/render"
	"tailrace/internal/config"
	"tailrace/internal/explanation"
	"tailrace/internal/schema"
)

// DescribeRule checks a rule against the database, and gives what the indexer knows of it. With a client, the mapping
// follows the engine's templates.
func DescribeRule(ctx context.Context, rule config.Index, db schema.Database, client *engine.Client) (explanation.Rule, error) {
	bound, err := render.Bind(ctx, db, rule)
	if err != nil {
		return explanation.Rule{}, err
	}
	properties, err := newProperties(ctx, client, bound)
	if err != nil {
		return explanation.Rule{}, err
	}
	described := explanation.Rule{Name: rule.Name, Mapping: engine.Object{"properties": properties}, Spec: bound.ExampleSpec()}
	if bound.Built() {
		for _, each := range bound.Queries() {
			entry := cmp.Or(each.Entry, rule.Name)
			if each.Purpose != "" {
				entry += " (" + each.Purpose + ")"
			}
			described.Builds = append(described.Builds, explanation.Build{Entry: entry, Query: each.Query})
		}
	}
	return described, nil
}

// newProperties gives the fields that a new index would get. Without a client, it leaves out the templates.
func newProperties(ctx context.Context, client *engine.Client, bound *document.Bound) (engine.Object, error) {
	if client == nil {
		return bound.Properties()
	}
	name, err := ChooseName(ctx, client, bound.Rule.Name, catalog.NewIndexNames(bound.Rule.Name), "")
	if errors.Is(err, errNoName) { // check reports that
		return bound.Properties()
	} else if err != nil {
		return nil, err
	}
	templates, err := client.TemplatesFor(ctx, name)
	if err != nil {
		return nil, err
	}
	return bound.PropertiesUnder(mapping.Compose(templates).Mappings)
}
