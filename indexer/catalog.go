// Package indexer turns changes into documents. Its Writers send them to the search engine, in any number of
// processes; its Keeper, beside the source, makes, checks and replaces the indexes. It knows nothing of the binlog.
package indexer

import (
	"bytes"
	"context"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/ownership"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// The keys of the queue's state, through which the keeper and the writers talk.
const (
	entryPrefix   = "index/"
	shapePrefix   = "shape/"   // changes when a built index has to read its tables' definitions again
	parkedPrefix  = "parked/"  // then the target and the id
	suspectPrefix = "suspect/" // keys that a writer may have written after losing them
	troublePrefix = "trouble/" // why a remote writer is not getting on
)

// An entry is the stored state of one configured index. A stored one is never changed, but replaced.
type entry struct {
	Live    target   `json:"live"`
	Next    *target  `json:"next,omitempty"`    // being built to replace it
	Retired []target `json:"retired,omitempty"` // kept as a way back, the newest last
	// Dropped are no longer fed, and their groups have yet to be deleted.
	Dropped []target `json:"dropped,omitempty"`
	Orders  []order  `json:"orders,omitempty"`
	// Columns is nil only in an entry that an older Tailrace has stored.
	Columns *document.History `json:"columns,omitempty"`
}

// A target is one index in the engine, and the way to it.
type target struct {
	Name string `json:"name"`
	// WriteTo is an alias of it alone, through which a deleted index is not made anew. It is Name in another's index.
	WriteTo string       `json:"write_to"`
	Rule    config.Index `json:"rule"`
	Topic   string       `json:"topic"`
	Group   string       `json:"group"`

	Owned bool `json:"owned,omitempty"` // Tailrace created it
	// Foreign is set where the mapping is another's, and Base names the index that it is to be taken from.
	Foreign bool   `json:"foreign,omitempty"`
	Base    string `json:"base,omitempty"`
	// Pinned is set where the operator has chosen this index, whatever its mapping.
	Pinned bool `json:"pinned,omitempty"`
	// Fitted is set if a pinned index could hold its tables when it was chosen. The choice then excuses no later conflict.
	Fitted bool `json:"fitted,omitempty"`

	// Identity is empty until the index has been prepared. Nothing is written before.
	Identity string         `json:"identity,omitempty"`
	Booleans []string       `json:"booleans,omitempty"`
	First    change.Request `json:"first"`
	// Discard is set on a dropped target whose index is of no use.
	Discard bool `json:"discard,omitempty"`

	// Stamp is the last one on the index that was ours.
	Stamp ownership.Stamp `json:"stamp,omitzero"`
	// Inherited is set if Tailrace had written the index before this stored state knew of it.
	Inherited bool `json:"inherited,omitempty"`
	// Starts names the last times that the index's shards were opened from files. It is nil until they are known.
	Starts []string `json:"starts,omitzero"`

	// Blocked says why the rule cannot make documents at present, OwnedElsewhere names the other source that has the
	// index, and Rerouted the ingest pipeline that moves its documents. While any is set, the writers discard the target's
	// messages. Whoever sets one asks for a full copy first, and Prepare fails until it has cleared them.
	Blocked        string `json:"blocked,omitempty"`
	OwnedElsewhere string `json:"owned_elsewhere,omitempty"`
	Rerouted       string `json:"rerouted,omitempty"`
}

// forgetIndex is for a target whose name now stands for an index that we have not seen.
func (t *target) forgetIndex() { t.Identity, t.Stamp, t.Starts = "", ownership.Stamp{}, nil }

func (e *entry) fed() []target {
	if e.Next != nil {
		return []target{e.Live, *e.Next}
	}
	return []target{e.Live}
}

// follow makes the target one for this layout, with a group of its own on the layout's topic.
func (t *target) follow(layout *document.Layout) {
	t.Rule, t.Topic, t.Identity = layout.Rule, layout.Feed().Topic, ""
	t.Group = "tailrace.index." + document.SafeName(t.Name) + "." + document.Fingerprint(t.Topic)
}

// documentRule stands for all that decides a document, and indexRule for all that only a new index can change.
func documentRule(rule config.Index) string { return document.Fingerprint(rule.Shape, rule.ID) }

func indexRule(rule config.Index) string {
	return document.Fingerprint(rule.Mapping, rule.Settings, rule.ID, rule.Database, rule.Table)
}

// A view is a part of the queue's state, decoded once for each change.
type view[T any] struct {
	log    queue.Queue
	prefix string

	mu       sync.Mutex
	version  uint64
	encoded  map[string][]byte
	values   map[string]T // replaced, never changed
	revision int
	shown    atomic.Pointer[map[string]T]
}

// load gives the values as they are now, and a number that rises when they change.
func (v *view[T]) load(ctx context.Context) (values map[string]T, revision int, err error) {
	version, err := v.log.WatchState(ctx, v.prefix, 0)
	if err != nil {
		return nil, 0, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if version == v.version {
		return v.values, v.revision, nil
	}
	encoded, err := v.log.State(ctx, v.prefix)
	if err != nil {
		return nil, 0, err
	}
	if !maps.EqualFunc(encoded, v.encoded, bytes.Equal) {
		values = make(map[string]T, len(encoded))
		for key, value := range encoded {
			name := strings.TrimPrefix(key, v.prefix)
			if values[name] = v.values[name]; !bytes.Equal(value, v.encoded[key]) {
				if values[name], err = stored.Decode[T](key, value); err != nil {
					return nil, 0, err
				}
			}
		}
		v.encoded, v.values = encoded, values
		v.revision++
		shown := values
		v.shown.Store(&shown)
	}
	v.version = version
	return v.values, v.revision, nil
}

// await returns once the values may differ from those last loaded.
func (v *view[T]) await(ctx context.Context) error {
	v.mu.Lock()
	seen := v.version
	v.mu.Unlock()
	_, err := v.log.WatchState(ctx, v.prefix, seen)
	return err
}

// last gives the values as they were last loaded, without waiting.
func (v *view[T]) last() map[string]T {
	if values := v.shown.Load(); values != nil {
		return *values
	}
	return nil
}
