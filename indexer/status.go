package indexer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/lifecycle"
	"tailrace/internal/change"
	"tailrace/internal/schema"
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
	// Tenants is nil unless the rule has tenants that can wait by themselves.
	Tenants *change.Tenants
	// Withheld has a sentence for each column that is left out though the rule does not name it.
	Withheld []string
	// NextTopic and NextGroup are those of the index that is being built to replace the live one, if there is one.
	NextTopic, NextGroup string
	// ParkedInNext counts the documents that this new index has rejected. If they are why a removal is held, HeldReason
	// says so in whole sentences, with the fix.
	ParkedInNext int
	HeldReason   string
	// GivenUp says why the last reindex or rollback was abandoned. It may hold row data, so it is not for an open route.
	GivenUp string

	// SpotChecked and SpotDiffered count documents since the start.
	SpotChecked, SpotDiffered uint64
	SpotCheckedAt             time.Time
	// Differs tells of a difference that a spot check has proven and that is not repaired yet.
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
func (m *Manager) Status() []Status {
	indexes, writerErrors := m.indexes.Indexes(), m.indexes.WriterErrors()
	all := make([]Status, 0, len(indexes))
	for _, x := range indexes {
		s := m.status(x)
		s.Trouble = writerErrors[x.Entry().Live.Name]
		all = append(all, s)
	}
	for _, misfit := range m.indexes.Unopened() {
		all = append(all, unopenedStatus(misfit))
	}
	return all
}

// unopenedStatus shows an index that does not exist yet as one whose first copy cannot start. It has no topic.
func unopenedStatus(misfit *lifecycle.Misfit) Status {
	s := Status{Name: misfit.Rule.Name}
	if misfit.Rule.Table != "" {
		s.Table = schema.Name{Database: misfit.Rule.Database, Table: misfit.Rule.Table}.String()
	}
	s.Jobs = []change.Job{{Kind: "copy", Reason: "the first copy", Since: misfit.Since, Stale: true, Problem: misfit.Reason()}}
	return s
}

// StatusOf reports on one configured index. A name that is not configured gives the zero value.
func (m *Manager) StatusOf(name string) Status {
	x, err := m.indexes.Named(name)
	if err != nil {
		return Status{}
	}
	return m.status(x)
}

func (m *Manager) status(x *lifecycle.Index) Status {
	for {
		e := x.Entry()
		s := Status{Name: x.Name(), Table: x.Layout().Table().String(), Topic: e.Live.Topic, Group: e.Live.Group, Parked: x.Live().Parked.LastCount()}
		s.Live, s.Withheld, s.Tenants = e.Live.Name, e.Columns.Warnings(x.Layout()), x.Live().Tenants()
		for _, p := range e.Retired {
			s.Previous = append(s.Previous, p.Name)
		}
		s.Jobs, s.Held = x.Source().Jobs(e.Live.Name)
		if e.Next != nil {
			s.NextTopic, s.NextGroup = e.Next.Topic, e.Next.Group
			jobs, held := x.Source().Jobs(e.Next.Name)
			for _, job := range jobs {
				job.Next = true
				if job.Kind == "copy" {
					job.Kind = "reindex"
				}
				s.Jobs = append(s.Jobs, job)
			}
			s.Held += held
			if next := x.Next(); next != nil {
				s.ParkedInNext = next.Parked.LastCount()
			}
			s.HeldReason = lifecycle.ExplainRejections(x.Name(), e.Next, held, s.ParkedInNext)
		}
		if misfit := x.Misfit(); misfit != nil {
			for i := range s.Jobs {
				s.Jobs[i].Problem = misfit.Reason()
			}
		}
		found := m.verifiers[x.Name()].Status(s.Jobs)
		s.Drift, s.Differs, s.Warnings = Drift(found.Drift), found.Differs, slices.Concat(found.Warnings, x.SettingsWarnings())
		s.SpotChecked, s.SpotDiffered, s.SpotCheckedAt = found.SpotChecked, found.SpotDiffered, found.SpotCheckedAt
		s.Stopped, s.GivenUp = x.Stopped(), e.GivenUp
		if e == x.Entry() { // else a job may have passed from one physical index to another unseen
			return s
		}
	}
}

