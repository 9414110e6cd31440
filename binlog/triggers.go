package binlog

import (
	"context"
	"fmt"
	"slices"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// A reaction is how a feed learns which of its rows a cascade has hit.
type reaction int

const (
	// lookUp asks the mirrors for the children of the very parent that changed.
	lookUp reaction = iota
	// audit serves a chain, where the parents vanished unseen too: each parent that a mirror holds is checked.
	audit
	// reborn looks up a parent that appears during an audit, to which it would seem never to have been gone.
	reborn
	// recopy serves whatever else.
	recopy
)

// A trigger sits on a table whose changes cascade, directly or through others, into a plan's table.
type trigger struct {
	child    *plan
	link     *link
	reaction reaction
	onDelete bool
	onUpdate bool
	columns  []int // of the table that it sits on
}

func (s *Source) planTriggers(p *plan) {
	for i := range p.links {
		l := &p.links[i]
		direct := trigger{child: p, link: l, reaction: lookUp, onDelete: l.key.OnDelete != "", onUpdate: l.key.OnUpdate != ""}
		nulls := l.key.OnDelete == schema.SetNull || l.key.OnUpdate == schema.SetNull
		tap, generated := &p.feed.Taps[p.tap], p.table.GeneratedFrom(l.key.Columns)
		// A row that no index holds may come to count, or a row may get a key or a join value that nothing leads to.
		if nulls && (overlap(slices.Concat(l.key.Columns, generated), tap.Decides) || overlap(generated, tap.Key)) {
			direct.reaction = recopy
		}
		// InnoDB matches an ENUM or a SET by number, so under other labels no token of the parent is found in its children.
		if parent := s.tables.byName[l.key.Parent]; parent != nil && !p.table.SharesLabels(l.key, parent.definition) {
			direct.reaction = recopy
		}
		chained := s.placeTrigger(direct, l.key, map[string]bool{})
		if chained || slices.Contains(l.foldCase, true) {
			s.attach(trigger{child: p, link: l, reaction: reborn, onUpdate: true}, l.key)
		}
	}
}

func (s *Source) attach(t trigger, key schema.ForeignKey) *table {
	parent := s.tables.byName[key.Parent]
	if parent == nil {
		return nil
	}
	if parent.definition != nil {
		if t.columns = positions(parent.definition, key.ParentColumns); slices.Contains(t.columns, -1) {
			t.columns, t.reaction = nil, recopy
		}
	}
	parent.triggers = append(parent.triggers, &t)
	return parent
}

// placeTrigger puts a trigger on a key's parent, and on each ancestor whose cascades would make it fire unseen.
func (s *Source) placeTrigger(t trigger, key schema.ForeignKey, placed map[string]bool) (chained bool) {
	identity := fmt.Sprint(key.Parent, key.ParentColumns, t.reaction, t.onDelete, t.onUpdate)
	if placed[identity] {
		return false
	}
	placed[identity] = true
	parent := s.attach(t, key)
	if parent == nil || parent.definition == nil {
		return false
	}
	for _, upper := range parent.definition.ForeignKeys {
		if t.onDelete && upper.OnDelete == schema.Cascade {
			deleted := trigger{child: t.child, link: t.link, reaction: max(t.reaction, audit), onDelete: true}
			s.placeTrigger(deleted, upper, placed)
			chained = true
		}
		if t.onUpdate && overlap(upper.Columns, key.ParentColumns) && (upper.OnUpdate != "" || upper.OnDelete == schema.SetNull) {
			rewritten := trigger{child: t.child, link: t.link, reaction: recopy, onDelete: upper.OnDelete == schema.SetNull, onUpdate: upper.OnUpdate != ""}
			s.placeTrigger(rewritten, upper, placed)
		}
	}
	return chained
}

func overlap(columns, others []string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return schema.HasName(others, column) })
}

// fire reacts to one changed row of the trigger's table.
func (s *Source) fire(ctx context.Context, t *trigger, before, after image, cascades bool) error {
	f := t.child.feed
	updated := before.exists() && after.exists() && t.onUpdate && (t.columns == nil || changed(before, after, t.columns))
	if t.reaction == reborn {
		if !after.exists() || before.exists() && !updated || !s.auditing(f, t.link.prefix) {
			return nil
		}
		return s.causeForParent(ctx, t, change.Cascade, after, before)
	}
	if deleted := before.exists() && !after.exists() && t.onDelete; !cascades || !deleted && !updated {
		return nil
	}
	switch t.reaction {
	case audit:
		return s.cause(ctx, f, effect{Debt: auditOf(t.link.prefix)})
	case recopy:
		return s.cause(ctx, f, effect{Debt: t.child.copy(cascadeReason)})
	case lookUp, reborn:
	}
	if err := s.causeForParent(ctx, t, change.Cascade, before, image{}); err != nil || !updated || t.link.key.OnUpdate != schema.Cascade {
		return err
	}
	return s.causeForParent(ctx, t, change.Follow, after, before)
}

const cascadeReason = "a foreign key cascaded"

func auditOf(links ...string) *debt { return &debt{Reason: cascadeReason, Stale: true, Links: links} }

func (s *Source) causeForParent(ctx context.Context, t *trigger, op change.Op, row, earlier image) error {
	token, exact, err := t.link.token(nil, t.columns, row, earlier)
	switch {
	case err != nil:
		return s.cause(ctx, t.child.feed, effect{Debt: t.child.copy(cascadeReason)})
	case token == nil:
		return nil
	case !exact && op == change.Cascade && t.reaction == lookUp: // its children may spell it otherwise
		if err := s.cause(ctx, t.child.feed, effect{Debt: auditOf(t.link.prefix)}); err != nil {
			return err
		}
	}
	return s.cause(ctx, t.child.feed, effect{Op: op, Tap: t.child.tap, Key: string(token)})
}
