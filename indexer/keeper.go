package indexer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// surveyEvery is how soon a deleted or replaced index is noticed, when nobody waits.
const surveyEvery = 3 * time.Second

// A Source sends the feeds, and copies into each target what it is owed.
type Source interface {
	AddMirror(ctx context.Context, name, topic, rule string, mirror change.Mirror, first change.Request) error
	RemoveMirror(ctx context.Context, name string) error
	Resync(ctx context.Context, name string, request change.Request) error
	Reread(ctx context.Context, topic string, keys []string) error
	Verify(ctx context.Context, name string, verification change.Verification) (change.Report, error)
	Jobs(name string) (jobs []change.Job, held int)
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
	options  KeeperOptions
	client   *engine.Client
	source   Source
	indexes  []*index
	byName   map[string]*index
	requests pace.Slots // bounds the keeper's own requests, when there are thousands of indexes
	wake     chan struct{}
	suspects *view[suspects]
	troubles *view[string]

	// pipeline and started go into the stamps on the indexes.
	pipeline string
	started  time.Time
	// life ends with Run.
	life context.Context
	end  context.CancelFunc
}

// OpenKeeper brings the stored list of indexes in line with the rules. It waits for the search engine only if an
// index is new to it.
func OpenKeeper(ctx context.Context, options KeeperOptions) (*Keeper, error) {
	k := &Keeper{
		options: options, client: options.Engine.client, byName: map[string]*index{}, requests: make(pace.Slots, maxBulks), wake: make(chan struct{}, 1),
		suspects: &view[suspects]{log: options.Log, prefix: suspectPrefix}, troubles: &view[string]{log: options.Log, prefix: troublePrefix},
	}
	entries, err := stored.Load[*entry](ctx, options.Log, entryPrefix)
	if err != nil {
		return nil, err
	}
	k.started = time.Now()
	k.life, k.end = context.WithCancel(context.Background())
	if k.pipeline, err = ensurePipelineName(ctx, options.Log); err != nil {
		return nil, err
	}
	for _, rule := range options.Rules {
		x, err := k.openIndex(ctx, rule, entries[rule.Name])
		if err != nil {
			return nil, err
		}
		k.indexes, k.byName[rule.Name] = append(k.indexes, x), x
		delete(entries, rule.Name)
	}
	for name, e := range entries {
		options.Logger.Info("no longer configured; its documents stay as they are", zap.String("index", name))
		for _, t := range append(e.fed(), e.Dropped...) {
			if err := k.release(ctx, t, true); err != nil {
				return nil, err
			}
		}
		if err := stored.Delete(ctx, options.Log, entryPrefix+name); err != nil {
			return nil, err
		}
	}
	return k, nil
}

// StoredRules gives the rules of the last run.
func StoredRules(ctx context.Context, log queue.Queue) (rules []config.Index, err error) {
	entries, err := stored.Load[*entry](ctx, log, entryPrefix)
	for _, e := range entries {
		rules = append(rules, e.Live.Rule)
	}
	return rules, err
}

// Feeds says what the source has to send. Indexes with the same keys share a topic, which carries what any of them uses.
func (k *Keeper) Feeds() (feeds []change.Feed, err error) {
	position := map[string]int{}
	for _, x := range k.indexes {
		for _, t := range x.entry.Load().fed() {
			layout, err := document.NewLayout(t.Rule)
			if err != nil {
				return nil, err
			}
			feed := layout.Feed()
			at, shared := position[feed.Topic]
			if !shared {
				position[feed.Topic], feeds = len(feeds), append(feeds, feed)
				continue
			}
			for i, tap := range feed.Taps {
				merged := &feeds[at].Taps[i]
				others := merged.Uses
				merged.Uses = func(column string) bool { return tap.Uses(column) || others(column) }
				merged.Decides = slices.Concat(merged.Decides, tap.Decides)
			}
		}
	}
	return feeds, nil
}

// Claims names the indexes in ways that another process which kept them would too: by the engine's address, and, since
// one engine may have several, by the names that Tailrace has made up for them. A pipeline that reads another
// database has other claims: the stamps on the indexes decide between the two, index by index.
func (k *Keeper) Claims(address string) (claims []string) {
	for _, x := range k.indexes {
		claims = append(claims, fmt.Sprintf("the index %q at %s for the database %q", x.name, address, x.layout.Rule.Database))
		if live := x.entry.Load().Live; live.Owned {
			claims = append(claims, fmt.Sprintf("the index %q (%s) for the database %q", x.name, live.Name, x.layout.Rule.Database))
		}
	}
	return claims
}

