package indexer

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/spotcheck"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pace"
)

func (k *Keeper) openIndex(ctx context.Context, rule config.Index, e *entry) (*index, error) {
	x := &index{
		Keeper: k, name: rule.Name, adopt: rule.Adopt, logger: k.options.Logger.With(zap.String("index", rule.Name)),
		editing: make(pace.Slots, 1), mirrors: map[string]*mirror{}, seenAt: time.Now(),
	}
	x.spot = spotcheck.NewCheck(&spotTarget{index: x, after: -1}, k.options.SpotCheck.Repair)
	resolved, err := x.resolveRule(ctx, rule, e)
	if err != nil {
		return nil, err
	}
	if x.layout, err = document.NewLayout(resolved); err != nil {
		return nil, err
	}
	changed := false
	var last []target
	if e != nil {
		last = e.fed()
	}
	if e == nil {
		e = new(entry)
		var refusal error
		err := pace.Retry(ctx, func() (err error) {
			e.Live, changed, err = x.findTarget(ctx, x.adopt)
			if isFinal(err) {
				refusal, err = err, nil
			}
			return err
		}, func(err error) { x.logger.Warn("waiting for the search engine", zap.Error(err)) })
		if err = errors.Join(err, refusal); err != nil {
			return nil, err
		}
	}
	x.bringRuleIn(e, changed)
	if err := x.openHistory(ctx, e, last); err != nil {
		return nil, err
	}
	x.entry.Store(e)
	return x, nil
}

// isFinal reports whether waiting would not help.
func isFinal(err error) bool {
	_, misconfigured := errors.AsType[*config.Error](err)
	status := engine.StatusOf(err)
	return misconfigured || errors.Is(err, errNewerMeta) || status == http.StatusUnauthorized || status == http.StatusForbidden ||
		err != nil && strings.Contains(err.Error(), "x509: ")
}

// resolveRule checks a rule against MySQL. One that has run before is not refused for what DDL has done since:
// the other indexes must go on, and the stream has to reach that DDL.
func (x *index) resolveRule(ctx context.Context, rule config.Index, e *entry) (config.Index, error) {
	var resolved config.Index
	var warnings []string
	var refusal error
	err := pace.Retry(ctx, func() (err error) {
		if resolved, warnings, err = document.Resolve(ctx, x.options.Database, rule); isFinal(err) {
			refusal, err = err, nil
		}
		return err
	}, func(err error) { x.logger.Warn("waiting for MySQL", zap.Error(err)) })
	for _, warning := range warnings {
		x.logger.Warn(warning)
	}
	if refusal != nil && e != nil {
		if last := e.fed()[len(e.fed())-1].Rule; isResolutionOf(last, rule) {
			x.logger.Warn("its rule no longer fits the database", zap.Error(refusal))
			return last, nil
		}
	}
	return resolved, errors.Join(err, refusal)
}

func isResolutionOf(resolved, rule config.Index) bool {
	var fill func(written, known []config.Embed) []config.Embed
	fill = func(written, known []config.Embed) []config.Embed {
		written = slices.Clone(written)
		for i := range min(len(written), len(known)) {
			if written[i].Embeds = fill(written[i].Embeds, known[i].Embeds); written[i].Join == "" {
				written[i].Join = known[i].Join
			}
		}
		return written
	}
	rule.Embeds = fill(rule.Embeds, resolved.Embeds)
	return document.Fingerprint(rule) == document.Fingerprint(resolved)
}

// findTarget gives the index that answers to the name, or a new one. outdated is set if it was made under another rule.
func (x *index) findTarget(ctx context.Context, adopt bool) (t target, outdated bool, err error) {
	first := change.Request{Reason: "the first copy", Stale: true}
	found, err := x.client.Get(ctx, x.name)
	origin := x.layout.Rule.Origin
	switch {
	case err != nil:
		return t, false, err
	case len(found) == 0:
		return x.newTarget(first), false, nil
	}
	name, chosen := chooseLive(found)
	if !chosen {
		return t, false, origin.Errorf("", "", "%q is an alias of %d indexes: point it at one, or choose another name", x.name, len(found))
	}
	m, err := metaOf(name, found[name])
	if err != nil {
		return t, false, err
	}
	t = target{Name: name, WriteTo: name, Foreign: true, First: first}
	if m != nil {
		t.Owned, t.Foreign, outdated = m.Owned, m.Foreign, m.isOutdated(x.layout.Rule)
		t.Inherited, t.First.Reason = true, "the data directory knows nothing of this index"
	} else if err := x.requireAdoptable(ctx, name, found[name], adopt); err != nil {
		return t, false, err
	}
	if t.Owned {
		t.WriteTo = writeAlias(name)
	}
	t.follow(x.layout)
	return t, outdated, nil
}

// chooseLive picks one of the indexes behind a name: the only one, or else the newest if Tailrace made them all.
func chooseLive(behind map[string]*engine.Index) (name string, chosen bool) {
	for other, found := range behind {
		if m, _ := metaOf(other, found); len(behind) > 1 && (m == nil || !m.Owned) {
			return "", false
		}
	}
	return slices.Max(slices.Collect(maps.Keys(behind))), true // their names end in the time
}

const adoptFix = "choose another name, or add `adopt: true` after `tailrace check` has shown what that would change"

// requireAdoptable checks an index that Tailrace has never written.
func (x *index) requireAdoptable(ctx context.Context, name string, found *engine.Index, adopt bool) error {
	if err := x.client.Refresh(ctx, name); err != nil {
		return err
	}
	origin := x.layout.Rule.Origin
	if count, err := x.client.Count(ctx, name); err != nil {
		return err
	} else if count > 0 && !adopt {
		return origin.Errorf("", "", "the index %q holds %d documents that another program wrote, and they would be replaced or removed. To fix it: %s",
			x.name, count, adoptFix)
	}
	obstacle, err := x.options.Engine.routingObstacle(ctx, x.name, name, found)
	if obstacle != "" {
		return origin.Errorf("adopt", "", "the index %q cannot be taken over: %s. To fix it: %s", x.name, obstacle, routingFix)
	}
	return err
}

func writeAlias(name string) string { return name + "-write" }

// bringRuleIn acts on a rule that has changed since the last run: in place, unless only a new index will do.
func (x *index) bringRuleIn(e *entry, outdated bool) {
	rule, request := x.layout.Rule, change.Request{Reason: "its rule has changed", Stale: true, Since: time.Now()}
	same := func(t target) bool {
		return indexRule(t.Rule) == indexRule(rule) && documentRule(t.Rule) == documentRule(rule)
	}
	if e.Next != nil && same(*e.Next) {
		return
	}
	e.abandonNext()
	needsNew := outdated || indexRule(e.Live.Rule) != indexRule(rule)
	switch {
	case needsNew && e.Live.Name != x.name:
		x.beginReplacement(e, request)
	case !same(e.Live):
		if needsNew {
			x.logger.Warn("Tailrace did not create this index, so a changed mapping or setting takes `tailrace reindex`")
		}
		old := e.Live
		if documentRule(old.Rule) == documentRule(rule) {
			e.Live.Rule = rule
			return
		}
		e.Live.First = request
		if e.Live.follow(x.layout); e.Live.Group != old.Group {
			e.Dropped = append(e.Dropped, old)
		}
	}
}
