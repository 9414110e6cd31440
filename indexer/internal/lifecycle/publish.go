package lifecycle

import (
	"context"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/sink"
)

// Publish ends a first load, and moves the alias if this index was built to replace the live one.
func (c copySteps) Publish(ctx context.Context, s *sink.Sink, allow func(dropped, had int) bool) (held int, err error) {
	c.job = callingJob{sink: s.Name}
	if err := s.EndLoad(ctx); err != nil {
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
		if err != nil {
			return err
		}
		move := planAliasMove(e, c.index.name, behind)
		if move.replacesDocuments {
			held, err = c.wouldDrop(ctx, s, allow)
			if held > 0 || err != nil {
				return err
			}
		}
		if err := c.moveAlias(ctx, s, move); err != nil {
			return err
		}
		promoteNext(e, c.index.name, move)
		c.index.onCopied()
		c.index.logger.Info("moved the alias to the new index", zap.String("new", s.Name))
		return nil
	})
	return held, err
}

// wouldDrop counts the documents that searches would lose by the move, if allow refuses that many.
func (c copySteps) wouldDrop(ctx context.Context, s *sink.Sink, allow func(dropped, had int) bool) (held int, err error) {
	had, err := c.deps.client.Count(ctx, c.index.name)
	if err != nil {
		return 0, err
	}
	has, err := c.deps.client.Count(ctx, s.Name)
	if err != nil || allow(had-has, had) {
		return 0, err
	}
	return had - has, nil
}

func (c copySteps) moveAlias(ctx context.Context, s *sink.Sink, move aliasMove) error {
	if len(move.actions) == 0 {
		return nil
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
	return c.deps.client.ChangeAliases(ctx, move.actions...)
}