// Attach has the source keep every target.
func (k *Keeper) Attach(ctx context.Context, source Source) error {
	k.source = source
	for _, x := range k.indexes {
		if err := x.commit(ctx, x.entry.Load()); err != nil {
			return err
		}
	}
	return nil
}

// Run tidies up after replacements, and notices indexes that have been deleted, until the context ends.
func (k *Keeper) Run(ctx context.Context) error {
	context.AfterFunc(ctx, k.end)
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { k.followTroubles(ctx) })
	if k.options.SpotCheck.Rate > 0 {
		following.Go(func() { k.runSpotChecks(ctx) })
	}
	tick := time.NewTicker(surveyEvery)
	defer tick.Stop()
	for reported := ""; ; {
		err := k.tidy(ctx)
		if err == nil {
			err = k.survey(ctx, k.indexes)
		}
		cause.Attempted(ctx, err)
		if err != nil && ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			k.options.Logger.Warn("checking the indexes failed; trying again", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		case <-k.wake:
		}
	}
}

func (k *Keeper) tidy(ctx context.Context) (err error) {
	for _, x := range k.indexes {
		if len(x.entry.Load().Dropped) > 0 {
			err = errors.Join(err, x.edit(ctx, func(e *entry) error { return x.releaseDropped(ctx, e) }))
		}
		x.blockIfUnfit(ctx)
		_, _, failure := x.live.Load().parked.load(ctx)
		err = errors.Join(err, failure)
	}
	return errors.Join(err, k.clearTroubles(ctx), k.rereadSuspects(ctx))
}

// followTroubles keeps what remote writers report fresh for Status. Run's own round may hang on the very engine that
// they report on.
func (k *Keeper) followTroubles(ctx context.Context) {
	const atMostEvery = 200 * time.Millisecond
	for pace.Sleep(ctx, atMostEvery) == nil {
		if _, _, err := k.troubles.load(ctx); err == nil { // Run's round logs a failure
			_ = k.troubles.await(ctx)
		}
	}
}

// clearTroubles drops what a writer reported before it died, once others have left nothing to write.
func (k *Keeper) clearTroubles(ctx context.Context) error {
	troubles, _, err := k.troubles.load(ctx)
	for _, x := range k.indexes {
		t := x.entry.Load().Live
		if troubles[t.Name] == "" {
			continue
		}
		offsets, failure := k.options.Log.Offsets(ctx, t.Group, t.Topic)
		if failure == nil && !slices.ContainsFunc(offsets, func(o queue.Offsets) bool { return o.Finished < o.Appended }) {
			failure = stored.Delete(ctx, k.options.Log, troublePrefix+t.Name)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// release lets the log forget a target, and with wholly what is stored about its index too.
func (k *Keeper) release(ctx context.Context, t target, wholly bool) error {
	log := k.options.Log
	if err := log.DeleteGroup(ctx, t.Group); err != nil || !wholly {
		return err
	}
	listed, err := log.State(ctx, parkedIn(log, t.Name).prefix)
	if err != nil {
		return err
	}
	rejections, err := log.State(ctx, rejectionsOf(t.Name))
	if err != nil {
		return err
	}
	keys := slices.AppendSeq([]string{shapeKey(t.Name), troublePrefix + t.Name}, maps.Keys(rejections))
	for key := range listed {
		keys = append(keys, key)
	}
	for some := range slices.Chunk(keys, 10_000) {
		if err := stored.Delete(ctx, log, some...); err != nil {
			return err
		}
	}
	return nil
}

// ErrUnknownIndex is a name that is not configured.
var ErrUnknownIndex = errors.New("there is no such index")

func (k *Keeper) named(name string) (*index, error) {
	if x := k.byName[name]; x != nil {
		return x, nil
	}
	return nil, fmt.Errorf("%w: %q%s", ErrUnknownIndex, name, config.Nearest(name, k.Names()))
}

// Names lists the configured indexes.
func (k *Keeper) Names() (names []string) {
	for _, x := range k.indexes {
		names = append(names, x.name)
	}
	return names
}
