package copier

import (
	"context"
	"reflect"
	"time"

	"golang.org/x/time/rate"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/internal/schema"
)

// The cursors are stored after the first of these times, and the second for each key range.
const (
	saveCursorsEvery  = 200 * time.Millisecond
	savePausePerRange = time.Millisecond
)

// An attempt is what the key ranges of a run share, from one call of Prepare until the run ends or fails.
type attempt struct {
	sink    *sinks.Sink
	run     *jobs.Run
	topic   *sequencer.Topic
	healing *healing
	// prepared has the run's definitions by name.
	prepared map[schema.Name]*schema.Table
	saves    *rate.Limiter
}

func newAttempt(sink *sinks.Sink, run *jobs.Run, topic *sequencer.Topic, heal *healing) *attempt {
	a := &attempt{sink: sink, run: run, topic: topic, healing: heal, prepared: map[schema.Name]*schema.Table{}}
	for _, table := range run.Prepared {
		a.prepared[table.Name] = table
	}
	a.saves = rate.NewLimiter(rate.Every(saveCursorsEvery+time.Duration(len(run.Ranges))*savePausePerRange), 1)
	a.saves.Allow() // they have only just been stored
	return a
}

// isPrepared reports whether the index has been prepared for the definitions that a page of a root table depends on.
// Those of other tenants do not count, so a migration that goes through them does not interrupt a copy.
func (a *attempt) isPrepared(plans [][]*plan.Plan, root schema.Name) bool {
	if !a.topic.Spec.Tenants {
		return reflect.DeepEqual(plan.Definitions(plans), a.run.Prepared)
	}
	tenant := a.topic.Spec.Tenant(root)
	for input, general := range tenant.Patterns {
		var now *schema.Table
		if p := plan.Find(plans[input], tenant.Own(general)); p != nil {
			now = p.Table
		}
		if !reflect.DeepEqual(now, a.prepared[tenant.Own(general)]) {
			return false
		}
	}
	return true
}

// saveCursors stores them if it is time to. They follow their rows into the log, so a crash can only make a page be read twice.
func (a *attempt) saveCursors(ctx context.Context) error {
	if !a.saves.Allow() {
		return nil
	}
	return a.sink.Save(ctx)
}
