package indexer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/lifecycle"
	"tailrace/indexer/internal/verify"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// A Source sends the changes of the tables, and runs the copies that are asked of it.
type Source interface {
	// AddMirror and RemoveMirror add and remove a sink, which is one physical index.
	AddMirror(ctx context.Context, name, topic, rule string, sink change.Mirror, first change.Request) error
	RemoveMirror(ctx context.Context, name string) error
	lifecycle.JobRunner
}

// sinkSource gives a Source the method names that package lifecycle uses. Those of Source are released, and cannot change.
type sinkSource struct{ Source }

func (s sinkSource) AddSink(ctx context.Context, name, topic, rule string, sink change.Sink, first change.Request) error {
	return s.AddMirror(ctx, name, topic, rule, sink, first)
}

func (s sinkSource) RemoveSink(ctx context.Context, name string) error {
	return s.RemoveMirror(ctx, name)
}

// ManagerOptions are what a Manager works with.
type ManagerOptions struct {
	Log      queue.Queue
	Engine   *Engine
	Database schema.Database
	Rules    []config.Index
	// SpotCheck turns spot checks on if it has a rate.
	SpotCheck config.SpotCheck
	Logger    *zap.Logger
	// LastTables are the definitions that the source had when the last run ended.
	LastTables []*schema.Table
	// SealSecret seals the parent references, if the stored state has no secret yet. It may be empty.
	SealSecret string
	// Replaces is the Manager of this process that has just stopped, and Checked is the result of its Check. Either may be
	// nil. With Replaces, no refused rule fails OpenManager, and the caller must call ReleaseRemoved.
	Replaces *Manager
	Checked  *CheckedRules
}

// CheckedRules is what the servers have said of the rules that the next Manager will have.
type CheckedRules = lifecycle.Checked

// A Manager makes each configured index exist with the right mapping, and replaces it when it has to.
type Manager struct {
	indexes   *lifecycle.Manager
	verifiers map[string]*verify.Verifier // by configured name
	spotCheck config.SpotCheck
	rules     []config.Index
}

// OpenManager brings the stored list of indexes in line with the rules. It waits for the search engine only if an
// index is new to it.
func OpenManager(ctx context.Context, options ManagerOptions) (*Manager, error) {
	search := options.Engine
	earlier := cmp.Or(options.Replaces, new(Manager))
	manager, err := lifecycle.Open(ctx, lifecycle.Options{
		Replaces: earlier.indexes, Checked: options.Checked,
		Log: options.Log, Client: search.client, Meta: search.meta, Pipelines: search.pipelines,
		Database: options.Database, Rules: options.Rules, Logger: options.Logger, LastTables: options.LastTables, SealSecret: options.SealSecret,
	})
	if err != nil {
		return nil, err
	}
	m := &Manager{indexes: manager, verifiers: map[string]*verify.Verifier{}, spotCheck: options.SpotCheck, rules: options.Rules}
	verifying := verify.Options{Client: search.client, Pipelines: search.pipelines, SpotCheck: options.SpotCheck, Logger: options.Logger}
	for _, x := range manager.Indexes() {
		m.verifiers[x.Name()] = verify.New(verifying, x)
		if was := earlier.verifiers[x.Name()]; was != nil {
			m.verifiers[x.Name()].Inherit(was)
		}
	}
	return m, nil
}

// Check tests the rules of the next Manager while this one runs, and changes nothing. It fails only if a server does
// not answer.
func (m *Manager) Check(ctx context.Context, rules []config.Index) (*CheckedRules, error) {
	return m.indexes.Check(ctx, rules)
}

// ReleaseRemoved forgets the indexes that are no longer configured. Their documents stay.
func (m *Manager) ReleaseRemoved(ctx context.Context) error { return m.indexes.ReleaseRemoved(ctx) }

