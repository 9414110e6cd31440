package backfill

import (
	"context"
	"maps"
	"slices"

	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/page"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// quickFanOutKeys is the most documents that a batch of changes may lead to before it counts as large.
const quickFanOutKeys = 2000

// FanOut finds the documents that these rows of a joined table belong to, and has them rebuilt. If there are many and
// whole is not set, it stops early and reports that the fan-out is large.
func (r *Reader) FanOut(ctx context.Context, topic *sequencer.Topic, input int, keys []string, whole bool) (large bool, err error) {
	if len(keys) == 0 {
		return false, nil
	}
	f := fanOut{reader: r, topic: topic, whole: whole, descending: map[step]bool{}}
	byRoots := keysByRoots(topic.Spec, input, keys)
	for _, roots := range slices.SortedFunc(maps.Keys(byRoots), schema.Name.Compare) {
		if err := f.lookUpFor(ctx, roots, input, byRoots[roots]); err != nil || f.large {
			return f.large, err
		}
	}
	return false, nil
}

// keysByRoots sorts the keys of an input by the root tables that their rows can be joined to.
func keysByRoots(spec *change.TopicSpec, input int, keys []string) map[schema.Name][]string {
	byRoots := map[schema.Name][]string{}
	for _, key := range keys {
		table, _ := change.TableOf(spec.Inputs[input].Table, key)
		roots := spec.RootsOf(input, table)
		byRoots[roots] = append(byRoots[roots], key)
	}
	return byRoots
}

// A fanOut follows changed rows up to the root table.
type fanOut struct {
	reader *Reader
	topic  *sequencer.Topic
	// spec and plans are those of the root table that is being searched.
	spec  *change.TopicSpec
	plans [][]*plan.Plan
	whole bool
	// found counts the rows on the way to the root table.
	found int
	large bool
	// likeCopy is set once a whole fan-out has turned out to be large.
	likeCopy bool
	// descending has the keys whose lookups are under way. Meeting one again means that a tree has a cycle.
	descending map[step]bool
}

type step struct {
	input int
	key   string
}

// lookUpFor follows the keys into each root table that a name or a pattern matches.
func (f *fanOut) lookUpFor(ctx context.Context, roots schema.Name, input int, keys []string) error {
	plans, _, err := f.reader.sequencer.PlansIn(ctx, f.topic, f.topic.DatabaseOfKeys(input, keys))
	if err != nil {
		return err
	}
	for _, root := range plan.Matching(plans[0], roots) {
		f.spec, f.plans = f.topic.Spec.For(root.Table.Name), plan.Beside(plans, root)
		if err := inTenant(f.topic, root.Table.Name, func() error { return f.lookUp(ctx, input, keys) }); err != nil || f.large {
			return err
		}
	}
	return nil
}

func (f *fanOut) lookUp(ctx context.Context, input int, keys []string) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return f.descending[step{input, key}] })
	for _, key := range keys {
		f.descending[step{input, key}] = true
		defer delete(f.descending, step{input, key})
	}
	via := f.topic.Spec.Inputs[input].Via
	if len(via) == 0 {
		via = []int{0}
	}
	for _, next := range via {
		for _, from := range f.plans[next] {
			if err := f.lookUpIn(ctx, from, input, keys); err != nil || f.large {
				return err
			}
		}
	}
	return nil
}

// lookUpIn finds the rows of one table that the keys of an input lead to, and goes on with those.
func (f *fanOut) lookUpIn(ctx context.Context, from *plan.Plan, input int, keys []string) error {
	queryFor := func(keys []string) (page.Query, error) {
		return LookupQuery(ctx, f.reader.db, f.spec, f.plans, input, from, keys)
	}
	return f.reader.lookUpKeys(ctx, keys, queryFor, func(found []string, more bool) (bool, error) {
		if from.Input > 0 {
			f.found += len(found)
		}
		many := more || f.found > quickFanOutKeys
		f.large, f.likeCopy = many && !f.whole, f.likeCopy || many && f.whole
		switch {
		case f.large:
			return false, nil
		case from.Input > 0:
			err := f.lookUp(ctx, from.Input, lists.Distinct(found))
			return !f.large, err
		}
		return true, f.rebuild(ctx, found)
	})
}

// rebuild has these documents built again. A large fan-out obeys the pause and the rate of copies.
func (f *fanOut) rebuild(ctx context.Context, keys []string) error {
	if !f.likeCopy || len(keys) == 0 {
		return f.reader.rereadPaced(ctx, f.topic, keys, f.whole)
	}
	for some := range slices.Chunk(keys, f.reader.LimitRows(len(keys))) {
		if err := f.reader.admit(ctx, len(some)); err != nil {
			return err
		}
		if err := f.reader.rereadPaced(ctx, f.topic, some, true); err != nil {
			return err
		}
	}
	return nil
}
