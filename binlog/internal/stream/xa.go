package stream

import (
	"context"
	"crypto/sha256"
	"fmt"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/wire"
)

// An XA transaction's rows are logged at PREPARE, and its outcome later. Its effects are stored in between.
const preparedPrefix = "xa/"

func (d *decoder) forgetPrepared(tx *sequencer.Tx) {
	for xid := range d.prepared {
		tx.Delete(preparedPrefix + xid)
	}
	clear(d.prepared)
}

// applyPrepare stores the effects of the XA transaction that ends here.
func (d *decoder) applyPrepare(ctx context.Context, tx *sequencer.Tx, event *wire.Event, end uint64) error {
	xid, onePhase, err := event.Prepare()
	if err != nil {
		return err
	}
	xa := d.emitter.Transaction.XA
	d.emitter.Transaction.XA = nil
	if xa != nil {
		xa.Topics = d.topicsFingerprint
		d.prepared[xid] = xa
		tx.Put(preparedPrefix+xid, xa)
		if onePhase {
			err = d.resolvePrepared(ctx, tx, xid, true)
		}
	}
	if err == nil {
		d.commit(tx, end)
	}
	return err
}

// resolvePrepared requests a prepared transaction's effects if it has committed, and forgets the transaction either way.
func (d *decoder) resolvePrepared(ctx context.Context, tx *sequencer.Tx, xid string, committed bool) error {
	d.emitter.Transaction.XA = nil
	xa := d.prepared[xid]
	if committed {
		d.emitter.CommitXA(tx, xa)
	}
	switch {
	case !committed:
	case xa == nil || xa.Topics != d.topicsFingerprint:
		reason := "an XA transaction committed that was prepared before its tables were followed"
		if err := d.sinks.ScheduleAll(ctx, jobs.Job{Reason: reason, Stale: true, All: true}); err != nil {
			return err
		}
	default:
		for _, e := range xa.Effects {
			if err := d.emitter.Request(ctx, tx, d.sequencer.Topic(e.Topic), e); err != nil {
				return err
			}
		}
	}
	delete(d.prepared, xid)
	tx.Delete(preparedPrefix + xid)
	return nil
}

// fingerprintTopics is stored with a prepared transaction, which has no effects for a topic that is added later.
func fingerprintTopics(topics []*sequencer.Topic) string {
	sum := sha256.New()
	for _, topic := range topics {
		_, _ = fmt.Fprintln(sum, topic.Name)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}
