package jobs

import (
	"slices"

	"tailrace/binlog/internal/lists"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// A Selection is some of the root tables of a topic. It serves one goroutine.
type Selection struct {
	pattern      schema.Name
	only, except []schema.Name
	decided      map[schema.Name]bool
}

// Select gives the root tables that only matches, or all if it is empty, without those that except matches. Unless both
// are empty, each of the topic's keys must start with its table.
func Select(spec *change.TopicSpec, only, except []schema.Name) *Selection {
	return &Selection{pattern: spec.Inputs[0].Table, only: only, except: except, decided: map[schema.Name]bool{}}
}

// Selection gives the root tables that the run copies.
func (r *Run) Selection(spec *change.TopicSpec) *Selection { return Select(spec, r.Tables, r.Aside) }

// HasAll reports whether every table is selected.
func (s *Selection) HasAll() bool { return len(s.only)+len(s.except) == 0 }

// Has reports whether a table is selected.
func (s *Selection) Has(table schema.Name) bool {
	has, decided := s.decided[table]
	if !decided {
		has = (len(s.only) == 0 || schema.AnyMatches(s.only, table)) && !schema.AnyMatches(s.except, table)
		s.decided[table] = has
	}
	return has
}

// Keep takes the ids or keys of other tables out of a list. One that does not tell its table stays if every table may.
func (s *Selection) Keep(ids []string) []string {
	if s.HasAll() {
		return ids
	}
	return slices.DeleteFunc(ids, func(id string) bool {
		table, known := change.TableOf(s.pattern, id)
		if _, readable := change.KeyOf(id); !known || !readable {
			return len(s.only) > 0
		}
		return !s.Has(table)
	})
}

// Databases lists those of the selected tables, or gives nil if they may be in any.
func (s *Selection) Databases() (databases []string) {
	for _, roots := range s.only {
		if roots.SpansDatabases() || !s.pattern.SpansDatabases() {
			return nil
		}
		databases = append(databases, roots.Database)
	}
	return lists.Distinct(databases)
}
