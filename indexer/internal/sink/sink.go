// Package sink answers the source's questions about one physical index: how far its writers have come, which documents
// it holds, and how they differ from their rows. It implements change.Sink, and writes no documents.
package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ingest"
	"tailrace/indexer/internal/meta"
	"tailrace/indexer/internal/render"
	"tailrace/indexer/internal/seal"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// Options are what the sinks of a process share.
type Options struct {
	Log       queue.Queue
	Client    *engine.Client
	Meta      *meta.Store
	Database  schema.Database
	Secret    catalog.Secret
	Pipelines *ingest.Inspector
	// Requests bounds the requests that are made at once, when there are thousands of indexes.
	Requests pace.Slots
}

// An Index is the configured index that a Sink belongs to. It takes the steps that change its stored entry.
type Index interface {
	Entry() *catalog.Entry
	Prepare(ctx context.Context, s *Sink, tables []*schema.Table, scheduled []change.Request) (ceiling uint64, err error)
	Publish(ctx context.Context, s *Sink, allow func(dropped, had int) bool) (held int, err error)
	// ReviewColumns gives the layout that documents have from now on, and fails if the rule does not fit its tables.
	ReviewColumns(ctx context.Context, s *Sink) (*document.Layout, error)
}

// A Sink is one physical index, as the source sees it. Its fields do not change.
type Sink struct {
	Name, Group, Topic string
	// Layout is that of the physical index's own rule. While a replacement is being built, it may not be the configured one.
	Layout    *document.Layout
	Parked    *catalog.ParkedList
	Refresher *Refresher

	options  Options
	index    Index
	renderer *render.Renderer
	routed   bool
	// neverLoaded is set for an index that this process creates, until its first copy ends.
	neverLoaded atomic.Bool
	// revised holds the definitions of the last call of ReviseSchema, if the rule has tenants.
	revised atomic.Pointer[[]*schema.Table]
	tenants atomic.Pointer[change.Tenants]
	// changingSettings keeps Expect from saving a value that ChangeSettings is replacing.
	changingSettings pace.Lock
}

var _ change.Sink = (*Sink)(nil)

// New makes one. It sends nothing yet.
func New(options Options, index Index, p catalog.PhysicalIndex) (*Sink, error) {
	layout, err := document.NewLayout(p.Rule)
	if err != nil {
		return nil, err
	}
	s := &Sink{
		Name: p.Name, Group: p.Group, Topic: p.Topic, Layout: layout, Parked: catalog.ParkedIn(options.Log, p.Name),
		Refresher: &Refresher{log: options.Log, client: options.Client, requests: options.Requests, name: p.Name, group: p.Group, topic: p.Topic},
		options:   options, index: index, renderer: render.New(options.Log, options.Database, p.Name, layout), routed: p.IsRouted(),
	}
	s.neverLoaded.Store(p.AwaitsCreation() && !p.Inherited)
	return s, nil
}

// Prepare readies the index for a copy.
func (s *Sink) Prepare(ctx context.Context, tables []*schema.Table, scheduled []change.Request) (ceiling uint64, err error) {
	return s.index.Prepare(ctx, s, tables, scheduled)
}

// ReviseSchema has those who render its documents read the definitions again. Of tenants, they read only the groups
// in which these tables differ from those of the last call.
func (s *Sink) ReviseSchema(ctx context.Context, tables []*schema.Table) error {
	var groups []string
	if s.Layout.HasTenants() {
		groups = s.Layout.ChangedGroups(*cmp.Or(s.revised.Load(), new([]*schema.Table)), tables)
	}
	for _, group := range append(groups, "") {
		if err := stored.Put(ctx, s.options.Log, catalog.SchemaRevisionKey(s.Name)+group, time.Now().UnixNano()); err != nil {
			return err
		}
	}
	if s.Layout.HasTenants() {
		s.revised.Store(&tables)
	}
	return nil
}

// Publish ends a copy.
func (s *Sink) Publish(ctx context.Context, allow func(dropped, had int) bool) (held int, err error) {
	return s.index.Publish(ctx, s, allow)
}

// Replaces gives the name of the live index, if this one is being built to replace it.
func (s *Sink) Replaces() string {
	if e := s.index.Entry(); e != nil && e.Next != nil && e.Next.Name == s.Name {
		return e.Live.Name
	}
	return ""
}

// Backlog counts the messages that the writers have yet to finish.
func (s *Sink) Backlog(ctx context.Context) (backlog int64, err error) {
	offsets, err := s.options.Log.Offsets(ctx, s.Group, s.Topic)
	for _, each := range offsets {
		backlog += each.Appended - each.Finished
	}
	return backlog, err
}

// Drain returns once the writers have finished all that was appended before the call.
func (s *Sink) Drain(ctx context.Context) error {
	defer cause.Await(ctx, cause.Queue)()
	return stored.Drain(ctx, s.options.Log, s.Group, s.Topic)
}

// MakeSearchable is Drain, and then makes those writes searchable.
func (s *Sink) MakeSearchable(ctx context.Context) error {
	if err := s.Drain(ctx); err != nil {
		return err
	}
	return engine.WithSlot(ctx, s.options.Requests, func() error { return s.options.Client.Refresh(ctx, s.Name) })
}

