package lifecycle

import (
	"context"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
)

func aliasAction(action, index, alias string) engine.Object {
	return engine.Object{action: engine.Object{"index": index, "alias": alias}}
}

func (r *reconciler) lacksAlias(p *catalog.PhysicalIndex, found *engine.Index, live bool) bool {
	return !found.HasAlias(p.WriteTo) && p.WriteTo != p.Name || live && !found.HasAlias(r.index.name) && p.Name != r.index.name
}

// repairLiveAliases makes the live index the only one behind the name, and behind its write alias. behind are the indexes
// that the name stands for now.
func (r *reconciler) repairLiveAliases(ctx context.Context, p *catalog.PhysicalIndex, found *engine.Index, behind map[string]*engine.Index) error {
	actions, err := r.writeAliasActions(ctx, p, found)
	if err != nil {
		return err
	}
	if len(behind) == 0 && p.Name != r.index.name {
		actions = append(actions, aliasAction("add", p.Name, r.index.name))
	}
	for other := range behind {
		if other != p.Name && behind[p.Name] != nil {
			r.index.logger.Warn("the name also stood for another index, so searches found that one's documents too; taking the alias off it", zap.String("other", other))
			actions = append(actions, aliasAction("remove", other, r.index.name))
			actions = append(actions, r.withdrawSharedAliases(other, behind[other])...)
			// A snapshot that is restored under another name brings both aliases, and the engine then refuses every write.
			if behind[other].HasAlias(p.WriteTo) && found.HasAlias(p.WriteTo) {
				actions = append(actions, aliasAction("remove", other, p.WriteTo))
			}
		}
	}
	return r.changeAliases(ctx, actions)
}

// repairNextAliases keeps an index that is being built out of every search that finds the live one. An index template may
// have given it the same aliases. It gets them back when it replaces the live index.
func (r *reconciler) repairNextAliases(ctx context.Context, p *catalog.PhysicalIndex, found *engine.Index, behind map[string]*engine.Index) error {
	actions, err := r.writeAliasActions(ctx, p, found)
	if err != nil {
		return err
	}
	for alias := range found.Aliases {
		for other, live := range behind {
			if other != p.Name && live.HasAlias(alias) {
				actions = append(actions, aliasAction("remove", p.Name, alias))
				break
			}
		}
	}
	return r.changeAliases(ctx, actions)
}

func (r *reconciler) writeAliasActions(ctx context.Context, p *catalog.PhysicalIndex, found *engine.Index) (actions []engine.Object, err error) {
	if p.WriteTo == p.Name || found.HasAlias(p.WriteTo) {
		return nil, nil
	}
	if err := freeWriteAlias(ctx, r.deps.client, p.WriteTo); err != nil {
		return nil, err
	}
	holders, err := r.deps.client.Get(ctx, p.WriteTo)
	for other := range holders {
		actions = append(actions, aliasAction("remove", other, p.WriteTo))
	}
	return append(actions, aliasAction("add", p.Name, p.WriteTo)), err
}

func (r *reconciler) changeAliases(ctx context.Context, actions []engine.Object) error {
	if len(actions) == 0 {
		return nil
	}
	return r.deps.client.ChangeAliases(ctx, actions...)
}

// freeWriteAlias deletes an empty index that has the name of a write alias. Elasticsearch ignores require_alias for
// deletes, so a bulk request of only deletes creates such an index while the alias is missing.
func freeWriteAlias(ctx context.Context, client *engine.Client, alias string) error {
	found, err := client.Get(ctx, alias)
	if err != nil || found[alias] == nil {
		return err
	}
	documents, err := client.Count(ctx, alias)
	if err != nil || documents > 0 {
		return err
	}
	return client.Delete(ctx, alias)
}
