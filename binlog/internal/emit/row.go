package emit

import (
	"bytes"
	"context"
	"errors"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/tables"
	"tailrace/internal/change"
)

// emitRow adds what one changed row means to one topic. A changed key is a delete and a write.
func (e *Emitter) emitRow(ctx context.Context, tx *sequencer.Tx, output tables.Output, before, after plan.Image) error {
	topic, p := output.Topic, output.Plan
	if p.Spec.Inputs[p.Input].Unlinked {
		return e.Request(ctx, tx, topic, Effect{Job: jobs.Comparison(p.Table.Name.String() + " has changed, and no join leads from it to the documents")})
	}
	scratch := &e.scratch
	var err error
	var oldNamed, named bool
	if before.Exists() {
		scratch.oldKey, oldNamed, err = p.AppendKey(scratch.oldKey[:0], before, before)
	}
	if after.Exists() && err == nil {
		scratch.key, named, err = p.AppendKey(scratch.key[:0], after, before)
	}
	if err != nil {
		return e.Request(ctx, tx, topic, Effect{Job: output.CopyJob("a row image of " + p.Table.Name.String() + " lacks the columns that name the row")})
	}
	direct := !p.Zoned && e.travelsAsImage(tx, topic, before, after)
	at := e.Transaction.CommittedAt

	if before.Exists() && (!after.Exists() || !bytes.Equal(scratch.oldKey, scratch.key)) {
		switch {
		case !oldNamed && p.Input > 0: // it was joined to nothing
		case direct && !p.Shared || !oldNamed: // a shared key may live on in another table
			tx.AddChange(topic, p, scratch.oldKey, &change.Record{Op: change.Delete, At: at})
		default:
			err = e.Request(ctx, tx, topic, Effect{Op: change.Reread, Input: p.Input, Key: string(scratch.oldKey)})
		}
	}
	if !after.Exists() || err != nil || !named && p.Input > 0 {
		return err
	}
	counts, certain := p.Filter.Matches(after, &scratch.json)
	switch {
	case certain && !counts && (direct && !p.Shared || !named):
		e.emitExcluded(tx, output, before)
		return nil
	case !named:
		tx.AddChange(topic, p, scratch.key, &change.Record{Op: change.Reject, At: at, Reason: plan.NullKeyReason})
		return nil
	case direct && certain && counts && e.staysTheSame(p, before, after):
		return nil
	case direct && certain && counts:
		record := change.Record{Op: change.Insert, At: at}
		if before.Exists() {
			record.Op = change.Update
		}
		scratch.parents, scratch.json, err = p.Encode(scratch.parents[:0], scratch.json[:0], after)
		if errors.Is(err, plan.ErrRowTooLarge) {
			tx.AddChange(topic, p, scratch.key, &change.Record{Op: change.Reject, At: at, Reason: err.Error()})
			return nil
		}
		record.Parents, record.Row = scratch.parents, scratch.json
		if err == nil && !topic.Exceeds(&record) {
			tx.AddChange(topic, p, scratch.key, &record)
			return nil
		}
	}
	return e.Request(ctx, tx, topic, Effect{Op: change.Reread, Input: p.Input, Key: string(scratch.key)})
}

// staysTheSame reports whether an update of a row that meets the rule's condition has only changed columns of that
// condition, which the row met before too.
func (e *Emitter) staysTheSame(p *plan.Plan, before, after plan.Image) bool {
	if p.Filter.SQL == "" || !before.Exists() || plan.Changed(before, after, p.Recorded) {
		return false
	}
	counted, certain := p.Filter.Matches(before, &e.scratch.json)
	return counted && certain
}

// travelsAsImage reports whether a change, whose keys are in the scratch, needs no read from MySQL.
func (e *Emitter) travelsAsImage(tx *sequencer.Tx, topic *sequencer.Topic, before, after plan.Image) bool {
	large := before.Exists() && topic.IsLarge(tx, e.scratch.oldKey) || after.Exists() && topic.IsLarge(tx, e.scratch.key)
	return !topic.Spec.KeysOnly && !large && e.Transaction.XA == nil && !e.Transaction.Reread
}

// emitExcluded is for a changed row, whose key is in the scratch, that does not meet the rule's condition. It deletes
// the document unless it is certain that there is none.
func (e *Emitter) emitExcluded(tx *sequencer.Tx, output tables.Output, before plan.Image) {
	if !before.Exists() {
		return
	}
	scratch := &e.scratch
	if counted, certain := output.Plan.Filter.Matches(before, &scratch.json); counted || !certain {
		tx.AddChange(output.Topic, output.Plan, scratch.key, &change.Record{Op: change.Delete, At: e.Transaction.CommittedAt})
	}
}