// MakeRecordsSearchable shares its refreshes with those that measure lag and answer wait.
func (s *Sink) MakeRecordsSearchable(ctx context.Context) error {
	if err := s.Drain(ctx); err != nil {
		return err
	}
	_, err := s.Refresher.Refresh(ctx, true)
	return err
}

// Count counts the searchable documents and the parked ones.
func (s *Sink) Count(ctx context.Context) (count int, err error) {
	err = engine.WithSlot(ctx, s.options.Requests, func() error {
		count, err = s.options.Client.Count(ctx, s.Name)
		return err
	})
	if err != nil {
		return 0, err
	}
	parked, err := s.Parked.Count(ctx)
	return count + parked, err
}

// Older visits the ids that were last written below a version. A parked key counts as written when it was parked,
// whatever document an earlier write has left.
func (s *Sink) Older(ctx context.Context, version uint64, visit func(ids []string) error) error {
	return s.olderAmong(ctx, engine.Object{"match_all": engine.Object{}}, version, visit)
}

func (s *Sink) olderAmong(ctx context.Context, query engine.Object, version uint64, visit func(ids []string) error) error {
	// A copy goes on when one table of a pattern is altered, and its rows may then have been left unwritten.
	if s.Layout.Table().IsPattern() && s.Layout.NeedsHistory() && !s.Layout.IsolatesTenants() {
		if _, err := s.index.ReviewColumns(ctx, s); err != nil {
			return err
		}
	}
	if err := s.visitOlderParked(ctx, version, visit); err != nil {
		return err
	}
	return s.options.Client.Scan(ctx, s.Name, query, false, func(documents []engine.Document) error {
		ids, err := s.olderUnparked(ctx, documents, version)
		if err != nil || len(ids) == 0 {
			return err
		}
		return visit(ids)
	})
}

// newSealer does not wait for the key to appear in the entry, since the writers learn of it a moment before the sink would.
func (s *Sink) newSealer() *seal.Sealer { return seal.New(s.options.Secret.KeyOf(s.Name)) }

// Holding visits the keys of the documents that refer to any of these parents, in sealed or in plain form.
func (s *Sink) Holding(ctx context.Context, parents []string, visit func(keys []string) error) error {
	if err := s.visitParkedHolding(ctx, parents, visit); err != nil {
		return err
	}
	sealer, terms := s.newSealer(), slices.Clone(parents)
	for _, parent := range parents {
		terms = append(terms, sealer.Seal(parent))
	}
	return engine.InParts(ctx, terms, func(some []string) error { return s.searchHolding(ctx, some, visit) })
}

// searchHolding visits the keys of the searchable documents that hold any of these references.
func (s *Sink) searchHolding(ctx context.Context, terms []string, visit func(keys []string) error) error {
	query := engine.Object{"terms": engine.Object{document.ParentsField: terms}}
	hasSource := true
	visitKeys := func(documents []engine.Document) error {
		keys := make([]string, len(documents))
		for i, each := range documents {
			var known bool
			var source map[string]struct{ Key string }
			keys[i], known = change.KeyOf(each.ID)
			if !known && !hasSource {
				return fmt.Errorf("the index %s has no _source, which a cascade needs for a document whose id is a hash. "+
					"To fix it: take _source out of the index template, and reindex", s.Name)
			}
			if !known && json.Unmarshal(each.Source, &source) == nil && source[document.OwnField].Key != "" {
				keys[i] = source[document.OwnField].Key
			}
		}
		return visit(keys)
	}
	err := s.options.Client.Scan(ctx, s.Name, query, []string{document.KeyField}, visitKeys)
	if hasSource = !engine.LacksSource(err); !hasSource {
		return s.options.Client.Scan(ctx, s.Name, query, false, visitKeys)
	}
	return err
}

// Parents visits, in plain form, each parent reference with this prefix that a document holds. The prefix ends with
// its colon. It leaves out those that another pipeline has sealed, since a copy is pending that replaces them.
func (s *Sink) Parents(ctx context.Context, prefix string, visit func(parents []string) error) error {
	const pageSize = 1000
	if err := s.visitParkedParents(ctx, prefix, visit); err != nil {
		return err
	}
	sealer, foreignKey := s.newSealer(), strings.TrimSuffix(prefix, ":")
	for after := foreignKey; ; {
		terms, err := s.options.Client.Terms(ctx, s.Name, document.ParentsField, after, pageSize)
		terms = slices.DeleteFunc(terms, func(term string) bool { return !strings.HasPrefix(term, foreignKey) })
		if err != nil || len(terms) == 0 {
			return err
		}
		after = terms[len(terms)-1]
		var parents []string
		for _, term := range terms {
			if parent, ok := sealer.Open(term); ok && strings.HasPrefix(parent, prefix) {
				parents = append(parents, parent)
			}
		}
		if len(parents) == 0 {
			continue
		}
		slices.Sort(parents)
		if err := visit(slices.Compact(parents)); err != nil {
			return err
		}
	}
}
