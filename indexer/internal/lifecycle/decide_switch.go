package lifecycle

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
)

// This file decides how a name passes from one physical index to another. It does no I/O: Publish and Rollback do that.

// An aliasMove is what makes the configured name stand for the entry's next index.
type aliasMove struct {
	// actions are sent in one request. There are none if the alias was moved before a crash.
	actions []engine.Object
	// clone is set if an index has the name itself. The alias can only take the name if that index is deleted, so it is
	// cloned first, and the clone is kept for a rollback.
	clone *catalog.PhysicalIndex
	// replacesDocuments is set if searches find another index's documents until the move.
	replacesDocuments bool
}

// planAliasMove points the name at e.Next. behind are the indexes that the name stands for now. Their other aliases
// move too, since searches use those as well.
func planAliasMove(e *catalog.Entry, name string, behind map[string]*engine.Index) (move aliasMove) {
	next := e.Next.Name
	if len(behind) == 0 {
		move.actions = append(move.actions, aliasAction("add", next, name))
	}
	for _, old := range slices.Sorted(maps.Keys(behind)) {
		if old == next {
			continue
		}
		move.replacesDocuments = true
		if old == name {
			move.clone = new(e.Live)
			move.clone.Name = next + "-previous"
			move.clone.WriteTo = move.clone.Name
			move.actions = append(move.actions, engine.Object{"remove_index": engine.Object{"index": old}}, aliasAction("add", next, name))
		}
		aliases := behind[old].Aliases
		for _, alias := range slices.Sorted(maps.Keys(aliases)) {
			if alias == catalog.WriteAlias(old) {
				continue
			}
			added := engine.Object{}
			_ = json.Unmarshal(aliases[alias], &added) // its filter and routing, if it has any
			added["index"], added["alias"] = next, alias
			move.actions = append(move.actions, engine.Object{"add": added})
			if old != name {
				move.actions = append(move.actions, aliasAction("remove", old, alias))
			}
		}
	}
	return move
}

// promoteNext records a move that has been made. The former live index, or its clone, is kept for a rollback.
func promoteNext(e *catalog.Entry, name string, move aliasMove) {
	if move.clone != nil {
		e.Retired = append(e.Retired, *move.clone)
	}
	if e.Live.Name != name {
		e.Retired = append(e.Retired, e.Live)
	}
	e.Dropped = append(e.Dropped, e.Live)
	e.Live, e.Next, e.GivenUp = *e.Next, nil, ""
}

// A rollbackAction is what an operator's request for a rollback comes to.
type rollbackAction int

const (
	continueRollback rollbackAction = iota // one is under way already
	abandonReindex                         // the alias has not moved yet, so the live index stays
	restorePrevious                        // the newest retired index is brought up to date, and gets the alias back
)

// decideRollback fails with ErrRefused if there is nothing to go back to.
func decideRollback(e *catalog.Entry, name string) (rollbackAction, error) {
	switch {
	case e.Live.OwnedElsewhere != "":
		return 0, requireOwner(e)
	case e.Next != nil && e.Next.Pinned:
		return continueRollback, nil
	case e.Next != nil && e.Next.First.Stale:
		return 0, fmt.Errorf("%w: the live index of %s is outdated, because %s; let its replacement finish", ErrRefused, name, e.Next.First.Reason)
	case e.Next != nil:
		return abandonReindex, nil
	case len(e.Retired) == 0:
		return 0, fmt.Errorf("%w: no previous index of %s is kept", ErrRefused, name)
	}
	return restorePrevious, nil
}

// beginRollback makes the newest retired index the next one, under the configured rule.
func beginRollback(e *catalog.Entry, layout *document.Layout, now time.Time) {
	last := len(e.Retired) - 1
	previous := e.Retired[last]
	previous.TakeSettings(layout.Rule)
	previous.SetRule(layout)
	previous.Pinned = true
	previous.First = change.Request{Reason: "a rollback was asked for", AllowDeletes: true, Since: now}
	e.Next, e.Retired = &previous, e.Retired[:last]
}
