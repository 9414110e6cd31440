package indexer

import (
	"context"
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
	lifecycle.Source
}

// KeeperOptions are what a Keeper works with.
type KeeperOptions struct {
	Log      queue.Queue
	Engine   *Engine
	Database schema.Database
	Rules    []config.Index
	// SpotCheck turns them on if it has a rate.
	SpotCheck config.SpotCheck
	Logger    *zap.Logger
	// LastTables are the definitions that the source had when the last run ended.
	LastTables []*schema.Table
}

// A Keeper makes each configured index exist with the right mapping, and replaces it when it has to.
type Keeper struct {
	manager   *lifecycle.Manager
	verifiers map[string]*verify.Verifier // by configured name
	spotCheck config.SpotCheck
}

// OpenKeeper brings the stored list of indexes in line with the rules. It waits for the search engine only if an
// index is new to it.
func OpenKeeper(ctx context.Context, options KeeperOptions) (*Keeper, error) {
	search := options.Engine
	manager, err := lifecycle.Open(ctx, lifecycle.Options{
		Log: options.Log, Client: search.client, Meta: search.meta, Pipelines: search.pipelines,
		Database: options.Database, Rules: options.Rules, Logger: options.Logger, LastTables: options.LastTables,
	})
	if err != nil {
		return nil, err
	}
	k := &Keeper{manager: manager, verifiers: map[string]*verify.Verifier{}, spotCheck: options.SpotCheck}
	verifying := verify.Options{Client: search.client, Pipelines: search.pipelines, SpotCheck: options.SpotCheck, Logger: options.Logger}
	for _, x := range manager.Indexes() {
		k.verifiers[x.Name()] = verify.New(verifying, x)
	}
	return k, nil
}

// StoredRules gives the rules of the last run.
func StoredRules(ctx context.Context, log queue.Queue) (rules []config.Index, err error) {
	entries, err := stored.Load[*catalog.Entry](ctx, log, catalog.EntryPrefix)
	for _, e := range entries {
		rules = append(rules, e.Live.Rule)
	}
	return rules, err
}

// Attach has the source keep every target.
func (k *Keeper) Attach(ctx context.Context, source Source) error {
	return k.manager.Attach(ctx, source)
}

// Run tidies up after replacements, and notices indexes that have been deleted, until the context ends.
func (k *Keeper) Run(ctx context.Context) error {
	var checking sync.WaitGroup
	defer checking.Wait()
	if k.spotCheck.Rate > 0 {
		var verifiers []*verify.Verifier
		for _, name := range k.manager.Names() {
			verifiers = append(verifiers, k.verifiers[name])
		}
		checking.Go(func() { verify.RunSpotChecks(ctx, verifiers, k.spotCheck) })
	}
	return k.manager.Run(ctx)
}

// Names lists the configured indexes.
func (k *Keeper) Names() (names []string) {
	return k.manager.Names()
}

// Feeds says what the source has to send. Indexes with the same keys share a topic, which carries what any of them uses.
func (k *Keeper) Feeds() (feeds []change.Feed, err error) {
	return k.manager.Feeds()
}

// Claims returns the names of the MySQL locks that keep two processes from writing the same index. There are two kinds:
// the engine's address with the configured name, and, since an engine may have several addresses, the names that
// Tailrace generated. A pipeline on another database has other claims, and then the owner stamp of each index decides.
func (k *Keeper) Claims(address string) (claims []string) {
	return k.manager.Claims(address)
}

// Groups gives the topic of each group through which an index is written. With written, it leaves out those of indexes that
// are still to be prepared.
func (k *Keeper) Groups(written bool) map[string]string {
	return k.manager.Groups(written)
}

// MakeUp schedules a copy of each index for whose group and topic lost returns true. A copy that is under way starts
// again, so this makes up for all messages that were lost before the call.
func (k *Keeper) MakeUp(ctx context.Context, lost func(group, topic string) bool) error {
	return k.manager.MakeUp(ctx, lost)
}

// Refresh reports for each index whether all that the engine had acknowledged before the call is searchable. Without
// force it keeps to their refresh intervals. With force it first looks for what would call for a copy or a read.
func (k *Keeper) Refresh(ctx context.Context, names []string, force bool) (map[string]bool, error) {
	return k.manager.Refresh(ctx, names, force)
}

// WatchUsability notices indexes that are closed, blocked or red, even while nothing is written to them. Until the
// context ends, it keeps calling found with the problem of each such index and its fix, by configured name.
func (k *Keeper) WatchUsability(ctx context.Context, found func(reasons map[string]string)) {
	k.manager.WatchUsability(ctx, found)
}
