package check

import (
	"context"
	"slices"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/pipeline/discovery"
	"tailrace/internal/pipeline/tenants"
)

// Preview builds one document from MySQL. It needs the search engine only for the mapping of an adopted index, and
// otherwise reads its templates if it can.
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
	} else {
		search = connectIfUp(ctx, settings.Target, rule.Name)
	}
	if search != nil {
		defer search.Close()
	}
	return indexer.Preview(ctx, rule, id, db, search)
}

// findRule gives the rule of an index, which may be that of a discovered table or of a tenant.
func findRule(ctx context.Context, settings *config.Config, db *binlog.Database, index string) (rule config.Index, err error) {
	rules := new(tenants.Set).Rules(settings.Indexes)
	if settings.Discover != nil {
		if rules, _, err = discovery.Discover(ctx, settings, db, nil); err != nil {
			return rule, err
		}
	}
	names := namesOf(rules)
	if at := slices.Index(names, index); at >= 0 {
		return rules[at], nil
	}
	rule, others, err := tenants.Named(ctx, settings, db, index)
	if err != nil || rule.Name != "" {
		return rule, err
	}
	return rule, config.Origin{File: settings.File}.Errorf("", "", "%w: %q%s", indexer.ErrUnknownIndex, index, config.Nearest(index, append(names, others...)))
}
