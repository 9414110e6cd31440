package inspect

import (
	"cmp"
	"context"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/render"
	"tailrace/internal/config"
	"tailrace/internal/explanation"
	"tailrace/internal/schema"
)

// DescribeRule checks a rule against the database, and gives what the indexer knows of it.
func DescribeRule(ctx context.Context, rule config.Index, db schema.Database) (explanation.Rule, error) {
	bound, err := render.Bind(ctx, db, rule)
	if err != nil {
		return explanation.Rule{}, err
	}
	properties, err := bound.Properties()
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
