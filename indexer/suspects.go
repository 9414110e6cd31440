package indexer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/change"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// suspectsBytes keeps a list within what Kafka stores in one step, however its keys are escaped.
const suspectsBytes = 32 << 10

// suspects are keys whose documents a writer cannot vouch for. The source reads them again.
type suspects struct {
	Topic string   `json:"topic"`
	Keys  []string `json:"keys"`
	// Conflict is the highest version for which the index Target refused one of them.
	Target   string `json:"target,omitempty"`
	Conflict uint64 `json:"conflict,omitempty"`
}

// disown has the job's keys read again. The engine cannot fence a writer that was frozen past its lease, so what
// this one sent may have landed after another's delete.
func (j *job) disown(ctx context.Context) error {
	keys := make([]string, len(j.writes))
	for i := range j.writes {
		keys[i] = j.writes[i].key()
	}
	j.logger.Warn("lost its queues during a write; the keys will be read again", zap.Int("keys", len(keys)))
	if err := j.storeSuspects(ctx, suspects{Keys: keys}); err != nil {
		return err
	}
	return queue.ErrLeaseLost
}

// reportConflicts has the keys read again whose writes the engine refused for a higher version. Mostly that version is
// our own, and the write a repeat after a crash. But only the source can tell, and if it is another's the write is lost.
func (j *job) reportConflicts(ctx context.Context) error {
	found := suspects{Target: j.target.Name}
	for i := range j.writes {
		if w := &j.writes[i]; w.outdated {
			found.Keys, found.Conflict = append(found.Keys, w.key()), max(found.Conflict, w.conflict)
		}
	}
	if len(found.Keys) == 0 {
		return nil
	}
	return j.storeSuspects(ctx, found)
}

func (j *job) storeSuspects(ctx context.Context, all suspects) error {
	longest := len(slices.MaxFunc(all.Keys, func(a, b string) int { return len(a) - len(b) }))
	for keys := range slices.Chunk(all.Keys, 1+suspectsBytes/(1+longest)) {
		some := suspects{Topic: j.target.Topic, Keys: keys, Target: all.Target, Conflict: all.Conflict}
		name := fmt.Sprint(suspectPrefix, j.target.Name, "/", time.Now().UnixNano())
		if err := j.persist(ctx, func() error { return stored.Put(ctx, j.log, name, some) }); err != nil {
			return err
		}
	}
	return nil
}

// passConflict has an index copied again, under higher versions, if it holds one that this source has not given out.
func (k *Keeper) passConflict(ctx context.Context, reported suspects) error {
	isFed := func(x *index) bool { return x.entry.Load().find(reported.Target) != nil }
	if reported.Conflict == 0 || !slices.ContainsFunc(k.indexes, isFed) {
		return nil
	}
	return k.source.Resync(ctx, reported.Target, change.Request{
		Reason: "another process has written the index with higher versions", Stale: true, Overwritten: true, Conflict: reported.Conflict,
	})
}

func (k *Keeper) rereadSuspects(ctx context.Context) error {
	listed, _, err := k.suspects.load(ctx)
	for name, each := range listed {
		if err := k.passConflict(ctx, each); err != nil {
			return err
		}
		if slices.ContainsFunc(k.indexes, func(x *index) bool {
			return slices.ContainsFunc(x.entry.Load().fed(), func(t target) bool { return t.Topic == each.Topic })
		}) {
			if err := k.source.Reread(ctx, each.Topic, each.Keys); err != nil {
				return err
			}
		}
		if err := stored.Delete(ctx, k.options.Log, suspectPrefix+name); err != nil {
			return err
		}
	}
	return err
}
