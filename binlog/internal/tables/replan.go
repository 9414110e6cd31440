package tables

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sequencer"
	"tailrace/internal/schema"
)

// replan brings every plan and cascade rule in line with the definitions.
func (s *Set) replan(tx *sequencer.Tx) {
	names := slices.AppendSeq(s.Patterns(), maps.Keys(s.byName))
	slices.SortFunc(names, func(a, b schema.Name) int { return strings.Compare(a.String(), b.String()) })
	s.names.Store(&names)

	plans, problems := map[*sequencer.Topic][][]*plan.Plan{}, map[*sequencer.Topic]error{}
	for _, topic := range s.topics {
		plans[topic] = make([][]*plan.Plan, len(topic.Spec.Inputs))
	}
	for _, t := range s.byName {
		old := t.Outputs
		t.Outputs, t.Rules, t.ChildMaps, t.MapRules = nil, nil, nil, nil
		if t.Definition == nil {
			continue
		}
		for _, use := range t.Uses {
			p, err := s.planFor(use, t.Definition, old)
			if err != nil {
				problems[use.Topic] = err
				continue
			}
			t.Outputs = append(t.Outputs, Output{use.Topic, p})
			plans[use.Topic][use.Input] = append(plans[use.Topic][use.Input], p)
		}
	}
	for _, topic := range s.topics {
		for _, ofInput := range plans[topic] {
			slices.SortFunc(ofInput, func(a, b *plan.Plan) int { return strings.Compare(a.Table.Name.Table, b.Table.Name.Table) })
			for _, p := range ofInput {
				s.addRules(Output{topic, p}, plans[topic])
			}
		}
	}
	s.dropUnusedMaps()
	s.findUnreadable(problems)
	for _, topic := range s.topics {
		topic.SetPlans(tx, plans[topic], problems[topic])
	}
}

// planFor keeps the old plan if the definition is still the same.
func (s *Set) planFor(use Use, definition *schema.Table, old []Output) (*plan.Plan, error) {
	for _, output := range old {
		if output.Topic == use.Topic && output.Plan.Input == use.Input && output.Plan.Table == definition {
			return output.Plan, nil
		}
	}
	return plan.New(use.Topic.Spec, use.Input, definition, s.charsets)
}

// findUnreadable lists the hidden parents, and stops the topics that need a table which the user may not read.
// The binlog has the rows of every table, but the server shows a definition only to a user who may read the table.
// Without one, the rows cannot be decoded, and the table's own foreign keys are not known.
func (s *Set) findUnreadable(problems map[*sequencer.Topic]error) {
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
				problems[use.Topic] = errUnreadable(t.Name)
			}
		}
	}
}

func errUnreadable(name schema.Name) error {
	return fmt.Errorf("the table %s has changed, and the user may not read it. To fix it: GRANT SELECT ON %s TO the user", name, name.SQL())
}
