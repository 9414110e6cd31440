package sequencer

import (
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/sinks"
	"tailrace/internal/change"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// WorkTopic holds the reads that a topic's changes call for, until the source has made them.
func WorkTopic(topic string) string { return topic + ".work" }

// WorkGroup is the source's own group on a work topic.
func WorkGroup(topic string) string { return "tailrace.source." + topic }

// A Topic is what the source keeps in memory for one topic. The exported fields never change, and the append lock
// guards the others.
type Topic struct {
	Name  string
	Spec  *change.TopicSpec
	Sinks *sinks.Group

	plans          [][]*plan.Plan // for each entry of Spec.Inputs, in the order of table names
	problem        error          // why a table cannot be followed as it is defined now
	pendingSchemas int            // definitions that are being read
	windows        []*Window
	inRuns         bool // consecutive keys share a queue, so that a writer can read their rows as a range
	routes         map[change.Op]*queue.Route
	carries        func(topic string) int
	large          map[string]uint64 // by id: the version with which the row last travelled as its key
}

// SetPlans replaces the plans that later windows get. With a problem, opening a window fails.
func (t *Topic) SetPlans(_ *Tx, plans [][]*plan.Plan, problem error) {
	t.plans, t.problem = plans, problem
}

// Withholds reports whether the topic's changes are left to the copy that follows a grace. A document that was built
// now would be made from tables that are missing or half loaded, and might be removed.
func (t *Topic) Withholds() bool { return t.Spec.KeysOnly && t.Sinks.InGrace() }

// WithholdsRowsOf is Withholds for the rows of one table. A topic that carries rows withholds only those of a dropped
// table, since a restore would otherwise write every document again.
func (t *Topic) WithholdsRowsOf(table schema.Name) bool {
	return t.Withholds() || t.Sinks.InGraceFor(table)
}

// route returns the route of a record that belongs to no one table.
func (t *Topic) route(op change.Op) *queue.Route {
	if t.routes[op] == nil {
		name := t.Name
		if op == change.Reread || op == change.Cascade || op == change.Follow {
			name = WorkTopic(name)
		}
		t.routes[op] = plan.NewRoute(name, t.Spec.Inputs[0].Table.String(), op)
	}
	return t.routes[op]
}
