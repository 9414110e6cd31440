package indexer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ownership"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// pipelineKey holds the random name by which the indexes know this stored state.
const pipelineKey = "pipeline"

// loadPipelineName gives "" if there is none yet.
func loadPipelineName(ctx context.Context, log queue.Queue) (string, error) {
	names, err := stored.Load[string](ctx, log, pipelineKey)
	return names[""], err
}

func ensurePipelineName(ctx context.Context, log queue.Queue) (string, error) {
	name, err := loadPipelineName(ctx, log)
	if err != nil || name != "" {
		return name, err
	}
	name = rand.Text()
	return name, stored.Put(ctx, log, pipelineKey, name)
}

func sourceOf(db schema.Database, rule config.Index) ownership.Source {
	server := db.Server()
	return ownership.Source{Server: server.ID, Address: server.Address, Database: rule.Database}
}

func ownedElsewhere(name string, owner ownership.Source) string {
	return fmt.Sprintf("the index %q is fed by another Tailrace, from %s, so nothing is written to it. %s", name, owner, takeOverFix(name))
}

func takeOverFix(name string) string {
	return "To fix it: give this pipeline's indexes other names, for example with --prefix; or, to replace that source's documents, run: " +
		"tailrace resync " + name + " --take-over"
}

// claimant describes this pipeline as it stands towards a target.
func (x *index) claimant(t *target) ownership.Claimant {
	return ownership.Claimant{
		Now:  ownership.Stamp{Source: sourceOf(x.options.Database, t.Rule), Pipeline: x.pipeline, Rule: documentRule(t.Rule), Started: x.started.UnixMilli()},
		Last: t.Stamp, Held: x.held.Load(), Lost: t.OwnedElsewhere != "",
	}
}

// stampOf gives nil for an index that has none, or whose _meta cannot be read.
func stampOf(found *engine.Index) *ownership.Stamp {
	if m, err := metaOf("", found); err == nil && m != nil {
		return m.Owner
	}
	return nil
}

// isOwner reports whether there is nothing for checkOwner to do.
func (x *index) isOwner(t *target, found *engine.Index) bool {
	stamp := stampOf(found)
	return x.held.Load() && ownership.Judge(stamp, x.claimant(t)) == ownership.Keep && *stamp == t.Stamp
}

// checkOwner compares the index's stamp with our own, and then stamps the index, has it copied again, or blocks it.
func (x *index) checkOwner(ctx context.Context, e *entry, t *target, found *engine.Index) error {
	stamp, claimant := stampOf(found), x.claimant(t)
	if stamp == nil && t.Inherited && t.Stamp.Term == 0 {
		if t.OwnedElsewhere != "" {
			return nil
		}
		bound, _, err := bindRule(ctx, x.options.Database, t.Rule)
		if err != nil {
			return err
		}
		anothers, err := x.options.Engine.seemsAnothers(ctx, t.Name, bound)
		if err != nil {
			return err
		}
		if anothers {
			return x.yield(ctx, e, t, seemsOwnedElsewhere(x.name))
		}
	}
	switch ownership.Judge(stamp, claimant) {
	case ownership.Refuse:
		return x.yield(ctx, e, t, ownedElsewhere(x.name, stamp.Source))
	case ownership.Reclaim:
		reason := "another data directory has written the index, or the search engine has come back with older files"
		if t.Identity == "" {
			reason = t.First.Reason
		} else {
			x.logger.Warn("copying again", zap.String("reason", reason), zap.String("name", t.Name))
		}
		// The copy is stored first. After a crash between the two steps, our stamp would hide that it is needed.
		if err := x.recopy(ctx, t, change.Request{Reason: reason, Overwritten: true}); err != nil {
			return err
		}
		fallthrough
	case ownership.Sign:
		if err := x.sign(ctx, t, claimant.Next(stamp), stamp); err != nil {
			return err
		}
	case ownership.Keep:
		t.Stamp = *stamp
	}
	x.held.Store(true)
	if t.OwnedElsewhere != "" && t.Stamp.HandOverLeft(time.Now()) == 0 {
		t.OwnedElsewhere = ""
		m, _ := metaOf(t.Name, found) // its error has stopped the caller
		x.bringRuleIn(e, m != nil && m.isOutdated(x.layout.Rule))
	}
	return nil
}

