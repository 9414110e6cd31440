package lifecycle

import (
	"cmp"
	"context"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/sink"
	"tailrace/internal/change"
)

// Publish ends a first load, and moves the alias if this index was built to replace the live one.
func (c copySteps) Publish(ctx context.Context, s *sink.Sink, allow func(dropped, had int) bool) (held int, err error) {
	c.job = callingJob{sink: s.Name}
	if err := s.EndLoad(ctx); err != nil {
		return 0, err
	}
	if err := c.index.sendHeldSettings(ctx, s.Name); err != nil {
		return 0, err
	}
	if next := c.index.Entry().Next; next == nil || next.Name != s.Name {
		c.index.onCopied()
		return 0, nil
	}
	if err := c.checkWritable(ctx, s); err != nil { // the name may have passed to another source during the copy
		return 0, err
	}
	err = c.index.edit(ctx, func(e *catalog.Entry) error {
		if e.Next == nil || e.Next.Name != s.Name {
			return nil
		}
		behind, err := c.deps.client.Get(ctx, c.index.name)
		if err == nil && !e.Next.Pinned { // a rollback returns to an index that today's templates have not shaped
			err = takeTemplatesAliases(ctx, c.deps.client, s.Name, behind)
		}
		if err != nil {
			return err
		}
		move := planAliasMove(e, c.index.name, behind)
		if move.replacesDocuments && e.Next.Pinned {
			gaveUp, err := c.giveUpFailedRollback(ctx, e, s)
			if gaveUp || err != nil {
				return err
			}
		}
		if move.replacesDocuments {
			held, err = c.wouldDrop(ctx, e.Next, s, allow)
			if held > 0 || err != nil {
				return err
			}
		}
		if err := c.moveAlias(ctx, e.Next, s, move, behind); err != nil {
			return err
		}
		promoteNext(e, c.index.name, move)
		c.index.onCopied()
		c.index.logger.Info("moved the alias to the new index", zap.String("new", s.Name))
		return nil
	})
	return held, err
}

// wouldDrop counts the documents that searches would lose by the move, if that needs the operator's consent: because
// allow refuses that many, or because the new index has rejected every document.
func (c copySteps) wouldDrop(ctx context.Context, next *catalog.PhysicalIndex, s *sink.Sink, allow func(dropped, had int) bool) (held int, err error) {
	had, err := c.deps.client.Count(ctx, c.index.name)
	if err != nil {
		return 0, err
	}
	has, err := c.deps.client.Count(ctx, s.Name)
	if err != nil {
		return 0, err
	}
	parked, err := s.Parked.Count(ctx)
	if err != nil {
		return 0, err
	}
	rejectsAll := has == 0 && parked > 0 && had > 0
	if allow(had-has, had) && (!rejectsAll || c.hasConsent(next, allow)) {
		return 0, nil
	}
	held = had - has
	message := cmp.Or(ExplainRejections(c.index.name, next, held, parked),
		"holding a mass removal that no binlog event ordered: check the source's address, then run `tailrace reindex INDEX --allow-deletes`")
	c.index.logger.Warn(message, zap.String("new", s.Name), zap.Int("documents", held))
	return held, nil
}

// hasConsent reports whether an operator has agreed to the loss of any number of documents.
func (c copySteps) hasConsent(next *catalog.PhysicalIndex, allow func(dropped, had int) bool) bool {
	const anyNumber = 1 << 29
	// A replacement that DDL has caused starts with leave to remove what the binlog accounts for. That is not consent.
	_, held := c.deps.source.Jobs(next.Name)
	inherited := next.First.Stale && next.First.AllowDeletes && held == 0
	return !inherited && allow(anyNumber, anyNumber)
}

// giveUpFailedRollback leaves the alias where it is if the previous index has rejected most documents. wouldDrop cannot
// see that, because a rollback may remove any number of documents, and because a parked one keeps its outdated version.
func (c copySteps) giveUpFailedRollback(ctx context.Context, e *catalog.Entry, s *sink.Sink) (gaveUp bool, err error) {
	parked, err := s.Parked.Count(ctx)
	if err != nil {
		return false, err
	}
	parkedInLive, err := c.index.Live().Parked.Count(ctx)
	if err != nil {
		return false, err
	}
	had, err := c.deps.client.Count(ctx, c.index.name)
	if err != nil {
		return false, err
	}
	lost := parked - parkedInLive
	if parked > catalog.MaxParked { // the list is full, so any number may have been rejected
		lost = had
	}
	if rejectsAll := had > 0 && lost >= had; !rejectsAll && !change.IsMassRemoval(lost, had) {
		return false, nil
	}
	reason, err := explainFailedRollback(ctx, s, parked)
	if err != nil {
		return false, err
	}
	c.index.logger.Error("gave up the rollback, because the previous index rejects most documents; correct its mapping, or reindex with the earlier rule",
		zap.String("name", s.Name), zap.Int("parked", parked))
	e.AbandonNext(reason)
	return true, nil
}

func (c copySteps) moveAlias(ctx context.Context, next *catalog.PhysicalIndex, s *sink.Sink, move aliasMove, behind map[string]*engine.Index) error {
	if len(move.actions) == 0 {
		return nil
	}
	if err := c.deps.passOnAddedAliases(ctx, next, behind); err != nil {
		return err
	}
	if move.clone != nil {
		if err := c.deps.client.Clone(ctx, c.index.name, move.clone.Name); err != nil {
			return err
		}
	}
	// Changes that came meanwhile must be in the new index too, or a search would go back in time.
	if err := s.MakeSearchable(ctx); err != nil {
		return err
	}
	return explainAliasMove(c.deps.client.ChangeAliases(ctx, move.actions...), c.index.name)
}
