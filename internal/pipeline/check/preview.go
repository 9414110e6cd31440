package check

import (
	"context"
	"slices"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/pipeline/discovery"
)

// Preview builds one document from MySQL. It needs the search engine only for the mapping of an adopted index.
func Preview(ctx context.Context, settings *config.Config, index, id string) (document []byte, err error) {
	db := binlog.Connect(settings.Source)
	defer db.Close()
	rule, err := findRule(ctx, settings, db, index)
	if err != nil {
		return nil, err
	}
	var search *indexer.Engine
	if rule.Adopt {
		if search, err = indexer.Connect(ctx, settings.Target); err != nil {
			return nil, err
		}
		defer search.Close()
	}
	return indexer.Preview(ctx, rule, id, db, search)
}

// findRule gives the configured or discovered rule of an index.
func findRule(ctx context.Context, settings *config.Config, db discovery.Catalog, index string) (rule config.Index, err error) {
	rules := settings.Indexes
	if settings.Discover != nil {
		if rules, _, err = discovery.Discover(ctx, settings, db, nil); err != nil {
			return rule, err
		}
	}
	names := namesOf(rules)
	at := slices.Index(names, index)
	if at < 0 {
		return rule, config.Origin{File: settings.File}.Errorf("", "", "%w: %q%s", indexer.ErrUnknownIndex, index, config.Nearest(index, names))
	}
	return rules[at], nil
}
