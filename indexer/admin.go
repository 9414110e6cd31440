package indexer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tailrace/internal/change"
	"tailrace/internal/pace"
)

// A Status is the state of one configured index.
type Status struct {
	Name, Table  string
	Topic, Group string // of the live index
	Live         string
	Previous     []string
	Jobs         []change.Job
	Parked, Held int
	Trouble      string // as a writer in another process last reported it
	Drift        Drift
	// Withheld has a sentence for each column that is left out though the rule does not name it.
	Withheld []string
	// NextTopic and NextGroup are those of the index that is being built to replace the live one, if there is one.
	NextTopic, NextGroup string

	// SpotChecked and SpotDiffered count documents since the start.
	SpotChecked, SpotDiffered uint64
	SpotCheckedAt             time.Time
	// Differs tells of a difference that a spot check has proven and that is not mended yet.
	Differs string
	// Stopped says why nothing is written to the index, and Warnings what else needs attention.
	Stopped  string
	Warnings []string
}

// Drift is what the last comparison found and left.
type Drift struct {
	Documents int
	At        time.Time
}

// Status reports on every index without waiting.
func (k *Keeper) Status() []Status {
	all, troubles := make([]Status, len(k.indexes)), k.troubles.last()
	for i, x := range k.indexes {
		all[i] = x.status()
		all[i].Trouble = troubles[x.entry.Load().Live.Name]
	}
	return all
}

// StatusOf reports on one configured index.
func (k *Keeper) StatusOf(name string) Status { return k.byName[name].status() }

func (x *index) status() Status {
	for {
		e := x.entry.Load()
		s := Status{Name: x.name, Table: x.layout.Table().String(), Topic: e.Live.Topic, Group: e.Live.Group, Parked: len(x.live.Load().parked.last())}
		s.Live, s.Withheld = e.Live.Name, e.Columns.Warnings(x.layout)
		for _, t := range e.Retired {
			s.Previous = append(s.Previous, t.Name)
		}
		if drift := x.drift.Load(); drift != nil {
			s.Drift = *drift
		}
		s.Jobs, s.Held = x.source.Jobs(e.Live.Name)
		if e.Next != nil {
			s.NextTopic, s.NextGroup = e.Next.Topic, e.Next.Group
			jobs, held := x.source.Jobs(e.Next.Name)
			for _, job := range jobs {
				job.Next = true
				if job.Kind == "copy" {
					job.Kind = "reindex"
				}
				s.Jobs = append(s.Jobs, job)
			}
			s.Held += held
		}
		x.describeSpotChecks(&s)
		if refusal := x.refusal.Load(); refusal != nil {
			s.Stopped = *refusal
		}
		if e == x.entry.Load() { // else a job may have passed from one target to another unseen
			return s
		}
	}
}

// An order is an operator's request that has been taken.
type order struct {
	ID       string `json:"id"`
	Replaces string `json:"replaces,omitempty"` // the index that it is to take the alias from
}

// keptOrders is how many an index remembers. A repeat comes within seconds of a restart.
const keptOrders = 8

// take carries out a request, unless one with its id has been. The id is stored with what it did.
func (k *Keeper) take(ctx context.Context, name, id string, begin func(x *index, e *entry, taken *order) error) (replaces string, err error) {
	x, err := k.named(name)
	if err == nil {
		err = k.survey(ctx, []*index{x})
	}
	if err != nil {
		return "", err
	}
	// A survey leaves out a target that is still to be prepared, and it may be another source's. If the first look finds
	// another index behind the name, the second finds out whose that is.
	for range 2 {
		if err := x.edit(ctx, func(e *entry) error { return x.mend(ctx, e, e.Live.Name) }); err != nil {
			return "", err
		}
	}
	taken := order{ID: id}
	err = x.edit(ctx, func(e *entry) error {
		if at := slices.IndexFunc(e.Orders, func(o order) bool { return o.ID == id }); at >= 0 {
			taken = e.Orders[at]
			return nil
		}
		if err := begin(x, e, &taken); err != nil || id == "" {
			return err
		}
		e.Orders = append(e.Orders[max(0, len(e.Orders)+1-keptOrders):], taken)
		return nil
	})
	return taken.Replaces, err
}

