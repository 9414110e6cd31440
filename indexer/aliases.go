package indexer

import (
	"context"
	"strconv"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/engine"
)

func aliasAction(action, index, alias string) engine.Object {
	return engine.Object{action: engine.Object{"index": index, "alias": alias}}
}

func hasAlias(found *engine.Index, alias string) bool {
	_, has := found.Aliases[alias]
	return has
}

func (x *index) lacksAlias(t *target, found *engine.Index, live bool) bool {
	return !hasAlias(found, t.WriteTo) && t.WriteTo != t.Name || live && !hasAlias(found, x.name) && t.Name != x.name
}

// mendLiveAliases makes the live index the only one behind the name, and behind its write alias. behind are the indexes
// that the name stands for now.
func (x *index) mendLiveAliases(ctx context.Context, t *target, found *engine.Index, behind map[string]*engine.Index) error {
	actions, err := x.writeAliasActions(ctx, t, found)
	if err != nil {
		return err
	}
	if len(behind) == 0 && t.Name != x.name {
		actions = append(actions, aliasAction("add", t.Name, x.name))
	}
	for other := range behind {
		if other != t.Name && behind[t.Name] != nil {
			x.logger.Warn("the name also stood for another index, so searches found that one's documents too; taking the alias off it", zap.String("other", other))
			actions = append(actions, aliasAction("remove", other, x.name))
			// A snapshot that is restored under another name brings both aliases, and the engine then refuses every write.
			if hasAlias(behind[other], t.WriteTo) && hasAlias(found, t.WriteTo) {
				actions = append(actions, aliasAction("remove", other, t.WriteTo))
			}
		}
	}
	return x.changeAliases(ctx, actions)
}

// mendNextAliases keeps an index that is being built out of every search that finds the live one. An index template may
// have given it the same aliases. It gets them back when it replaces the live index.
func (x *index) mendNextAliases(ctx context.Context, t *target, found *engine.Index, behind map[string]*engine.Index) error {
	actions, err := x.writeAliasActions(ctx, t, found)
	if err != nil {
		return err
	}
	for alias := range found.Aliases {
		for other, live := range behind {
			if other != t.Name && hasAlias(live, alias) {
				actions = append(actions, aliasAction("remove", t.Name, alias))
				break
			}
		}
	}
	return x.changeAliases(ctx, actions)
}

func (x *index) writeAliasActions(ctx context.Context, t *target, found *engine.Index) (actions []engine.Object, err error) {
	if t.WriteTo == t.Name || hasAlias(found, t.WriteTo) {
		return nil, nil
	}
	holders, err := x.client.Get(ctx, t.WriteTo)
	for other := range holders {
		actions = append(actions, aliasAction("remove", other, t.WriteTo))
	}
	return append(actions, aliasAction("add", t.Name, t.WriteTo)), err
}

func (x *index) changeAliases(ctx context.Context, actions []engine.Object) error {
	if len(actions) == 0 {
		return nil
	}
	return x.client.ChangeAliases(ctx, actions...)
}

// lostRace reports whether another source's pipeline found the name free at the same moment, and made its index first.
// Both pipelines then see two indexes behind the name, and this tells them alike which one stays.
func (x *index) lostRace(t *target, behind map[string]*engine.Index) bool {
	const sameMoment = time.Minute
	ours := behind[t.Name]
	if ours == nil {
		return false
	}
	for name, other := range behind {
		stamp, lead := stampOf(other), createdAt(ours).Sub(createdAt(other))
		rival := stamp != nil && stamp.Pipeline != x.pipeline && !stamp.Same(x.claimant(t).Now.Source)
		if rival && lead < sameMoment && (lead > 0 || lead == 0 && name < t.Name) {
			return true
		}
	}
	return false
}

func createdAt(found *engine.Index) time.Time {
	milliseconds, _ := strconv.ParseInt(found.Setting("index.creation_date"), 10, 64)
	return time.UnixMilli(milliseconds)
}
