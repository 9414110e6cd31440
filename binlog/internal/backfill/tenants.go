package backfill

import (
	"context"
	"errors"
	"slices"

	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/upstream"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// A topic's lookups take turns, so one that fails for good in one tenant would hold up all the others. It is dropped
// instead, if a copy of that tenant is certain to follow.

// withoutAside leaves out the root keys of the tenants that every index has set aside, or that the source cannot follow.
func (r *Reader) withoutAside(ctx context.Context, topic *sequencer.Topic, keys []string) ([]string, error) {
	if !topic.Spec.Tenants {
		return keys, nil
	}
	_, waiting, err := r.sequencer.PlansIn(ctx, topic, topic.DatabaseOfKeys(0, keys))
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		root, _ := change.TableOf(topic.Spec.Inputs[0].Table, key)
		return topic.Sinks.SetsAside(root) || slices.ContainsFunc(waiting, func(tenant change.WaitingTenant) bool { return tenant.Root.Matches(root) })
	}), err
}

// inTenant makes a lookup for some root tables, unless they are set aside. A table or a column that is gone is no
// failure, because the DDL that took it has those tenants copied.
func inTenant(topic *sequencer.Topic, roots schema.Name, lookUp func() error) error {
	if !topic.Spec.Tenants {
		return lookUp()
	} else if topic.Sinks.SetsAside(roots) {
		return nil
	}
	err := lookUp()
	if _, missing := errors.AsType[*schema.MissingColumnError](err); missing || upstream.IsSchemaMismatch(err) {
		return nil
	}
	return err
}
