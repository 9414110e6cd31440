package emit

import (
	"context"
	"fmt"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/tables"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// applyRule reacts to one changed row of a parent table. cascades says whether foreign keys were being enforced.
func (e *Emitter) applyRule(ctx context.Context, tx *sequencer.Tx, rule *tables.CascadeRule, before, after plan.Image, cascades bool) error {
	topic := rule.Child.Topic
	updated := before.Exists() && after.Exists() && rule.OnUpdate && (rule.Columns == nil || plan.Changed(before, after, rule.Columns))
	if rule.Reaction == tables.LookUpRecreated {
		if !after.Exists() || before.Exists() && !updated || !topic.Sinks.Auditing(rule.ForeignKey.Prefix) {
			return nil
		}
		return e.requestForParent(ctx, tx, rule, change.Cascade, after, before)
	}
	if deleted := before.Exists() && !after.Exists() && rule.OnDelete; !cascades || !deleted && !updated {
		return nil
	}
	reaction := rule.Reaction
	if reaction != tables.LookUp {
		switch followed, err := e.followTrail(ctx, tx, rule, before, after); {
		case err != nil || followed && rule.Chained:
			return err
		case followed:
			reaction = tables.LookUp
		}
	}
	switch reaction {
	case tables.Audit:
		return e.Request(ctx, tx, topic, Effect{Job: jobs.Audit(rule.ForeignKey.Prefix)})
	case tables.Compare:
		return e.Request(ctx, tx, topic, Effect{Job: jobs.Comparison(jobs.CascadeReason)})
	case tables.Recopy:
		return e.Request(ctx, tx, topic, Effect{Job: rule.Child.CopyJob(jobs.CascadeReason)})
	case tables.LookUp, tables.LookUpRecreated:
	}
	if err := e.requestForParent(ctx, tx, rule, change.Cascade, before, plan.Image{}); err != nil || !updated || rule.ForeignKey.Definition.OnUpdate != schema.Cascade {
		return err
	}
	return e.requestForParent(ctx, tx, rule, change.Follow, after, before)
}

func (e *Emitter) requestForParent(ctx context.Context, tx *sequencer.Tx, rule *tables.CascadeRule, op change.Op, row, earlier plan.Image) error {
	ref, exact, err := rule.ForeignKey.ParentRef(nil, rule.Columns, row, earlier)
	switch {
	case err != nil:
		return e.Request(ctx, tx, rule.Child.Topic, Effect{Job: rule.Child.CopyJob(jobs.CascadeReason)})
	case ref == nil:
		return nil
	case !exact && op == change.Cascade && rule.Reaction == tables.LookUp: // its children may spell it otherwise
		if err := e.Request(ctx, tx, rule.Child.Topic, Effect{Job: jobs.Audit(rule.ForeignKey.Prefix)}); err != nil {
			return err
		}
	}
	return e.Request(ctx, tx, rule.Child.Topic, Effect{Op: op, Input: rule.Child.Plan.Input, Key: string(ref)})
}

// UnfollowedDelete is told of a delete in a table that the stream does not follow. It may still cascade into an
// index, through a parent in the same database whose foreign keys the user cannot see.
func (e *Emitter) UnfollowedDelete(ctx context.Context, tx *sequencer.Tx, name schema.Name) error {
	for _, parent := range e.tables.HiddenParents(tx) {
		if parent.Name.Database != name.Database {
			continue
		}
		reason := fmt.Sprintf("a delete may have cascaded through %s, which the user may not SELECT", parent.Name)
		for _, topic := range parent.Dependents() {
			if err := e.Request(ctx, tx, topic, Effect{Job: jobs.Comparison(reason)}); err != nil {
				return err
			}
		}
	}
	return nil
}
