package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/tables"
	"tailrace/internal/explanation"
	"tailrace/internal/schema"
)

var reactions = map[tables.Reaction]struct {
	method explanation.Method
	text   string
}{
	tables.LookUp:  {explanation.Search, "Tailrace searches the index for the documents that refer to that row, and reads those again."},
	tables.Audit:   {explanation.Audit, "Tailrace checks each parent that the index refers to against MySQL. One such audit covers all cascades so far."},
	tables.Compare: {explanation.Comparison, "That may create or change any document, so the whole index is compared with MySQL."},
	tables.Recopy:  {explanation.Rebuild, "Nothing shows which rows that changed, so the index is copied again."},
}

const byChildMap = "Tailrace finds the rows that it reached in a child map, which it loads at each start, and reads their documents again."

// cascades says what each cascade into an input's table costs. The binlog has no rows for those.
func (e *explainer) cascades(input int) (all []explanation.Cascade) {
	for _, p := range e.plans[input] {
		all = append(all, e.joinedCascades(p)...)
		rules := tables.CascadeRules(p, e.plans, e.definitions)
		for _, from := range slices.SortedFunc(maps.Keys(rules), func(a, b schema.Name) int { return strings.Compare(a.String(), b.String()) }) {
			for _, rule := range rules[from] {
				reaction, reacts := reactions[rule.Reaction]
				if rule.Reaction != tables.LookUp && rule.Trail.Complete() {
					reaction.method, reaction.text = explanation.Search, byChildMap
				}
				cascade := explanation.Cascade{
					From: from.String(), Method: reaction.method,
					Text: fmt.Sprintf("%s in %s cascades into it. %s", causeOf(rule), from, reaction.text),
				}
				if reacts && !slices.Contains(all, cascade) {
					all = append(all, cascade)
				}
			}
		}
	}
	return all
}

// joinedCascades describes the cascades that a compiled rule needs no reaction to.
func (e *explainer) joinedCascades(p *plan.Plan) (all []explanation.Cascade) {
	for i := range p.ForeignKeys {
		if parent := p.ForeignKeys[i].Definition.Parent; tables.IsPartOfJoin(p, &p.ForeignKeys[i], e.plans) {
			all = append(all, explanation.Cascade{
				From: parent.String(), Method: explanation.Binlog,
				Text: fmt.Sprintf("A cascade from %s costs nothing more, because the change of that table has the same documents built again.", parent),
			})
		}
	}
	return all
}

func causeOf(rule *tables.CascadeRule) string {
	switch {
	case rule.OnDelete && rule.OnUpdate:
		return "A delete or a changed key"
	case rule.OnDelete:
		return "A delete"
	}
	return "A changed key"
}
