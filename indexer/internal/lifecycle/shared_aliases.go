package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/inspect"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/forecast"
)

// This file keeps the aliases that a rule lists on its live index. Other indexes may have them too, so each action names
// one of this rule's own physical indexes. planAliasMove moves them at a reindex, like any alias of the live index.
//
// The index's _meta lists the aliases that Tailrace has added, and only those are ever removed. A name is listed there
// before it is added and until it has been removed, so that a crash cannot leave one behind.

// planSharedAliases gives the wanted aliases that an index lacks, and those that Tailrace has added and are not wanted.
func planSharedAliases(wanted []string, found *engine.Index) (add, remove []string) {
	add = slices.DeleteFunc(slices.Clone(wanted), found.HasAlias)
	remove = slices.DeleteFunc(addedAliases(found), func(alias string) bool { return slices.Contains(wanted, alias) })
	return add, remove
}

func addedAliases(found *engine.Index) []string {
	if m, err := meta.Of("", found); err == nil && m != nil {
		return m.Aliases
	}
	return nil
}

// reconcileSharedAliases repairs them, if the overview shows that they are not right.
func (r *reconciler) reconcileSharedAliases(ctx context.Context, e *catalog.Entry, view overview) error {
	live := view.indexes[e.Live.Name]
	if live == nil {
		return nil
	}
	add, remove := planSharedAliases(r.index.aliases, live)
	exposesNext := e.Next != nil && view.indexes[e.Next.Name] != nil && slices.ContainsFunc(r.index.aliases, view.indexes[e.Next.Name].HasAlias)
	if len(add)+len(remove) == 0 && !exposesNext {
		return nil
	}
	return r.repairSharedAliases(ctx)
}

// repairSharedAliases changes no entry. It edits one only so that the name cannot move meanwhile.
func (r *reconciler) repairSharedAliases(ctx context.Context) error {
	return r.index.edit(ctx, func(e *catalog.Entry) error {
		if e.Live.Identity == "" || e.Live.OwnedElsewhere != "" {
			return nil
		}
		all, err := r.deps.client.GetMany(ctx, append([]string{r.index.name}, e.NamePatterns(r.index.name)...))
		live := all[e.Live.Name]
		// Without the name, the live index has been replaced just before a crash, and its aliases have moved too.
		if err != nil || live == nil || !live.HasAlias(r.index.name) && e.Live.Name != r.index.name {
			return err
		}
		add, remove := planSharedAliases(r.index.aliases, live)
		var refusals error // one name that is taken does not keep the others from being set
		add = slices.DeleteFunc(add, func(alias string) bool {
			refusal := inspect.RequireShareable(ctx, r.deps.client, r.index.layout.Rule, alias)
			refusals = errors.Join(refusals, refusal)
			return refusal != nil
		})
		return errors.Join(refusals, r.setSharedAliases(ctx, e, all, add, remove))
	})
}

func (r *reconciler) setSharedAliases(ctx context.Context, e *catalog.Entry, all map[string]*engine.Index, add, remove []string) error {
	name, live := e.Live.Name, all[e.Live.Name]
	var actions []engine.Object
	for _, alias := range add {
		actions = append(actions, aliasAction("add", name, alias))
	}
	for _, alias := range remove {
		if live.HasAlias(alias) {
			actions = append(actions, aliasAction("remove", name, alias))
		}
	}
	// An unfinished replacement or a former live index would show each document twice.
	for other, found := range all {
		if other != name && (e.Find(other) != nil || catalog.IsIndexNameOf(r.index.name, other)) {
			actions = append(actions, r.withdrawSharedAliases(other, found)...)
		}
	}
	added := slices.Concat(addedAliases(live), add)
	if err := r.deps.recordAliases(ctx, name, added); err != nil {
		return err
	}
	if err := r.changeAliases(ctx, actions); err != nil {
		return err
	}
	if len(add)+len(remove) > 0 {
		r.index.logger.Info("changed the aliases of the index", zap.Strings("added", add), zap.Strings("removed", remove))
	}
	return r.deps.recordAliases(ctx, name, slices.DeleteFunc(added, func(alias string) bool { return slices.Contains(remove, alias) }))
}

// withdrawSharedAliases takes the rule's aliases off an index that is not the live one, unless it is another source's.
func (r *reconciler) withdrawSharedAliases(name string, found *engine.Index) (actions []engine.Object) {
	for _, alias := range r.index.aliases {
		if found.HasAlias(alias) && r.index.owner.isOurs(meta.StampOf(found)) {
			actions = append(actions, aliasAction("remove", name, alias))
		}
	}
	return actions
}

// withSharedAliases adds to a step what repairSharedAliases would do.
func (p *indexPlan) withSharedAliases(ctx context.Context, step forecast.Step) (forecast.Step, error) {
	client, name := p.index.deps.client, p.after.Live.Name
	all, err := client.GetMany(ctx, []string{name})
	if err != nil {
		return step, err
	}
	add, remove := p.index.aliases, []string(nil)
	if all[name] != nil {
		add, remove = planSharedAliases(p.index.aliases, all[name])
	}
	if err := inspect.RequireShareable(ctx, client, p.index.layout.Rule, add...); isRefusal(err) {
		return step, unusableError{err}
	} else if err != nil || all[name] == nil || len(add)+len(remove) == 0 {
		return step, err
	}
	var clauses []string
	if step.Reason != nothingChanged {
		clauses = append(clauses, step.Reason)
	}
	for _, alias := range add {
		clauses = append(clauses, "it gets the alias "+alias)
	}
	for _, alias := range remove {
		clauses = append(clauses, "it loses the alias "+alias)
	}
	if step.Action == forecast.None {
		step.Action = forecast.Settings
	}
	step.Reason = strings.Join(clauses, "; ")
	return step, nil
}

// passOnAddedAliases tells an index that is about to take the aliases of those behind the name which ones Tailrace added.
func (d *dependencies) passOnAddedAliases(ctx context.Context, next *catalog.PhysicalIndex, behind map[string]*engine.Index) error {
	var added []string
	for _, found := range behind {
		added = append(added, addedAliases(found)...)
	}
	if len(added) == 0 && !next.Pinned { // a previous index still has its list from when it was live
		return nil
	}
	return d.recordAliases(ctx, next.Name, added)
}

func (d *dependencies) recordAliases(ctx context.Context, name string, added []string) error {
	added = slices.Compact(slices.Sorted(slices.Values(added)))
	_, err := d.meta.Edit(ctx, name, func(m *meta.Meta, _ *engine.Index) bool {
		changed := !slices.Equal(m.Aliases, added)
		m.Aliases = added
		return changed
	})
	return err
}