// StoredRules gives the rules of the last run.
func StoredRules(ctx context.Context, log queue.Queue) (rules []config.Index, err error) {
	entries, err := stored.Load[*catalog.Entry](ctx, log, catalog.EntryPrefix)
	for _, e := range entries {
		rules = append(rules, e.Live.Rule)
	}
	return rules, err
}

// StoredTopics gives, by topic, the sorted names of the stored indexes that are written from it.
func StoredTopics(ctx context.Context, log queue.Queue) (map[string][]string, error) {
	entries, err := stored.Load[*catalog.Entry](ctx, log, catalog.EntryPrefix)
	indexes := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		for _, p := range entries[name].Active() {
			indexes[p.Topic] = slices.Compact(append(indexes[p.Topic], name))
		}
	}
	return indexes, err
}

// Attach registers every physical index with the source.
func (m *Manager) Attach(ctx context.Context, source Source) error {
	return m.indexes.Attach(ctx, sinkSource{source})
}

// Run tidies up after replacements, and notices indexes that have been deleted, until the context ends.
func (m *Manager) Run(ctx context.Context) error {
	var checking sync.WaitGroup
	defer checking.Wait()
	if m.spotCheck.Rate > 0 {
		var verifiers []*verify.Verifier
		for _, x := range m.indexes.Indexes() {
			verifiers = append(verifiers, m.verifiers[x.Name()])
		}
		checking.Go(func() { verify.RunSpotChecks(ctx, verifiers, m.spotCheck) })
	}
	return m.indexes.Run(ctx)
}

// Outdated receives a value once a view or a table has changed what a rule depends on, or a rule that was refused at the
// start can be used. That index is blocked until a new Manager is opened.
func (m *Manager) Outdated() <-chan struct{} { return m.indexes.Outdated() }

// Names lists the configured indexes.
func (m *Manager) Names() (names []string) {
	return m.indexes.Names()
}

// Rule gives the configured rule of an index, also of one that is stalled because the rule does not fit.
func (m *Manager) Rule(name string) (config.Index, error) {
	at := slices.IndexFunc(m.rules, func(rule config.Index) bool { return rule.Name == name })
	if at < 0 {
		return config.Index{}, fmt.Errorf("%w: %q%s", ErrUnknownIndex, name, config.Nearest(name, m.Names()))
	}
	return m.rules[at], nil
}

// Topics says what the source has to send. Indexes with the same keys share a topic, which carries what any of them uses.
func (m *Manager) Topics() (specs []change.TopicSpec, err error) {
	return m.indexes.Topics()
}

// Claims returns the names of the MySQL locks that keep two processes from writing the same index. There are two kinds:
// the engine's address with the configured name, and, since an engine may have several addresses, the names that
// Tailrace generated. A pipeline on another database has other claims, and then the owner stamp of each index decides.
func (m *Manager) Claims(address string) (claims []string) {
	return m.indexes.Claims(address)
}

// Groups gives the topic of each group through which an index is written. With written, it leaves out those of indexes that
// are still to be prepared.
func (m *Manager) Groups(written bool) map[string]string {
	return m.indexes.Groups(written)
}

// MakeUp schedules a copy of each index for whose group and topic lost returns true. A copy that is under way starts
// again, so this makes up for all messages that were lost before the call.
func (m *Manager) MakeUp(ctx context.Context, lost func(group, topic string) bool) error {
	return m.indexes.MakeUp(ctx, lost)
}

// Refresh reports for each index whether all that the engine had acknowledged before the call is searchable. Without
// force it keeps to their refresh intervals. With force it first looks for what would call for a copy or a read.
func (m *Manager) Refresh(ctx context.Context, names []string, force bool) (map[string]bool, error) {
	return m.indexes.Refresh(ctx, names, force)
}

// WatchUsability notices indexes that are closed, blocked or red, even while nothing is written to them. Until the
// context ends, it keeps calling found with the problem of each such index and its fix, by configured name.
func (m *Manager) WatchUsability(ctx context.Context, found func(reasons map[string]string)) {
	m.indexes.WatchUsability(ctx, found)
}