// Resync has an index copied again in place. Here and below, a request with the id of an earlier one does nothing.
func (k *Keeper) Resync(ctx context.Context, name, id string, allowDeletes bool) error {
	_, err := k.take(ctx, name, id, func(_ *index, e *entry, _ *order) error {
		if err := e.requireOwner(); err != nil {
			return err
		}
		for _, t := range e.fed() {
			if err := k.source.Resync(ctx, t.Name, change.Request{Reason: "a resync was asked for", AllowDeletes: allowDeletes}); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

// ErrRefused is a request that the state of an index does not allow.
var ErrRefused = errors.New("that cannot be done now")

// Reindex starts on a new index, unless one is being built. It gives the index that is to be replaced.
func (k *Keeper) Reindex(ctx context.Context, name, id string, allowDeletes bool) (replaces string, err error) {
	request := change.Request{Reason: "a reindex was asked for", Verify: true, AllowDeletes: allowDeletes, Since: time.Now()}
	return k.take(ctx, name, id, func(x *index, e *entry, taken *order) error {
		if err := e.requireOwner(); err != nil {
			return err
		}
		taken.Replaces = e.Live.Name
		if e.Next == nil {
			x.beginReplacement(e, request)
			return nil
		} else if e.Next.Pinned {
			return fmt.Errorf("%w: a rollback of %s is under way; let it finish", ErrRefused, name)
		}
		if jobs, held := k.source.Jobs(e.Next.Name); held > 0 || allowDeletes && len(jobs) > 0 && jobs[0].Guarded {
			return k.source.Resync(ctx, e.Next.Name, request)
		}
		return nil
	})
}

// Rollback gives up a reindex that is under way. Otherwise it brings the previous index up to date and moves the
// alias back, and gives the index that is to be replaced.
func (k *Keeper) Rollback(ctx context.Context, name, id string) (replaces string, err error) {
	return k.take(ctx, name, id, func(x *index, e *entry, taken *order) error {
		switch {
		case e.Live.OwnedElsewhere != "":
			return e.requireOwner()
		case e.Next != nil && e.Next.Pinned: // a rollback already
			taken.Replaces = e.Live.Name
			return nil
		case e.Next != nil && e.Next.First.Stale:
			return fmt.Errorf("%w: the live index of %s is outdated, because %s; let its replacement finish", ErrRefused, name, e.Next.First.Reason)
		case e.Next != nil:
			e.abandonNext()
			return nil
		case len(e.Retired) == 0:
			return fmt.Errorf("%w: no previous index of %s is kept", ErrRefused, name)
		}
		previous := e.Retired[len(e.Retired)-1]
		if _, err := k.options.Engine.require(ctx, previous.Name); err != nil {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
		if err := x.releaseDropped(ctx, e); err != nil {
			return err
		}
		previous.follow(x.layout)
		previous.Pinned, previous.First = true, change.Request{Reason: "a rollback was asked for", AllowDeletes: true, Since: time.Now()}
		e.Next, e.Retired, taken.Replaces = &previous, e.Retired[:len(e.Retired)-1], e.Live.Name
		return nil
	})
}

// Prune deletes the previous indexes that were kept as a way back, and gives their names.
func (k *Keeper) Prune(ctx context.Context, name string) (deleted []string, err error) {
	_, err = k.take(ctx, name, "", func(x *index, e *entry, _ *order) error {
		if err := e.requireOwner(); err != nil {
			return err
		}
		if err := x.releaseDropped(ctx, e); err != nil {
			return err
		}
		// The engine may hold some that a lost data directory knew of.
		found, err := k.client.Get(ctx, name+"-*")
		if err != nil {
			return err
		}
		for other, index := range found {
			m, err := metaOf(other, index)
			forgotten := err == nil && m != nil && m.Owned && x.isFreshName(other) && (m.Owner == nil || m.Owner.Pipeline == x.pipeline ||
				m.Owner.Same(sourceOf(x.options.Database, x.layout.Rule)))
			retired := slices.ContainsFunc(e.Retired, func(t target) bool { return t.Name == other })
			if delete(index.Aliases, writeAlias(other)); forgotten && !retired && len(index.Aliases) == 0 {
				e.Retired = append(e.Retired, target{Name: other})
			}
		}
		for _, t := range e.Retired {
			if e.find(t.Name) != nil {
				continue
			}
			if err := k.client.Delete(ctx, t.Name); err != nil {
				return err
			}
			deleted = append(deleted, t.Name)
		}
		e.Retired = nil
		return nil
	})
	return deleted, err
}

// Verify compares an index with MySQL. If the alias moves meanwhile, it starts again on the new index.
func (k *Keeper) Verify(ctx context.Context, name string, verification change.Verification) (change.Report, error) {
	x, err := k.named(name)
	if err == nil {
		err = k.survey(ctx, []*index{x})
	}
	if err != nil {
		return change.Report{}, err
	}
	if verification.Progress != nil {
		verification.Progress(0, 0)
	}
	for {
		live := x.live.Load()
		report, err := live.verify(ctx, verification)
		if x.live.Load() != live && ctx.Err() == nil {
			continue
		} else if err == nil {
			x.drift.Store(&Drift{report.Remaining, time.Now()})
		}
		if err == nil && report.Remaining == 0 {
			x.spot.Cleared()
		}
		return report, err
	}
}

func (m *mirror) verify(ctx context.Context, verification change.Verification) (change.Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() { // a replaced index is no longer fed, so a comparison could wait on it for ever
		defer cancel()
		_ = pace.Poll(ctx, func() (bool, error) { return m.live.Load() != m, nil })
	})
	report, err := m.source.Verify(ctx, m.physical, verification)
	if err == nil {
		err = m.options.Engine.findStrays(ctx, m.physical, verification.Repair, &report)
	}
	if err == nil && report.Repaired > 0 {
		err = m.Settle(ctx)
	}
	return report, err
}

// A Parked is a document that could not be written.
type Parked struct {
	Index, ID, Reason string
	At                time.Time
}

func (k *Keeper) chosen(name string) ([]*index, error) {
	if name == "" {
		return k.indexes, nil
	}
	x, err := k.named(name)
	return []*index{x}, err
}

// Parked lists the parked documents of one index, or of all for "".
func (k *Keeper) Parked(ctx context.Context, name string, limit int) (all []Parked, err error) {
	indexes, err := k.chosen(name)
	for i := 0; err == nil && i < len(indexes) && len(all) < limit; i++ {
		var listed map[string]parked
		listed, _, err = indexes[i].live.Load().parked.load(ctx)
		from := len(all)
		for id, each := range listed {
			all = append(all, Parked{indexes[i].name, id, each.Reason, each.At})
		}
		slices.SortFunc(all[from:], func(a, b Parked) int { return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID)) })
	}
	return all[:min(len(all), limit)], err
}

// Retry has parked documents read afresh and sent again: those with these ids, or all.
func (k *Keeper) Retry(ctx context.Context, name string, ids []string) (count int, err error) {
	indexes, err := k.chosen(name)
	for i := 0; err == nil && i < len(indexes); i++ {
		live := indexes[i].live.Load()
		var listed map[string]parked
		if listed, _, err = live.parked.load(ctx); err != nil {
			break
		}
		keys := retryable(listed, ids)
		count += len(keys)
		if _, overflowed := listed[overflowID]; overflowed && (len(ids) == 0 || slices.Contains(ids, overflowID)) {
			err = k.source.Resync(ctx, live.physical, change.Request{Reason: "more documents were rejected than are listed"})
		} else if len(keys) > 0 {
			err = k.source.Reread(ctx, live.topic, keys)
		}
	}
	return count, err
}

// Lane gives the group and the topic through which an index is written, and the name that its own records are for.
func (k *Keeper) Lane(name string) (group, topic, mirror string, err error) {
	x, err := k.named(name)
	if err != nil {
		return "", "", "", err
	}
	live := x.live.Load()
	return live.group, live.topic, live.physical, nil
}
