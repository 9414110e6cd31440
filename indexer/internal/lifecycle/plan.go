package lifecycle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/inspect"
	"tailrace/indexer/internal/meta"
	"tailrace/indexer/internal/ownership"
	"tailrace/internal/config"
	"tailrace/internal/forecast"
	"tailrace/internal/schema"
)

// A Planner says what Open would do with some rules. It has the same opener work on a copy of each entry, and describes
// the difference. It stores nothing, and only reads from the servers.
type Planner struct {
	Client   *engine.Client
	Database schema.Database
	// Entries are the stored ones, by configured name.
	Entries map[string]*catalog.Entry
	// Unread is set if there is a stored state, but Entries could not be had. Each index's _meta then stands in for it.
	Unread bool
}

// Plan gives a step for each rule, and then one for each stored index that has no rule. It does not wait for a server.
func (p Planner) Plan(ctx context.Context, rules []config.Index) ([]forecast.Step, error) {
	deps := &dependencies{client: p.Client, db: p.Database, logger: zap.NewNop()}
	steps, left := []forecast.Step{}, maps.Clone(p.Entries)
	for _, rule := range rules {
		one := indexPlan{index: newIndex(deps, rule), before: p.Entries[rule.Name], unread: p.Unread}
		step, err := one.make(ctx, rule)
		if refusal, ok := errors.AsType[unusableError](err); ok {
			step, err = forecast.Step{Action: forecast.None, Reason: "the rule cannot be used: " + refusal.Error(), Problem: true}, nil
		}
		if err != nil {
			return nil, fmt.Errorf("the index %s: %w", rule.Name, err)
		}
		if step.Index = rule.Name; step.Action.Reads() {
			step.Table = one.index.layout.Table()
		}
		steps = append(steps, step)
		delete(left, rule.Name)
	}
	removals, err := p.removals(ctx, left)
	return append(steps, removals...), err
}

// removals gives the steps for the entries that have no rule.
func (p Planner) removals(ctx context.Context, left map[string]*catalog.Entry) (steps []forecast.Step, err error) {
	for _, name := range slices.Sorted(maps.Keys(left)) {
		live := left[name].Live
		all, err := p.Client.GetMany(ctx, []string{live.Name})
		if err != nil {
			return nil, fmt.Errorf("the index %s: %w", name, err)
		}
		clauses := []string{"it is no longer configured; its documents stay as they are"}
		for _, alias := range aliasesAddedBy(live.Stamp.Pipeline, all[live.Name]) {
			clauses = append(clauses, "it loses the alias "+alias)
		}
		steps = append(steps, forecast.Step{Index: name, Action: forecast.Remove, Reason: strings.Join(clauses, "; ")})
	}
	return steps, nil
}

// An indexPlan is the plan for one rule.
type indexPlan struct {
	index *Index
	// before is the stored entry or nil, and after is what the opener has made of it.
	before, after *catalog.Entry
	unread        bool
	// checked may have MySQL's answer about the rule.
	checked *Checked
}

// An unusableError says why a server does not accept a rule.
type unusableError struct{ error }

func (e unusableError) Unwrap() error { return e.error }

// make fails with an unusableError if the rule is at fault. It is the one test of a rule, for a plan and for a reload.
func (p *indexPlan) make(ctx context.Context, rule config.Index) (forecast.Step, error) {
	var e *catalog.Entry
	if p.before != nil {
		e = p.before.Clone()
	}
	opening, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	refusal, err := opener{deps: p.index.deps, index: p.index, lockPatience: lockPatienceAtStart, checked: p.checked, giveUp: giveUp}.open(opening, rule, e)
	switch err = cmp.Or(context.Cause(opening), err); {
	case isLock(refusal):
		return forecast.Step{}, refusal
	case refusal != nil:
		return forecast.Step{}, unusableError{refusal}
	case err != nil:
		return forecast.Step{}, err
	}
	p.after = p.index.Entry()
	step, err := p.describe(ctx, rule)
	if err == nil {
		step, err = p.withSharedAliases(ctx, step)
	}
	// The mapping of an index that another program has made may rest on settings that the rule does not have.
	if err == nil && step.Action != forecast.None && !p.after.Live.Foreign {
		err = inspect.RequireDefinition(ctx, p.index.deps.client, p.index.deps.db, rule)
	}
	if _, misconfigured := errors.AsType[*config.Error](err); misconfigured {
		err = unusableError{err}
	}
	return step, err
}