// A Parked is a document that could not be written.
type Parked struct {
	Index, ID, Reason string
	At                time.Time
}

// Parked lists the parked documents of one index, or of all for "". Those that only a new index has rejected
// follow the live index's, with a reason that says so.
func (m *Manager) Parked(ctx context.Context, name string, limit int) (all []Parked, err error) {
	err = m.EachParked(ctx, name, limit, func(each Parked) error {
		all = append(all, each)
		return nil
	})
	return all, err
}

// EachParked visits what Parked would list, and holds only a few entries in memory at a time.
func (m *Manager) EachParked(ctx context.Context, name string, limit int, visit func(Parked) error) error {
	indexes, err := m.indexes.Select(name)
	for i := 0; err == nil && i < len(indexes) && limit > 0; i++ {
		x, listed := indexes[i], map[string]bool{}
		next := x.Next()
		most := limit
		err = visitParked(ctx, x.Name(), x.Live().Parked, most, func(each Parked) error {
			if limit--; next != nil {
				listed[each.ID] = true
			}
			return visit(each)
		})
		if err != nil || next == nil || limit == 0 {
			continue
		}
		err = visitParked(ctx, x.Name(), next.Parked, most, func(each Parked) error {
			if listed[each.ID] || limit == 0 {
				return nil
			}
			limit--
			each.Reason = "in the new index: " + each.Reason
			return visit(each)
		})
	}
	return err
}

func visitParked(ctx context.Context, name string, list *catalog.ParkedList, limit int, visit func(Parked) error) error {
	const decodedAtOnce = 1000
	if _, err := list.Count(ctx); err != nil { // so that the status is not behind a list that has been shown
		return err
	}
	ids, err := list.FirstIDs(ctx, limit)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(ids, decodedAtOnce) {
		found, err := list.Find(ctx, some...)
		if err != nil {
			return err
		}
		for _, id := range some {
			each, isParked := found[id]
			if !isParked { // it has been written since the ids were read
				continue
			}
			if err := visit(Parked{name, id, each.Reason, each.At}); err != nil {
				return err
			}
		}
	}
	return nil
}

// ParkedReason says why a document is parked, and gives "" if it is not.
func (m *Manager) ParkedReason(ctx context.Context, name, id string) (string, error) {
	x, err := m.indexes.Named(name)
	if err != nil {
		return "", err
	}
	found, err := x.Live().Parked.Find(ctx, id)
	return found[id].Reason, err
}

// Lane gives the group and the topic through which an index is written, and the name of its live physical index.
func (m *Manager) Lane(name string) (group, topic, sink string, err error) {
	x, err := m.indexes.Named(name)
	if err != nil {
		return "", "", "", err
	}
	live := x.Live()
	return live.Group, live.Topic, live.Name, nil
}

// Rejected gives the versions of a document that are known to have been parked, now or earlier.
func (m *Manager) Rejected(ctx context.Context, name, id string) (versions []uint64, err error) {
	x, err := m.indexes.Named(name)
	if err != nil {
		return nil, err
	}
	return x.Live().Rejected(ctx, id)
}

// Inspect compares one document with MySQL as both are now. It reports whether the rule gives a document for the key,
// and the kind of change.Difference, which is empty if there is none.
func (m *Manager) Inspect(ctx context.Context, name, key string) (hasRow bool, difference string, err error) {
	x, err := m.indexes.Named(name)
	if err != nil {
		return false, "", err
	}
	return x.Live().Inspect(ctx, key)
}

// Show is Inspect with the values of both documents.
func (m *Manager) Show(ctx context.Context, name, key string) (change.Comparison, error) {
	x, err := m.indexes.Named(name)
	if err != nil {
		return change.Comparison{}, err
	}
	// The last rule may show a column that the configured one excludes.
	if misfit := x.Misfit(); misfit != nil {
		return change.Comparison{}, fmt.Errorf("%w: the index %q is stalled: %s", ErrRefused, name, misfit.Reason())
	}
	return x.Live().Show(ctx, key)
}
