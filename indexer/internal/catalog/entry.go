package catalog

import (
	"cmp"
	"slices"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/ownership"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// An Entry is the stored state of one configured index. Readers share it, so a change is made to a Clone.
type Entry struct {
	Live    PhysicalIndex   `json:"live"`
	Next    *PhysicalIndex  `json:"next,omitempty"`    // being built to replace it
	Retired []PhysicalIndex `json:"retired,omitempty"` // kept as a way back, the newest last
	// Dropped are no longer written to, and their consumer groups have yet to be deleted.
	Dropped []PhysicalIndex `json:"dropped,omitempty"`
	Orders  []Order         `json:"orders,omitempty"`
	// GivenUp says why the last replacement was abandoned. It may quote the engine's rejection of a document.
	GivenUp string `json:"given_up,omitempty"`
	// Columns is nil only in an entry that an older Tailrace has stored.
	Columns *document.History `json:"columns,omitempty"`
}

// An Order is an operator's request that has been accepted. It is stored so that a repeat of it does nothing.
type Order struct {
	ID       string `json:"id"`
	Replaces string `json:"replaces,omitempty"` // the index that it is to take the alias from
}

// A PhysicalIndex is one index in the engine, with the topic and the consumer group that fill it.
type PhysicalIndex struct {
	Name string `json:"name"`
	// WriteTo is an alias of this index alone. A write to it fails once the index is deleted, where a write to Name would
	// create an empty index with a guessed mapping. In an index that another program created, it equals Name.
	WriteTo string       `json:"write_to"`
	Rule    config.Index `json:"rule"`
	Topic   string       `json:"topic"`
	Group   string       `json:"group"`

	Owned bool `json:"owned,omitempty"` // Tailrace created it
	// Foreign is set where another program made the mapping, and Base names the index that it is to be taken from.
	Foreign bool   `json:"foreign,omitempty"`
	Base    string `json:"base,omitempty"`
	// Pinned is set where the operator has chosen this index, whatever its mapping.
	Pinned bool `json:"pinned,omitempty"`
	// Fitted is set if a pinned index's mapping could hold its tables when the operator chose it. A conflict that arises
	// later is then not what the operator accepted, and leads to a new index as usual.
	Fitted bool `json:"fitted,omitempty"`

	// WasRouted is set if an earlier rule has given its documents routing values, as before a rollback.
	WasRouted bool `json:"was_routed,omitempty"`

	// Identity is empty until the index has been prepared. Nothing is written before.
	Identity string         `json:"identity,omitempty"`
	Booleans []string       `json:"booleans,omitempty"`
	Points   []string       `json:"points,omitempty"`
	First    change.Request `json:"first"`
	// Unsent is nil unless Rule has dynamic settings that the engine has yet to take.
	Unsent *SettingsChange `json:"unsent,omitempty"`
	// Discard is set on a dropped physical index that is to be deleted from the engine.
	Discard bool `json:"discard,omitempty"`

	// Stamp is the last stamp of this pipeline that was seen on the index.
	Stamp ownership.Stamp `json:"stamp,omitzero"`
	// SealKey is the key under which the writers seal parent references. Without one they write them plain, as the
	// index of an earlier release has them.
	SealKey []byte `json:"seal_key,omitempty"`
	// Inherited is set if Tailrace had written the index before this stored state knew of it.
	Inherited bool `json:"inherited,omitempty"`
	// Starts names the last times that the index's shards were opened from files. It is nil until they are known.
	Starts []string `json:"starts,omitzero"`

	// Blocked says why the rule cannot make documents at present, OwnedElsewhere names the other source that has the
	// index, and Rerouted the ingest pipeline that moves its documents. While any is set, the writers discard the physical index's
	// messages. Whoever sets one asks for a full copy first, and Prepare fails until it has cleared them.
	Blocked        string `json:"blocked,omitempty"`
	OwnedElsewhere string `json:"owned_elsewhere,omitempty"`
	Rerouted       string `json:"rerouted,omitempty"`
}

// compiledFormat is that of an entry with a compiled rule. An earlier Tailrace would skip the keys that it does not
// know, and its writers would build other documents.
const compiledFormat = 2

// placedFormat is that of an entry with a routed index, which an earlier Tailrace would write by id alone. It is also that
// of a rule with a pattern of databases, an origin or a geo_point of two columns, of which an earlier Tailrace would make
// other documents.
const placedFormat = 3

// StoredFormat is part of stored.Evolved.
func (e *Entry) StoredFormat() int {
	if slices.ContainsFunc(slices.Concat(e.Active(), e.Retired), func(p PhysicalIndex) bool {
		return p.IsRouted() || len(p.Points) > 0 || p.Rule.OriginFields != config.OriginFields{} || schema.Name{Database: p.Rule.Database}.SpansDatabases()
	}) {
		return placedFormat
	}
	if slices.ContainsFunc(e.Active(), func(p PhysicalIndex) bool { return p.Rule.Compiled != nil }) {
		return compiledFormat
	}
	return 1
}

// NewestFormat is part of stored.Evolved.
func (*Entry) NewestFormat() int { return placedFormat }

// Clone gives a copy that may be changed.
func (e *Entry) Clone() *Entry {
	clone := &Entry{Live: e.Live, Retired: slices.Clone(e.Retired), Dropped: slices.Clone(e.Dropped), Orders: slices.Clone(e.Orders), Columns: e.Columns}
	clone.GivenUp = e.GivenUp
	if e.Next != nil {
		clone.Next = new(*e.Next)
	}
	return clone
}

// Active gives the physical indexes that changes are written to: the live one, and then its replacement if there is one.
func (e *Entry) Active() []PhysicalIndex {
	if e.Next != nil {
		return []PhysicalIndex{e.Live, *e.Next}
	}
	return []PhysicalIndex{e.Live}
}

// Find gives the active physical index of that name, or nil.
func (e *Entry) Find(name string) *PhysicalIndex {
	if e.Live.Name == name {
		return &e.Live
	} else if e.Next != nil && e.Next.Name == name {
		return e.Next
	}
	return nil
}

// AbandonNext gives up the replacement. Its index is to be deleted, unless it is the previous index of a rollback.
func (e *Entry) AbandonNext(reason string) {
	if e.Next != nil {
		e.GivenUp = reason
		dropped := *e.Next
		dropped.Discard = !dropped.Pinned
		if dropped.Pinned {
			e.Retired = append(e.Retired, dropped)
		}
		e.Dropped, e.Next = append(e.Dropped, dropped), nil
	}
}

// SetRule gives the physical index this layout's rule, and a consumer group of its own on the layout's topic.
// It has to be prepared again before it is written.
func (p *PhysicalIndex) SetRule(layout *document.Layout) {
	p.WasRouted = p.IsRouted() && layout.Rule.Routing == ""
	p.Rule, p.Topic, p.Identity = layout.Rule, layout.Spec().Topic, ""
	p.Group = "tailrace.index." + document.SafeName(p.Name) + "." + document.Fingerprint(p.Topic)
}

// Forms says how the index's mapping wants documents to be spelled.
func (p *PhysicalIndex) Forms() document.Forms {
	return document.Forms{Booleans: p.Booleans, Points: p.Points}
}

// IsRouted reports whether a document may be on another shard than its id leads to.
func (p *PhysicalIndex) IsRouted() bool { return p.Rule.Routing != "" || p.WasRouted }

// ForgetIndex forgets what was observed, because the name now stands for an index that we have not seen.
func (p *PhysicalIndex) ForgetIndex() { p.Identity, p.Stamp, p.Starts = "", ownership.Stamp{}, nil }

// BlockReason says why nothing may be written to the physical index, or is empty. A full copy is pending for as long as
// there is one.
func (p *PhysicalIndex) BlockReason() string { return cmp.Or(p.OwnedElsewhere, p.Rerouted, p.Blocked) }

// AwaitsCreation reports whether the physical index is one that Tailrace may have yet to create.
func (p *PhysicalIndex) AwaitsCreation() bool { return p.Identity == "" && p.Owned && !p.Pinned }

// HasRestarted reports whether starts holds a start of a shard that is not recorded.
func (p *PhysicalIndex) HasRestarted(starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return !slices.Contains(p.Starts, start) })
}