// describe says how the entry has changed.
func (p *indexPlan) describe(ctx context.Context, rule config.Index) (forecast.Step, error) {
	before, after := p.before, p.after
	if before == nil {
		return p.withoutEntry(ctx)
	}
	changes := describeChanges(before.Live.Rule, p.index.layout.Rule)
	switch {
	case before.Live.OwnedElsewhere != "":
		return forecast.Step{}, unusableError{errors.New(before.Live.OwnedElsewhere)}
	case after.Next != nil && before.Find(after.Next.Name) == nil:
		return replacement(changes), nil
	case catalog.DocumentHash(before.Live.Rule) != catalog.DocumentHash(after.Live.Rule):
		return p.copyOrReplace(ctx, changes+", so its documents are written again in place"+p.remarks())
	case lastBlock(before) == "":
		return p.inPlace(), nil
	}
	_, err := document.Resolve(ctx, p.index.deps.db, rule)
	if isRefusal(err) {
		return forecast.Step{}, unusableError{err}
	} else if err != nil {
		return forecast.Step{}, err
	}
	return p.copyOrReplace(ctx, "it has been stalled, and the rule fits now, so it is copied to catch up")
}

func lastBlock(e *catalog.Entry) string { return e.Active()[len(e.Active())-1].Blocked }

// withoutEntry is for an index that the opener has looked up in the engine.
func (p *indexPlan) withoutEntry(ctx context.Context) (forecast.Step, error) {
	live, deps := &p.after.Live, p.index.deps
	switch {
	case !live.Inherited && live.Owned:
		return forecast.Step{Action: forecast.Create, Reason: "it does not exist yet"}, nil
	case !live.Inherited:
		return forecast.Step{Action: forecast.Copy, Reason: "another program has created it; it keeps its mapping and settings, and its documents are replaced"}, nil
	}
	found, err := deps.client.Require(ctx, live.Name)
	if err != nil {
		return forecast.Step{}, err
	}
	switch stamp := meta.StampOf(found); {
	case stamp != nil && !stamp.Same(ownership.SourceOf(deps.db, live.Rule)):
		return forecast.Step{}, unusableError{errors.New(ownership.RefusalMessage(p.index.name, stamp.Source))}
	case p.after.Next != nil:
		return replacement("it was made for another table, id, mapping or static setting"), nil
	case !p.unread:
		return p.copyOrReplace(ctx, "it exists, but the stored state knows nothing of it, so each document is brought up to date")
	case stamp == nil:
		step := p.inPlace()
		step.Reason += ". An earlier release has written it, so only its table, id, mapping and settings could be compared; any other change takes a copy"
		return step, nil
	case stamp.Rule != catalog.DocumentHash(live.Rule):
		return p.copyOrReplace(ctx, "its documents were made under another rule, so they are written again in place")
	}
	return p.inPlace(), nil
}

func replacement(why string) forecast.Step {
	return forecast.Step{Action: forecast.Reindex, Reason: why + ", so a new index is built beside it and then takes its name"}
}

// copyOrReplace is for a live index that gets a copy. Prepare then builds a new one instead, if its mapping will not do.
func (p *indexPlan) copyOrReplace(ctx context.Context, reason string) (forecast.Step, error) {
	layout, err := p.index.layout.With(p.after.Columns)
	if err != nil {
		return forecast.Step{}, err
	}
	bound, err := layout.Bind(ctx, p.index.deps.db)
	if err != nil {
		return forecast.Step{}, err
	}
	conflicts, err := provisioner{deps: p.index.deps, index: p.index}.foresee(ctx, &p.after.Live, bound)
	if len(conflicts) > 0 {
		return replacement(describeConflicts(conflicts)), err
	}
	return forecast.Step{Action: forecast.Copy, Reason: reason}, err
}

const nothingChanged = "nothing has changed"

// inPlace is for an index whose documents stay as they are.
func (p *indexPlan) inPlace() forecast.Step {
	changed := p.changedInPlace()
	switch remarks := p.remarks(); {
	case len(changed) > 0:
		return forecast.Step{Action: forecast.Settings, Reason: "the engine changes " + strings.Join(changed, ", ") + " in place" + remarks}
	case remarks != "":
		return forecast.Step{Action: forecast.None, Reason: "the file calls for no copy" + remarks}
	}
	return forecast.Step{Action: forecast.None, Reason: nothingChanged}
}

// changedInPlace names what the opener has left for the reconciler to send.
func (p *indexPlan) changedInPlace() (names []string) {
	for _, after := range p.after.Active() {
		var before *catalog.PhysicalIndex
		if p.before != nil {
			before = p.before.Find(after.Name)
		}
		underWay := before != nil && hasSettingsToSend(before) && bytes.Equal(before.Rule.Settings, after.Rule.Settings)
		if after.Unsent != nil && !underWay {
			names = append(names, after.Unsent.Names...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// remarks tell what becomes of a reindex, and of a change that the index cannot take.
func (p *indexPlan) remarks() string {
	switch before := p.before; {
	case before == nil:
		return ""
	case p.after.Next != nil:
		return "; the reindex that is under way goes on"
	case before.Next != nil:
		return "; the reindex that is under way is given up"
	case needsNewIndex(before, p.index.layout.Rule, false):
		return "; Tailrace did not create it, so a changed mapping or static setting takes `tailrace reindex`"
	}
	return ""
}
