package write

import (
	"context"
	"slices"
	"time"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/drift"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
	"tailrace/queue"
)

// This file skips the write of a built document that the index holds already.
//
// Such a document keeps its old version, and two things rely on versions. A copy ends by deleting every document that is
// older than itself, which spareSkipped allows for. And a write keeps out an older one that is still on its way from a
// killed process, so a message that such a process may have had is always written.

// inheritedMessages has, for each queue, the first offset that no earlier writer can have had.
type inheritedMessages []int64

func findInherited(ctx context.Context, log queue.Queue, group, topic string) (inheritedMessages, error) {
	offsets, err := log.Offsets(ctx, group, topic)
	ends := make(inheritedMessages, len(offsets))
	for i, each := range offsets {
		ends[i] = each.Appended
	}
	return ends, err
}

func (ends inheritedMessages) has(queueNumber int, offset int64) bool {
	return queueNumber < len(ends) && offset < ends[queueNumber]
}

// maySkip reports whether a built document need not be written if the index has it. A hashed id does not tell the key
// that spareSkipped would need.
func (it *item) maySkip() bool { return !it.mustWrite && it.hashedKey == "" }

// withoutUnchanged gives those of the built items that have to be sent.
func (b *batch) withoutUnchanged(ctx context.Context, built []*item) []*item {
	candidates := slices.DeleteFunc(slices.Clone(built), func(it *item) bool { return !it.maySkip() })
	if len(candidates) == 0 || !b.layout.Built() {
		return built
	}
	odds, skipped := &b.writer.odds, map[*item]bool{}
	count := len(candidates)
	if !b.writer.enriches() {
		count = odds.toCompare(count, time.Now())
	}
	for ; count > 0; count = len(candidates) {
		var some []*item
		some, candidates = takeSpread(candidates, count)
		unchanged := b.findUnchanged(ctx, some)
		for _, it := range unchanged {
			skipped[it], it.settled = true, true
		}
		if !odds.record(len(some), len(unchanged), time.Now()) && !b.writer.enriches() {
			break
		}
	}
	return slices.DeleteFunc(slices.Clone(built), func(it *item) bool { return skipped[it] })
}

// takeSpread takes count items at even distances.
func takeSpread(items []*item, count int) (taken, rest []*item) {
	for i, it := range items {
		if i*count >= len(taken)*len(items) && len(taken) < count {
			taken = append(taken, it)
		} else {
			rest = append(rest, it)
		}
	}
	return taken, rest
}

// findUnchanged gives none if it cannot read the index. The write then meets the same fault, and reports it.
func (b *batch) findUnchanged(ctx context.Context, items []*item) (unchanged []*item) {
	if b.bulkSlot.Take(ctx) != nil {
		return nil
	}
	storage, err := b.writer.readStorage(ctx)
	if err != nil {
		return nil
	}
	stored, err := b.readComparable(ctx, items, storage)
	if err != nil {
		return nil
	}
	for i, it := range items {
		if b.isStored(it, &stored[i], storage) {
			unchanged = append(unchanged, it)
		}
	}
	return unchanged
}

// storageKeptFor is how long a writer goes by what it has read of the index's mapping and pipelines.
const storageKeptFor = 30 * time.Second

// A knownStorage is how the index stored its documents at some time.
type knownStorage struct {
	drift.Storage
	at time.Time
}

func (w *writer) readStorage(ctx context.Context) (drift.Storage, error) {
	if known := w.storage.Load(); known != nil && time.Since(known.at) < storageKeptFor {
		return known.Storage, nil
	}
	found, err := w.pool.options.Client.Require(ctx, w.index.Name)
	if err != nil {
		return drift.Storage{}, err
	}
	storage := drift.StorageOf(found, w.index.Rule.Generated).Strict()
	w.storage.Store(&knownStorage{storage, time.Now()})
	return storage, nil
}

// enriches reports whether a write is known to pass an ingest pipeline or a model. It may then cost a thousand reads,
// so every document is compared first.
func (w *writer) enriches() bool {
	known := w.storage.Load()
	return known != nil && known.Enriches()
}

// readComparable gives the stored documents, with their vectors if the comparison needs those.
func (b *batch) readComparable(ctx context.Context, items []*item, storage drift.Storage) ([]engine.Document, error) {
	read := func(ctx context.Context) ([]engine.Document, error) { return b.readStored(ctx, idsOf(items)) }
	stored, err := read(ctx)
	for i := 0; i < len(stored) && err == nil; i++ {
		if storage.LacksVectors(items[i].row, stored[i].Source) {
			return engine.WithVectors(ctx, stored, read)
		}
	}
	return stored, err
}

func (b *batch) readStored(ctx context.Context, ids []string) ([]engine.Document, error) {
	client, index := b.writer.pool.options.Client, &b.writer.index
	if index.IsRouted() {
		return client.RoutedDocuments(ctx, index.Name, index.Identity, ids)
	}
	return client.Documents(ctx, index.Name, ids)
}

func (b *batch) isStored(it *item, stored *engine.Document, storage drift.Storage) bool {
	if it.op == change.Delete || !stored.Found {
		return it.op == change.Delete && !stored.Found
	}
	if b.writer.index.IsRouted() {
		routing, rejection := b.routingOf(it)
		if rejection != "" || stored.Duplicated || stored.Routing != routing {
			return false
		}
	}
	b.body = b.sealer.AppendDocument(b.body[:0], it.row)
	return storage.HasFields(stored.Source, b.body, document.OwnField)
}

// spareSkipped turns the deletes with which a copy ends into builds. A document is also older than the copy if its
// latest write was skipped, and then it has to stay. A parked document is deleted, since its old content is outdated.
func (b *batch) spareSkipped(ctx context.Context) error {
	isSwept := func(it item) bool {
		_, known := change.KeyOf(string(it.id))
		return it.op == change.Delete && it.forThisIndex && known
	}
	if !b.layout.Built() || !slices.ContainsFunc(b.items, isSwept) {
		return nil
	}
	return b.persist(ctx, func() error {
		parked, _, err := b.writer.parking.find(ctx, b.items)
		for i := 0; i < len(b.items) && err == nil; i++ {
			if _, isParked := parked[string(b.items[i].id)]; isSwept(b.items[i]) && !isParked {
				b.items[i].op, b.items[i].swept = change.Rebuild, true
			}
		}
		return err
	})
}
