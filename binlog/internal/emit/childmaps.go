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
func (e *Emitter) followTrail(ctx context.Context, tx *sequencer.Tx, rule *tables.CascadeRule, parent plan.Image) (followed bool, err error) {
	if rule.Trail == nil || !e.certain() {
		return false, nil
	}
	effects, known := e.trailEffects(rule, parent)
	for i := 0; known && i < len(effects) && err == nil; i++ {
		err = e.Request(ctx, tx, rule.Child.Topic, effects[i])
	}
	return known, err
}

func (e *Emitter) trailEffects(rule *tables.CascadeRule, parent plan.Image) (effects []Effect, known bool) {
	start, exact, err := rule.Start.ParentRef(nil, rule.Columns, parent, plan.Image{})
	if err != nil || !exact || start == nil {
		return nil, err == nil && exact
	}
	input, refs, seen := rule.Child.Plan.Input, []string{string(start)}, map[string]bool{string(start): true}
	for i := 0; i < len(refs); i++ {
		prefix, _, _ := strings.Cut(refs[i], ":")
		if prefix == rule.ForeignKey.Prefix && i > 0 { // the first has a rule of its own
			effects = append(effects, Effect{Op: change.Cascade, Input: input, Key: refs[i]})
		}
		if prefix == rule.ForeignKey.Prefix && rule.Trail.Rows != nil {
			keys, known := rule.Trail.Rows.Children(refs[i], &e.mapBudget)
			if !known {
				return nil, false
			}
			for _, key := range keys {
				effects = append(effects, Effect{Op: change.Reread, Input: input, Key: key})
			}
		}
		if !rule.Chained {
			break
		}
		for _, m := range rule.Trail.Below[prefix] {
			children, known := m.Children(refs[i], &e.mapBudget)
			if !known {
				return nil, false
			}
			for _, child := range children {
				if !seen[child] {
					seen[child], refs = true, append(refs, child)
				}
			}
		}
	}
	return effects, true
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
