package tables

import (
	"fmt"
	"maps"
	"slices"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// replan brings every plan and cascade rule in line with the definitions.
func (s *Set) replan(tx *sequencer.Tx) {
	names := slices.AppendSeq(s.Patterns(), maps.Keys(s.byName))
	slices.SortFunc(names, schema.Name.Compare)
	s.names.Store(&names)

	plans, problems := map[*sequencer.Topic][][]*plan.Plan{}, problems{}
	for _, topic := range s.topics {
		plans[topic] = make([][]*plan.Plan, len(topic.Spec.Inputs))
	}
	codecs := alikeCodecs{}
	for _, t := range s.byName {
		old := t.Outputs
		t.Outputs, t.Rules, t.ChildMaps, t.MapRules = nil, nil, nil, nil
		if t.Definition == nil {
			continue
		}
		for _, use := range t.Uses {
			p, err := s.planFor(use, t, old, codecs)
			if err != nil {
				problems.add(use, t.Name, err)
				continue
			}
			t.Outputs = append(t.Outputs, Output{use.Topic, p})
			plans[use.Topic][use.Input] = append(plans[use.Topic][use.Input], p)
		}
	}
	for _, topic := range s.topics {
		for _, ofInput := range plans[topic] {
			slices.SortFunc(ofInput, func(a, b *plan.Plan) int { return a.Table.Name.Compare(b.Table.Name) })
		}
		for _, p := range slices.Concat(plans[topic]...) {
			if len(p.ForeignKeys) > 0 {
				s.addRules(Output{topic, p}, plan.Beside(plans[topic], p))
			}
		}
	}
	s.dropUnusedMaps()
	s.findUnreadable(problems)
	for _, topic := range s.topics {
		topic.SetPlans(tx, plans[topic], problems[topic])
	}
}

// problems say why tables cannot be followed as they are defined now.
type problems map[*sequencer.Topic]sequencer.Problems

// add stops a topic, or only the tenants that use the table.
func (p problems) add(use Use, table schema.Name, err error) {
	found, spec := p[use.Topic], use.Topic.Spec
	if use.isTenants() {
		found.Waiting = append(found.Waiting, change.WaitingTenant{Root: spec.RootsOf(use.Input, table), Reason: err.Error()})
	} else {
		found.Stop = err
	}
	p[use.Topic] = found
}

// planFor keeps the old plan if the definition is still the same.
func (s *Set) planFor(use Use, t *Table, old []Output, codecs alikeCodecs) (*plan.Plan, error) {
	definition := t.Definition
	if t.revoked && use.isTenants() {
		return nil, errUnreadable(use, t.Name)
	}
	for _, output := range old {
		if output.Topic == use.Topic && output.Plan.Input == use.Input && output.Plan.Table == definition {
			return output.Plan, nil
		}
	}
	// The stream reads such a row again, and that query would fail for good, and hold up the other tenants.
	if condition := use.Topic.Spec.Inputs[use.Input].Condition; condition != nil && use.Topic.Spec.Tenants {
		if column := condition.LackedBy(definition); column != "" {
			return nil, &schema.MissingColumnError{Table: definition.Name, Column: column}
		}
	}
	p, err := plan.New(use.Topic.Spec, use.Input, definition, s.charsets)
	if err == nil {
		codecs.share(p)
	}
	return p, err
}

// findUnreadable lists the hidden parents, and stops the topics that need a table which the user may not read.
// The binlog has the rows of every table, but the server shows a definition only to a user who may read the table.
// Without one, the rows cannot be decoded, and the table's own foreign keys are not known.
func (s *Set) findUnreadable(problems problems) {
	s.hiddenParents = nil
	for _, t := range s.byName {
		if t.Definition != nil || !t.denied {
			continue
		}
		if slices.ContainsFunc(t.Rules, func(rule *CascadeRule) bool { return rule.OnDelete }) {
			s.hiddenParents = append(s.hiddenParents, t)
		}
		for _, use := range t.Uses {
			if t.Undecoded {
				problems.add(use, t.Name, errUnreadable(use, t.Name))
			}
		}
	}
}

func errUnreadable(use Use, name schema.Name) error {
	if use.isTenants() {
		return fmt.Errorf("the user may not read the table %s. To fix it: GRANT SELECT ON %s.* TO the user", name, schema.Quote(name.Database))
	}
	return fmt.Errorf("the table %s has changed, and the user may not read it. To fix it: GRANT SELECT ON %s TO the user", name, name.SQL())
}
