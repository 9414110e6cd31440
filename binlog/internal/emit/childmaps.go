package emit

import (
	"context"
	"strings"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/tables"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// mapEntriesPerEvent bounds the entries of child maps that are read for one rows event. It also bounds the lookups that
// they add to the batch, and the time for which they hold the append lock.
const mapEntriesPerEvent = 50_000

// certain reports whether the rows that are being handled have happened, and in this order.
func (e *Emitter) certain() bool { return e.Transaction.XA == nil && !e.Transaction.Reread }

// BeginXA makes the transaction that the next rows belong to an XA transaction.
func (e *Emitter) BeginXA(tx *sequencer.Tx) {
	e.Transaction.XA = &Prepared{began: e.tables.MapStore(tx).Now()}
}

// CommitXA forgets the child maps whose loading began while an XA transaction was open. They have missed its rows both
// in the binlog and in the table. xa is nil for a transaction that is not known.
func (e *Emitter) CommitXA(tx *sequencer.Tx, xa *Prepared) {
	if xa == nil {
		xa = new(Prepared)
	}
	e.tables.MapStore(tx).ForgetAfter(xa.began)
}

// followTrail requests the lookups that the binlog would have led to, had it held the rows that a parent's cascade has
// reached. If the child maps cannot tell which those are, it requests nothing, and reports false.
func (e *Emitter) followTrail(ctx context.Context, tx *sequencer.Tx, rule *tables.CascadeRule, before, after plan.Image) (followed bool, err error) {
	if rule.Trail == nil || !e.certain() {
		return false, nil
	}
	effects, known := e.trailEffects(rule, before, after)
	for i := 0; known && i < len(effects) && err == nil; i++ {
		err = e.Request(ctx, tx, rule.Child.Topic, effects[i])
	}
	return known, err
}

// A reached is a parent whose children a cascade reaches. to is its new reference, if the cascade has changed its key.
type reached struct{ from, to string }

func (e *Emitter) trailEffects(rule *tables.CascadeRule, before, after plan.Image) (effects []Effect, known bool) {
	from, exact, err := rule.Start.ParentRef(nil, rule.Columns, before, plan.Image{})
	if err != nil || !exact || from == nil {
		return nil, err == nil && exact
	}
	if !rule.Chained { // the caller looks up the parent's own children
		return e.rowEffects(nil, rule, string(from))
	}
	var to []byte
	if after.Exists() {
		if to, exact, _ = rule.Start.ParentRef(nil, rule.Columns, after, before); to == nil || !exact {
			return nil, false
		}
	}
	parents, known := e.descend(rule.Trail, reached{string(from), string(to)})
	for i := 0; known && i < len(parents); i++ {
		parent, input := parents[i], rule.Child.Plan.Input
		if !strings.HasPrefix(parent.from, rule.ForeignKey.Prefix) {
			continue
		}
		effects = append(effects, Effect{Op: change.Cascade, Input: input, Key: parent.from})
		if parent.to != "" && rule.ForeignKey.Definition.OnUpdate == schema.Cascade {
			effects = append(effects, Effect{Op: change.Follow, Input: input, Key: parent.to})
		}
		effects, known = e.rowEffects(effects, rule, parent.from)
	}
	return effects, known
}

// descend returns the parents below the first, at every level of a trail.
func (e *Emitter) descend(trail *tables.Trail, first reached) (below []reached, known bool) {
	all, seen := []reached{first}, map[reached]bool{first: true}
	for i := 0; i < len(all); i++ {
		prefix, _, _ := strings.Cut(all[i].from, ":")
		for _, m := range trail.Below[prefix] {
			children, known := m.Children(all[i].from, &e.mapBudget)
			if !known {
				return nil, false
			}
			for _, child := range children {
				next := reached{from: child}
				if first.to != "" {
					next.to = m.Rekey(child, all[i].to)
				}
				if !seen[next] {
					seen[next], all = true, append(all, next)
				}
			}
		}
	}
	return all[1:], true
}

// rowEffects appends a lookup for each row of a parent that may have had no document before the cascade.
func (e *Emitter) rowEffects(effects []Effect, rule *tables.CascadeRule, parent string) (_ []Effect, known bool) {
	if rule.Trail.Rows == nil {
		return effects, true
	}
	keys, known := rule.Trail.Rows.Children(parent, &e.mapBudget)
	for _, key := range keys {
		effects = append(effects, Effect{Op: change.Reread, Input: rule.Child.Plan.Input, Key: key})
	}
	return effects, known
}

// applyMapRule keeps a child map up to date with the cascade of one changed row.
func (e *Emitter) applyMapRule(rule tables.MapRule, before, after plan.Image) {
	m, key := rule.Map, &rule.Map.Upper.Definition
	if !before.Exists() || after.Exists() && rule.Columns != nil && !plan.Changed(before, after, rule.Columns) {
		return
	}
	moves := after.Exists() && (!rule.Direct || key.OnUpdate == schema.Cascade)
	if !rule.Direct || !e.certain() {
		if moves {
			m.Forget()
		}
		return
	}
	from, exact, err := m.Upper.ParentRef(nil, rule.Columns, before, plan.Image{})
	var to []byte
	if moves && exact && err == nil {
		to, exact, err = m.Upper.ParentRef(nil, rule.Columns, after, before)
	}
	switch {
	case err != nil || !exact:
		if moves {
			m.Forget()
		}
	case from == nil:
	case to != nil:
		m.Move(string(from), string(to), &e.mapBudget)
	case after.Exists() && key.OnUpdate != "" || !after.Exists() && key.OnDelete != "":
		m.Clear(string(from))
	}
}
