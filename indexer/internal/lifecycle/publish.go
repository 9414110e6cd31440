package lifecycle

import (
	"context"
	"encoding/json"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/sink"
)

// Publish ends a first load, and moves the alias if this index was built to replace the live one.
func (c copySteps) Publish(ctx context.Context, s *sink.Sink, allow func(dropped, had int) bool) (held int, err error) {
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
		moved := len(behind) == 1 && behind[s.Name] != nil // before a crash
		delete(behind, s.Name)
		if !moved {
			held, err = c.wouldDrop(ctx, s, len(behind) > 0, allow)
			if held > 0 || err != nil {
				return err
			}
			if err := c.moveAlias(ctx, s, e, behind); err != nil {
				return err
			}
		}
		e.Dropped = append(e.Dropped, e.Live)
		if e.Live.Name != c.index.name {
			e.Retired = append(e.Retired, e.Live)
		}
		e.Live, e.Next = *e.Next, nil
		c.index.onCopied()
		c.index.logger.Info("moved the alias to the new index", zap.String("new", s.Name))
		return nil
	})
	return held, err
}

// wouldDrop counts the documents that searches would lose by the move, if allow refuses that many.
func (c copySteps) wouldDrop(ctx context.Context, s *sink.Sink, exists bool, allow func(dropped, had int) bool) (held int, err error) {
	if !exists {
		return 0, nil
	}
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

// moveAlias points the name at this index in one step. The old index's other aliases follow, since searches use them too.
func (c copySteps) moveAlias(ctx context.Context, s *sink.Sink, e *catalog.Entry, behind map[string]*engine.Index) error {
	var actions []engine.Object
	for name, old := range behind {
		if name == c.index.name { // an alias can only take the name of an index that goes, so a clone stays as the way back
			clone := e.Live
			clone.Name = s.Name + "-previous"
			clone.WriteTo = clone.Name
			if err := c.deps.client.Clone(ctx, name, clone.Name); err != nil {
				return err
			}
			e.Retired = append(e.Retired, clone)
			actions = append(actions, engine.Object{"remove_index": engine.Object{"index": name}}, aliasAction("add", s.Name, c.index.name))
		}
		for alias, definition := range old.Aliases {
			if alias == catalog.WriteAlias(name) {
				continue
			}
			added := engine.Object{}
			_ = json.Unmarshal(definition, &added) // its filter and routing, if it has any
			added["index"], added["alias"] = s.Name, alias
			actions = append(actions, engine.Object{"add": added})
			if name != c.index.name {
				actions = append(actions, aliasAction("remove", name, alias))
			}
		}
	}
	if len(behind) == 0 {
		actions = append(actions, aliasAction("add", s.Name, c.index.name))
	}
	// Changes that came meanwhile must be in the new index too, or a search would go back in time.
	if err := s.Settle(ctx); err != nil {
		return err
	}
	return c.deps.client.ChangeAliases(ctx, actions...)
}
