package tables

import (
	"context"
	"encoding/json"

	"tailrace/binlog/internal/childmap"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/upstream"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const tablePrefix = "table/"

type storedTable struct {
	Name       schema.Name   `json:"name"`
	Definition *schema.Table `json:"definition"`
	Pending    bool          `json:"in_doubt,omitempty"`
	// Fingerprint is what the server's catalog gave when it last agreed with the definition. It spares a start from
	// reading every definition again.
	Fingerprint uint64 `json:"fingerprint,omitempty"`
	// Undecoded is set while rows that could not be decoded still stop an index, or have yet to lead to a copy.
	Undecoded bool `json:"unseen,omitempty"`
}

func tableKey(name schema.Name) string {
	key, _ := json.Marshal([]string{name.Database, name.Table}) // plain data cannot fail
	return tablePrefix + string(key)
}

// Store adds a table's state to the batch. The fingerprint is 0 unless the definition has just been verified.
func (t *Table) Store(tx *sequencer.Tx, fingerprint uint64) {
	tx.Put(tableKey(t.Name), storedTable{
		Name: t.Name, Definition: t.Definition, Pending: t.Pending(), Fingerprint: fingerprint,
		Undecoded: t.Undecoded && (t.Pending() || len(t.Uses) > 0),
	})
}

// Stored returns the definitions that the last run followed.
func Stored(ctx context.Context, log queue.Queue) (definitions []*schema.Table, err error) {
	entries, err := stored.Load[storedTable](ctx, log, tablePrefix)
	for _, entry := range entries {
		if entry.Definition != nil {
			definitions = append(definitions, entry.Definition)
		}
	}
	return definitions, err
}

// Load follows the topics' tables from their stored definitions. The schema of a table without one is pending.
func Load(ctx context.Context, log queue.Queue, seq *sequencer.Sequencer, db upstream.Server) (*Set, error) {
	entries, err := stored.Load[storedTable](ctx, log, tablePrefix)
	if err != nil {
		return nil, err
	}
	known, columns := map[schema.Name]storedTable{}, alikeColumns{}
	for _, entry := range entries {
		columns.share(entry.Definition)
		known[entry.Name] = entry
	}
	tx, err := seq.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Unlock()
	s := &Set{topics: seq.Topics(), charsets: db.Charsets(), byName: map[schema.Name]*Table{}, wake: make(chan struct{}, 1)}
	s.childMaps, s.mapsChanged = map[mapIdentity]*childmap.Map{}, make(chan struct{}, 1)
	s.restoreAll(tx, known)
	err = db.With(ctx, func(conn upstream.Conn) error {
		for _, t := range s.byName {
			if t.Definition == nil {
				continue
			}
			if err := conn.LearnCharsets(ctx, t.Definition); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.replan(tx)
	s.beginListing(tx)
	return s, nil
}

func (s *Set) restoreAll(tx *sequencer.Tx, known map[schema.Name]storedTable) {
	for name := range known {
		if len(s.usesOf(name)) > 0 {
			s.restore(tx, name, known)
		}
	}
	for _, topic := range s.topics {
		for _, input := range topic.Spec.Inputs {
			if !input.Table.IsPattern() {
				s.restore(tx, input.Table, known)
			}
		}
	}
	for name := range known {
		if s.byName[name] == nil { // nobody would notice a DDL on it, so its definition could not be trusted later
			tx.Delete(tableKey(name))
		}
	}
}

// restore follows a table, and the parents that cascade into it.
func (s *Set) restore(tx *sequencer.Tx, name schema.Name, known map[schema.Name]storedTable) {
	if s.byName[name] != nil {
		return
	}
	t, entry := s.add(name), known[name]
	if entry.Fingerprint != 0 {
		t.Signs.Fingerprint, t.Signs.Verified = entry.Fingerprint, entry.Definition
	}
	t.Definition, t.Undecoded = entry.Definition, entry.Undecoded
	if entry.Definition == nil || entry.Pending { // without one, it has to be asked whether the table is missing or hidden
		s.MarkRowsLost(tx, t)
	}
	for _, parent := range plan.CascadingParents(t.Definition) {
		s.restore(tx, parent, known)
	}
}
