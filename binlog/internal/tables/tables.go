// Package tables keeps the definitions of the tables that the stream follows, and the plans that derive from them.
//
// The binlog does not hold definitions, and the server only tells today's. So after a DDL a table's schema is pending:
// its rows are held back until package resolver has read a definition that is right at the stream's position.
//
// The append lock guards all of this state, so the methods take a *sequencer.Tx. Apart from Load, none queries MySQL.
package tables

import (
	"slices"
	"sync/atomic"

	"tailrace/binlog/internal/childmap"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// A Set is the tables that the stream follows: those that the topics use, and the parents that cascade into them.
type Set struct {
	topics   []*sequencer.Topic
	charsets *value.Charsets
	wake     chan struct{}
	names    atomic.Pointer[[]schema.Name] // for readers that do not hold the append lock

	byName    map[schema.Name]*Table
	heldBytes int
	// listing is set while tables of a pattern may have appeared unseen. listingRound counts the causes of that.
	listing      bool
	listingRound int
	// hiddenParents are the tables that cascade deletes into an index, and that the user may not read.
	hiddenParents []*Table

	mapStore    childmap.Store
	childMaps   map[mapIdentity]*childmap.Map
	mapsChanged chan struct{}
}

// A Table is one followed table.
type Table struct {
	Name schema.Name
	// Definition is right at the stream's position unless the schema is pending. It is nil for a missing table.
	Definition *schema.Table
	// Undecoded is set if the binlog has had rows of the table, and there is no definition to decode them by.
	Undecoded bool
	Uses      []Use // never changes
	Outputs   []Output
	Rules     []*CascadeRule
	ChildMaps []*childmap.Map // of its own rows
	MapRules  []MapRule
	Signs     Signs

	pending *pendingSchema
	denied  bool // it has no definition because the user may not read it
	revoked bool // it has a definition, and the user may no longer read it
}

// A Use is a table's place in a topic: as its source table if Input is 0, and otherwise as a joined table.
type Use struct {
	Topic *sequencer.Topic
	Input int
}

// isTenants reports whether the table belongs to tenants that can wait by themselves.
func (u Use) isTenants() bool {
	return u.Topic.Spec.Tenants && u.Topic.Spec.Inputs[u.Input].Table.IsPattern()
}

// An Output is a plan with the topic that it writes.
type Output struct {
	Topic *sequencer.Topic
	Plan  *plan.Plan
}

// CopyJob returns the job that repairs what the plan's table contributes to the topic.
func (o Output) CopyJob(reason string) *jobs.Job {
	return jobs.CopyOf(o.Topic.Spec, o.Plan.Input, o.Plan.Table.Name, reason)
}

// Signs are what package inspector remembers of a table, to notice DDL that the binlog lacks.
type Signs struct {
	ID       uint64 // in the binlog; MySQL gives a new one after DDL, but also after FLUSH TABLES and cache evictions
	Reopened bool   // the id has changed since the last inspection
	// Replaceable is set when the id has changed since the last comparison. Only a DDL makes that suspicious.
	Replaceable bool
	// Writes counts the transactions that have written to the table. Empty is set if it was empty at the last check,
	// which led to a comparison of its indexes. EmptyAt is the count from before that check.
	Writes, EmptyAt uint64
	Empty           bool
	// Fingerprint is what the server's catalog gave when it last agreed with the definition Verified.
	Fingerprint uint64
	Verified    *schema.Table
}

// Pending reports whether the table's definition has to be read before its rows can be decoded.
func (t *Table) Pending() bool { return t.pending != nil }

// Dependents returns the topics that use the table, or a table that it cascades into.
func (t *Table) Dependents() []*sequencer.Topic {
	topics := lists.Union(nil, t.topics())
	for _, rule := range t.Rules {
		topics = lists.Union(topics, []*sequencer.Topic{rule.Child.Topic})
	}
	return topics
}

// topics returns the topic of each use.
func (t *Table) topics() (topics []*sequencer.Topic) {
	for _, use := range t.Uses {
		topics = append(topics, use.Topic)
	}
	return topics
}

// All returns the followed tables by name. The caller must not change the map.
func (s *Set) All(*sequencer.Tx) map[schema.Name]*Table { return s.byName }

// HiddenParents returns the tables that cascade deletes into an index, and that the user may not read.
func (s *Set) HiddenParents(*sequencer.Tx) []*Table { return s.hiddenParents }

// Names returns the followed tables and patterns, as of the last change of a definition. It needs no lock.
func (s *Set) Names() []schema.Name { return *s.names.Load() }

// Patterns returns the table patterns of the topics. It needs no lock.
func (s *Set) Patterns() (patterns []schema.Name) {
	for _, topic := range s.patternTopics() {
		for _, input := range topic.Spec.Inputs {
			if input.Table.IsPattern() {
				patterns = lists.Union(patterns, []schema.Name{input.Table})
			}
		}
	}
	return patterns
}

func (s *Set) patternTopics() []*sequencer.Topic {
	return slices.DeleteFunc(slices.Clone(s.topics), func(topic *sequencer.Topic) bool { return !topic.Spec.Inputs[0].Table.IsPattern() })
}

// Follow returns the table of that name, or nil if the stream does not follow it. It starts to follow a table that a
// pattern covers.
func (s *Set) Follow(tx *sequencer.Tx, name schema.Name) *Table {
	t := s.byName[name]
	if t == nil && len(s.usesOf(name)) > 0 {
		t = s.add(name)
		s.MarkRowsLost(tx, t)
	}
	return t
}

func (s *Set) usesOf(name schema.Name) (uses []Use) {
	for _, topic := range s.topics {
		for i, input := range topic.Spec.Inputs {
			if input.Table.Covers(name) {
				uses = append(uses, Use{topic, i})
			}
		}
	}
	return uses
}

func (s *Set) add(name schema.Name) *Table {
	t := &Table{Name: name, Uses: s.usesOf(name)}
	s.byName[name] = t
	return t
}