// yield stops all writing to an index that is another source's.
func (x *index) yield(ctx context.Context, e *entry, t *target, message string) error {
	first := t.OwnedElsewhere == ""
	t.OwnedElsewhere = message
	if t == &e.Live {
		e.abandonNext()
	}
	if !first {
		return nil
	}
	x.logger.Error(message)
	return x.recopy(ctx, t, change.Request{Reason: "another source has fed the index", Overwritten: true})
}

var errStampChanged = errors.New("another Tailrace stamped the index at the same moment")

// sign replaces the stamp that was found.
func (x *index) sign(ctx context.Context, t *target, stamp ownership.Stamp, found *ownership.Stamp) error {
	// The copy that was just asked for cancels the one that may have led here, so only a shutdown ends this.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(x.life, cancel)()
	if err := x.options.Log.Commit(ctx); err != nil { // else a crash could forget the name that is in the stamp
		return err
	}
	result, err := x.options.Engine.editMeta(ctx, t.Name, func(m *meta, _ *engine.Index) bool {
		unchanged := m.Owner == nil || found != nil && *m.Owner == *found
		if unchanged {
			m.Owner = &stamp
		}
		return unchanged
	})
	if err != nil {
		return err
	}
	if *result.Owner != stamp {
		return errStampChanged
	}
	t.Stamp = stamp
	return nil
}

// TakeOver is Resync for an index that another source may feed. That source's pipeline stops writing it.
func (k *Keeper) TakeOver(ctx context.Context, name, id string, allowDeletes bool) error {
	_, err := k.take(ctx, name, id, func(x *index, e *entry, _ *order) error {
		t := &e.Live
		if err := x.recopy(ctx, t, change.Request{Reason: "a take-over was asked for", AllowDeletes: allowDeletes}); err != nil || t.OwnedElsewhere == "" {
			return err
		}
		found, err := k.options.Engine.require(ctx, t.Name)
		if err != nil {
			return err
		}
		previous := stampOf(found)
		stamp := x.claimant(t).Next(previous)
		stamp.ForcedAt = time.Now().UnixMilli()
		x.logger.Warn("taking the index over from another source", zap.String("name", t.Name))
		t.OwnedElsewhere = handingOver(x.name)
		return x.sign(ctx, t, stamp, previous)
	})
	return err
}

func handingOver(name string) string {
	return fmt.Sprintf("the index %q is being taken over, and its previous source gets %s to stop", name, ownership.HandOverTime)
}

// requireOwner refuses an operator's request for an index that is another source's.
func (e *entry) requireOwner() error {
	if e.Live.OwnedElsewhere != "" {
		return fmt.Errorf("%w: %s", ErrRefused, e.Live.OwnedElsewhere)
	}
	return nil
}

// sightings remember each index's stamp as this process last saw it, so that a writer seldom has to ask.
type sightings struct {
	mu     sync.Mutex
	byName map[string]sighting
}

type sighting struct {
	pipeline string // empty for an index without a stamp
	at       time.Time
}

// note takes the answer to a request that was sent at a time.
func (s *sightings) note(name string, found *engine.Index, at time.Time) sighting {
	seen := sighting{at: at}
	if stamp := stampOf(found); stamp != nil {
		seen.pipeline = stamp.Pipeline
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName == nil {
		s.byName = map[string]sighting{}
	}
	s.byName[name] = seen
	return seen
}

func (s *sightings) last(name string) sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[name]
}

func (s sighting) admits(pipeline string) bool { return s.pipeline == "" || s.pipeline == pipeline }

// requireStamp keeps a writer out of an index that another pipeline has stamped. Without it, a process that was stopped
// or frozen during a take-over would write its backlog there before it noticed.
func (e *Engine) requireStamp(ctx context.Context, name, pipeline string) error {
	if seen := e.sightings.last(name); time.Since(seen.at) < ownership.TrustTime && seen.admits(pipeline) {
		return nil
	}
	asked := time.Now()
	found, err := e.require(ctx, name)
	if err != nil || e.sightings.note(name, found, asked).admits(pipeline) {
		return err
	}
	return fmt.Errorf("another Tailrace has written the index %s, so writes wait until it is clear whose it is", name)
}
