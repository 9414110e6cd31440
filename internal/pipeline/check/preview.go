package check

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/pipeline/discovery"
)

// Preview builds one document from MySQL. It needs the search engine only for the mapping of an adopted index.
func Preview(ctx context.Context, settings *config.Config, index, id string) (document []byte, err error) {
	db := binlog.Connect(settings.Source)
	defer db.Close()
	rules := settings.Indexes
	if settings.Discover != nil {
		if rules, err = discovery.Discover(ctx, settings, db, zap.NewNop()); err != nil {
			return nil, err
		}
	}
	names := namesOf(rules)
	at := slices.Index(names, index)
	if at < 0 {
		return nil, config.Origin{File: settings.File}.Errorf("", "", "%w: %q%s", indexer.ErrUnknownIndex, index, config.Nearest(index, names))
	}
	var search *indexer.Engine
	if rules[at].Adopt {
		if search, err = indexer.Connect(ctx, settings.Target); err != nil {
			return nil, err
		}
		defer search.Close()
	}
	return indexer.Preview(ctx, rules[at], id, db, search)
}
