package indexer

import (
	"context"
	"encoding/json"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/lifecycle"
	"tailrace/internal/config"
	"tailrace/internal/forecast"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// StoredIndexes is the stored state of each configured index, by its name and without its keys. It is for another
// process to plan with.
type StoredIndexes map[string]json.RawMessage

// LoadStoredIndexes reads them from the queue's state.
func LoadStoredIndexes(ctx context.Context, log queue.Queue) (StoredIndexes, error) {
	entries, err := stored.Load[*catalog.Entry](ctx, log, catalog.EntryPrefix)
	indexes := StoredIndexes{}
	for name, e := range entries {
		e.Retired, e.Dropped, e.Live.SealKey, e.GivenUp = nil, nil, nil, ""
		if e.Next != nil {
			e.Next.SealKey = nil
		}
		indexes[name] = stored.Encode(e)
	}
	return indexes, err
}

func (s StoredIndexes) entries() (entries map[string]*catalog.Entry, err error) {
	entries = map[string]*catalog.Entry{}
	for name, encoded := range s {
		if entries[name], err = stored.Decode[*catalog.Entry](catalog.EntryPrefix+name, encoded); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// Rules gives what StoredRules would.
func (s StoredIndexes) Rules() (rules []config.Index, err error) {
	entries, err := s.entries()
	for _, e := range entries {
		rules = append(rules, e.Live.Rule)
	}
	return rules, err
}

// Plan says what OpenManager would do with these rules, and changes nothing. It leaves the rows to be counted. A nil
// state is one that exists but cannot be read, so the rules are compared with what each index records of its own.
func Plan(ctx context.Context, rules []config.Index, state StoredIndexes, db schema.Database, search *Engine) ([]forecast.Step, error) {
	entries, err := state.entries()
	if err != nil {
		return nil, err
	}
	return lifecycle.Planner{Client: search.client, Database: db, Entries: entries, Unread: state == nil}.Plan(ctx, rules)
}

// CheckSyntax parses the SQL of a rule, and gives an error for each part that is wrong. It asks no server.
func CheckSyntax(rule config.Index) []error { return document.CheckSyntax(rule) }
