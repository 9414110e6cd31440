package indexer

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
)

// survey notices indexes that have been deleted, made anew or restored, and has each copied again.
func (k *Keeper) survey(ctx context.Context, indexes []*index) error {
	var names []string
	for _, x := range indexes {
		for _, t := range x.entry.Load().fed() {
			names = append(names, t.Name)
		}
	}
	found, err := k.client.Survey(ctx, names)
	if err != nil {
		return err
	}
	for _, x := range indexes {
		e := x.entry.Load()
		for _, t := range e.fed() {
			index := found[t.Name]
			if t.Identity == "" && t.Owned && !t.Pinned {
				continue
			}
			if index == nil || index.Identity() != t.Identity && t.Identity != "" || x.lacksAlias(t, index, t.Name == e.Live.Name) {
				err = errors.Join(err, x.edit(ctx, func(e *entry) error { return x.mend(ctx, e, t.Name) }))
			} else if live := x.live.Load(); live.physical == t.Name {
				live.refresher.learn(index)
			}
		}
	}
	return err
}

func (x *index) lacksAlias(t target, found *engine.Index, live bool) bool {
	_, writable := found.Aliases[t.WriteTo]
	_, searchable := found.Aliases[x.name]
	return !writable && t.WriteTo != t.Name || live && !searchable && t.Name != x.name
}

// mend looks at a target again, now that nothing else can change it.
func (x *index) mend(ctx context.Context, e *entry, name string) error {
	t := e.find(name)
	if t == nil {
		return nil
	}
	live := t == &e.Live
	all, err := x.client.Get(ctx, name)
	if err != nil {
		return err
	}
	request := change.Request{Reason: "the index was deleted or replaced", Stale: true}
	found := all[name]
	if found != nil && found.Identity() != t.Identity && t.Identity != "" {
		x.logger.Warn("the index has been made anew or restored; copying it again", zap.String("name", name))
		t.Identity = ""
		return x.source.Resync(ctx, name, request)
	}
	if found != nil {
		if err := x.restoreAliases(ctx, t, found, live); err != nil || !live || e.Next != nil {
			return err
		}
		if behind, err := x.client.Get(ctx, x.name); err != nil || behind[name] != nil {
			return err
		}
		request.Reason = "the name now stands for another index"
	}
	x.logger.Warn("copying again", zap.String("reason", request.Reason), zap.String("name", name))
	if !live {
		first := t.First
		t.Pinned = false
		x.beginReplacement(e, first)
		return nil
	}
	if e.Next != nil {
		if behind, err := x.client.Get(ctx, x.name); err != nil || behind[e.Next.Name] != nil { // moved before a crash
			return err
		}
	}
	replacement, _, err := x.findTarget(ctx, x.adopt)
	if err != nil || replacement.Name == name {
		return err
	}
	replacement.First = request
	e.abandonNext()
	e.Dropped, e.Live = append(e.Dropped, e.Live), replacement
	return nil
}
