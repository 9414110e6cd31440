package emit

import (
	"context"
	"fmt"
	"slices"

	"tailrace/binlog/internal/childmap"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/tables"
	"tailrace/internal/change"
)

// maxPreparedBytes bounds the keys kept for one XA transaction. A larger one copies its tables at its commit.
const maxPreparedBytes = 1 << 20

// An Effect is something that a change calls for and that takes a query: a record for a work topic, or a job.
type Effect struct {
	Topic string    `json:"topic"`
	Op    change.Op `json:"op,omitempty"`
	Input int       `json:"tap,omitempty"`
	Key   string    `json:"key,omitempty"`
	Job   *jobs.Job `json:"debt,omitempty"`
}

// Request appends an effect's lookup or schedules its job. For the rows of an XA transaction, it does so at the commit.
func (e *Emitter) Request(ctx context.Context, tx *sequencer.Tx, topic *sequencer.Topic, effect Effect) error {
	if xa := e.Transaction.XA; xa != nil {
		effect.Topic = topic.Name
		xa.add(effect)
		return nil
	}
	if !topic.Sinks.Active() {
		return nil
	}
	if effect.Job != nil {
		topic.NoteAudits(tx, effect.Job.Audits)
		return topic.Sinks.Schedule(ctx, *effect.Job)
	}
	tx.AddLookup(topic, effect.Key, &change.Record{Op: effect.Op, Input: effect.Input, At: e.Transaction.CommittedAt})
	return nil
}

// RecopyDependents copies all that depends on a table whose rows have changed in a way that the stream cannot tell.
// The reason is a format that takes the table's name.
func (e *Emitter) RecopyDependents(ctx context.Context, tx *sequencer.Tx, table *tables.Table, reasonFormat string) error {
	reason := fmt.Sprintf(reasonFormat, table.Name)
	table.ForgetChildMaps(tx)
	for _, use := range table.Uses {
		if err := e.Request(ctx, tx, use.Topic, Effect{Job: jobs.CopyOf(use.Topic.Spec, use.Input, table.Name, reason)}); err != nil {
			return err
		}
	}
	for _, rule := range table.Rules {
		if err := e.Request(ctx, tx, rule.Child.Topic, Effect{Job: rule.Child.CopyJob(reason)}); err != nil {
			return err
		}
	}
	return nil
}

// Prepared holds an XA transaction's effects from its rows, which are logged at PREPARE, until its outcome is known.
type Prepared struct {
	Topics  string   `json:"feeds"` // a fingerprint, since a topic that is added meanwhile has no effects here
	Effects []Effect `json:"effects,omitempty"`
	bytes   int
	began   childmap.Moment
}

func (p *Prepared) add(e Effect) {
	const overhead = 64
	p.bytes += overhead + len(e.Key)
	if p.bytes > maxPreparedBytes {
		e = Effect{Topic: e.Topic, Job: &jobs.Job{Reason: "a large XA transaction", Stale: true, All: true}}
	}
	if e.Job != nil {
		at := slices.IndexFunc(p.Effects, func(other Effect) bool { return other.Job != nil && other.Topic == e.Topic })
		if at == 0 {
			p.Effects[0].Job.Merge(*e.Job)
			return
		} else if at > 0 {
			e.Job.Merge(*p.Effects[at].Job)
			p.Effects = slices.Delete(p.Effects, at, at+1)
		}
		p.Effects = slices.Insert(p.Effects, 0, e) // in front, where the next search ends soon
		return
	}
	p.Effects = append(p.Effects, e)
}
