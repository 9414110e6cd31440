package sequencer

import (
	"cmp"
	"slices"
	"strings"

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
	problems       Problems
	pendingSchemas map[string]int // definitions that are being read, by databaseOf
	windows        []*Window
	inRuns         bool // consecutive keys share a queue, so that a writer can read their rows as a range
	routes         map[change.Op]*queue.Route
	carries        func(topic string) int
	large          map[string]uint64 // by id: the version with which the row last travelled as its key
}

// Problems say why tables of a topic cannot be followed as they are defined now.
type Problems struct {
	// With Stop, opening a window fails.
	Stop error
	// Waiting lists the tenants that have such a table, where the others can go on.
	Waiting []change.WaitingTenant
}

// SetPlans replaces the plans that later windows get.
func (t *Topic) SetPlans(_ *Tx, plans [][]*plan.Plan, problems Problems) {
	slices.SortFunc(problems.Waiting, func(a, b change.WaitingTenant) int {
		return cmp.Or(a.Root.Compare(b.Root), strings.Compare(a.Reason, b.Reason))
	})
	t.plans, t.problems = plans, problems
}

// databaseOf gives a table's database if only the tenants in that database use the table, and otherwise "".
func (t *Topic) databaseOf(table schema.Name) string {
	if !t.Spec.Inputs[0].Table.SpansDatabases() || !t.Spec.Tenants {
		return ""
	}
	for i := range t.Spec.Inputs {
		if t.Spec.Inputs[i].Table == table {
			return ""
		}
	}
	return table.Database
}

// DatabaseOfKeys gives the database that all of these keys of an input are in, or "" if that is not known.
func (t *Topic) DatabaseOfKeys(input int, keys []string) (database string) {
	pattern := t.Spec.Inputs[input].Table
	if !pattern.SpansDatabases() || !t.Spec.Tenants {
		return ""
	}
	for i, key := range keys {
		table, _ := change.TableOf(pattern, key)
		if i > 0 && table.Database != database {
			return ""
		}
		database = table.Database
	}
	return database
}

func (t *Topic) countPendingSchemas(step int, database string) {
	if t.pendingSchemas == nil {
		t.pendingSchemas = map[string]int{}
	}
	if t.pendingSchemas[database] += step; t.pendingSchemas[database] == 0 {
		delete(t.pendingSchemas, database)
	}
}

// hasPendingSchema reports whether a definition is being read that the tenants of a database need, or any for "".
func (t *Topic) hasPendingSchema(database string) bool {
	return t.pendingSchemas[""]+t.pendingSchemas[database] > 0 || database == "" && len(t.pendingSchemas) > 0
}

// Withholds reports whether the topic's changes are left to the copy that follows a grace. A document that was built
// now would be made from tables that are missing or half loaded, and might be removed.
func (t *Topic) Withholds() bool { return t.Spec.KeysOnly && t.Sinks.InGrace() }

// WithholdsRowsOf is Withholds for the rows of one table. A topic that carries rows withholds only those of a dropped
// table, since a restore would otherwise write every document again. The rows of a tenant that is set aside are withheld too.
func (t *Topic) WithholdsRowsOf(p *plan.Plan) bool {
	return t.Withholds() || t.Sinks.InGraceFor(p.Table.Name) || t.Spec.Tenants && t.Sinks.SetsAside(p.Roots)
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
