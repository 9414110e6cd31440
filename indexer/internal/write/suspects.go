package write

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// suspectsBytes keeps a list within what Kafka stores in one step, however its keys are escaped.
const suspectsBytes = 32 << 10

// reportLostLease has the batch's keys read again. The engine cannot fence a writer that was frozen past its lease, so what
// this one sent may have landed after another writer's delete.
func (b *batch) reportLostLease(ctx context.Context) error {
	b.writer.logger.Warn("lost its queues during a write; the keys will be read again", zap.Int("keys", len(b.items)))
	if err := b.storeSuspects(ctx, catalog.Suspects{Keys: b.keys()}); err != nil {
		return err
	}
	return queue.ErrLeaseLost
}

// reportCutWrite has the keys read again of built or routed documents whose request was cut short by a stop. Another indexer
// takes the queues over at once, and may find a document unchanged, or a shard without it, just before that request arrives.
func (b *batch) reportCutWrite(ctx context.Context) {
	if !b.unanswered || !b.layout.Built() && !b.writer.index.IsRouted() {
		return
	}
	storing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = b.storeSuspects(storing, catalog.Suspects{Keys: b.keys()}) // without the broker, the queues pass on only when their lease ends
}

func (b *batch) keys() []string {
	keys := make([]string, len(b.items))
	for i := range b.items {
		keys[i] = b.items[i].key()
	}
	return keys
}

// reportConflicts has the keys read again whose writes the engine refused for a higher version. Mostly that version is
// our own, and the write a repeat after a crash. But only the source can tell, and if another process wrote it,
// this write is lost.
func (b *batch) reportConflicts(ctx context.Context) error {
	found := catalog.Suspects{Target: b.writer.index.Name}
	for i := range b.items {
		if it := &b.items[i]; it.outdated {
			found.Keys, found.Conflict = append(found.Keys, it.key()), max(found.Conflict, it.conflict)
		}
	}
	if len(found.Keys) == 0 {
		return nil
	}
	return b.storeSuspects(ctx, found)
}

func (b *batch) storeSuspects(ctx context.Context, all catalog.Suspects) error {
	longest := len(slices.MaxFunc(all.Keys, func(a, b string) int { return len(a) - len(b) }))
	for keys := range slices.Chunk(all.Keys, 1+suspectsBytes/(1+longest)) {
		some := catalog.Suspects{Topic: b.writer.index.Topic, Keys: keys, Target: all.Target, Conflict: all.Conflict}
		name := fmt.Sprint(catalog.SuspectPrefix, b.writer.index.Name, "/", time.Now().UnixNano())
		if err := b.persist(ctx, func() error { return stored.Put(ctx, b.writer.log, name, some) }); err != nil {
			return err
		}
	}
	return nil
}
