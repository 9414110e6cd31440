package write

import (
	"context"
	"time"

	"tailrace/indexer/internal/document"
	"tailrace/internal/change"
)

// buildSlotLasts is how long a batch keeps its build slot while it waits for MySQL.
const buildSlotLasts = 100 * time.Millisecond

// buildAll builds the documents of these items from MySQL, and sends them.
func (b *batch) buildAll(ctx context.Context, items []*item) error {
	builds := [][]*item{items}
	if b.inLane {
		builds = b.writer.lane.arrange(items)
	}
	for _, left := range builds {
		err := b.persist(ctx, func() error {
			sent, err := b.build(ctx, left)
			left = left[sent:]
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// build counts the items at the front that it has dealt with.
//
// Build slots bound the documents that wait for the engine. A batch that waits for MySQL gives its slot up, because it
// would delay other indexes. When its documents arrive, they count again, even if that exceeds the number of slots.
func (b *batch) build(ctx context.Context, items []*item) (sent int, err error) {
	if len(items) == 0 {
		return 0, nil
	}
	keys := make([]string, len(items))
	for i, it := range items {
		keys[i] = it.key()
	}
	b.bulkSlot.Release()
	if err := b.buildSlot.Take(ctx); err != nil {
		return 0, err
	}
	started, patience := time.Now(), time.AfterFunc(buildSlotLasts, b.buildSlot.Release)
	defer patience.Stop()
	err = b.writer.renderer.Render(ctx, b.layout, keys, b.writer.index.Forms(), func(_ []string, built []document.Built) error {
		patience.Stop()
		b.buildSlot.Force()
		some := items[sent:][:len(built)]
		if b.layout.Built() && b.writer.lane.note(some, time.Since(started)) && !b.inLane {
			b.writer.mysql.Excuse() // or the other documents would get no connection while the lane builds this one
		}
		if err := b.sendBuilt(ctx, some, built); err != nil {
			return err
		}
		sent += len(some)
		b.bulkSlot.Release()
		started = time.Now()
		patience.Reset(buildSlotLasts)
		return nil
	})
	return sent, err
}

func (b *batch) sendBuilt(ctx context.Context, items []*item, built []document.Built) error {
	if err := b.writer.requireSourceServer(); err != nil {
		return err
	}
	var ready []*item
	for i, it := range items {
		if built[i].Waits {
			continue
		}
		it.row, it.rejection, it.built = built[i].Document, built[i].Rejection, true
		if it.swept && built[i].Hidden { // the source knows from the binlog that its tenant was dropped
			it.rejection = ""
		}
		if it.row == nil {
			it.op = change.Delete
		}
		if it.rejection == "" {
			ready = append(ready, it)
		}
	}
	err := b.send(ctx, b.withoutUnchanged(ctx, ready))
	for _, it := range ready {
		it.dropDocument()
	}
	return err
}
