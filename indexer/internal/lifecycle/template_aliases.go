package lifecycle

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
)

// This file has what a reindex does about the aliases that an index template gives to each index.

// yieldWriteAliases adds to the aliases of a new index those of the template that another index holds, without
// is_write_index. The engine would refuse a second write index. The flag comes back when the aliases move.
func yieldWriteAliases(ctx context.Context, client *engine.Client, aliases engine.Object, templated *engine.Index) error {
	for name, encoded := range templated.Aliases {
		var definition engine.Object
		if json.Unmarshal(encoded, &definition) != nil || definition["is_write_index"] != true || strings.Contains(name, "{index}") {
			continue
		}
		holders, err := client.Get(ctx, name)
		if err != nil {
			return err
		}
		if len(holders) > 0 {
			definition["is_write_index"], aliases[name] = false, definition
		}
	}
	return nil
}

// takeTemplatesAliases gives each alias that is about to move the filter and routing that the template of next has for it.
func takeTemplatesAliases(ctx context.Context, client *engine.Client, next string, behind map[string]*engine.Index) error {
	templates, err := client.TemplatesFor(ctx, next)
	for name, definition := range mapping.Compose(templates).Aliases {
		for _, old := range behind {
			if old.HasAlias(name) {
				old.Aliases[name] = definition
			}
		}
	}
	return err
}

// explainAliasMove gives the fix if an alias cannot move, because its filter does not fit the other index's mapping.
func explainAliasMove(err error, name string) error {
	if err == nil || !strings.Contains(err.Error(), "failed to parse filter for alias") {
		return err
	}
	return fmt.Errorf("%w. To fix it: change that alias's filter so that it fits both mappings, or take the alias off with DELETE /%s/_alias/ALIAS", err, name)
}
