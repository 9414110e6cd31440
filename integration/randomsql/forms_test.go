package randomsql

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// TestWritesChangeRulesOfEveryForm guards the generator itself. A form that it never made, or whose documents no write
// changed, would pass TestRandomRules without being tested.
func TestWritesChangeRulesOfEveryForm(t *testing.T) {
	changed := map[string]bool{}
	for seed := range uint64(12) {
		x := newTrial(t, rand.New(rand.NewPCG(seed, 0)), 30)
		var before []map[string]map[string]any
		for _, rule := range x.rules {
			before = append(before, x.expected(rule))
		}
		for range 20 {
			harness.Must(t, x.writer.Write())
		}
		for i, rule := range x.rules {
			if reflect.DeepEqual(before[i], x.expected(rule)) {
				continue
			}
			for _, form := range rule.Forms {
				changed[form] = true
			}
		}
	}
	forms := []string{
		"inner join", "LEFT JOIN", "RIGHT JOIN", "join in WHERE", "nested join", "self-join", "anti-join", "join by value",
		"OR in a join", "IN in a join", "COALESCE in a join", "COLLATE", "CAST", "FIND_IN_SET", "no path to the root",
		"derived table", "grouped derived table", "root in a derived table", "CTE", "view", "view over a view",
		"<=> in a join", "join of siblings", "CTE or view used twice", "rows that depend on each other",
		"GROUP BY", "HAVING", "window", "GROUP_CONCAT", "JSON_ARRAYAGG", "JSON_OBJECTAGG",
		"correlated subquery", "EXISTS", "NOT EXISTS", "IN", "NOT IN", "LIMIT in a subquery", "UNION in a subquery", "UNION in a derived table",
		"subquery in where", "subquery in fields", "embed beside sql", "embed in an embed", "embed's through", "embed's aggregate",
		"embed's order", "embed's limit", "embed's distinct", "embed's key", "embed's required", "embed's ancestors",
	}
	if servers.MySQL(t).IsMySQL8() {
		forms = append(forms, "MEMBER OF", "LATERAL")
	} else if servers.MySQL(t).IsMySQL57() {
		lacking := []string{"CTE", "window", "JSON_ARRAYAGG", "JSON_OBJECTAGG"}
		forms = slices.DeleteFunc(forms, func(form string) bool { return slices.Contains(lacking, form) })
	}
	for _, form := range forms {
		if !changed[form] {
			t.Errorf("no write changed the documents of a rule with %s", form)
		}
	}
}
