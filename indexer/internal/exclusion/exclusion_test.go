package exclusion

import (
	"slices"
	"strings"
	"testing"

	"tailrace/internal/schema"
)

// tablesOf reads "id:int cost:decimal(9)", with a bar between the tables of a pattern.
func tablesOf(look string) (tables []*schema.Table) {
	for name, columns := range strings.Split(look, "|") {
		table := &schema.Table{Name: schema.Name{Table: string(rune('a' + name))}}
		for column := range strings.FieldsSeq(columns) {
			name, typeName, _ := strings.Cut(column, ":")
			kind, _, _ := strings.Cut(typeName, "(")
			table.Columns = append(table.Columns, schema.Column{Name: name, Kind: schema.Kind(kind), Type: typeName})
		}
		if len(table.Columns) > 0 {
			tables = append(tables, table)
		}
	}
	return tables
}

func TestWhichColumnsAreShown(t *testing.T) {
	cost := Rule{Exclude: []string{"cost"}}
	foreseen := Rule{Exclude: []string{"cost", "unit_cost"}, Optional: []string{"cost", "unit_cost"}}
	secrets := Rule{IsSecret: func(column string) bool { return strings.HasSuffix(column, "token") }}
	for name, c := range map[string]struct {
		rule  Rule
		looks []string
		shown string
	}{
		"added beside it":              {cost, []string{"id cost", "id cost color"}, "id color"},
		"renamed":                      {cost, []string{"id cost", "id unit_cost"}, "id"},
		"renamed twice":                {cost, []string{"id cost", "id a", "id b"}, "id"},
		"renamed, then added":          {cost, []string{"id cost", "id a", "id a color"}, "id color"},
		"renamed and back":             {cost, []string{"id cost", "id a", "id cost", "id cost color"}, "id color"},
		"renamed with another":         {cost, []string{"id title:text cost:decimal", "id name:text a:decimal"}, "id name"},
		"with one of its kind":         {cost, []string{"id title:text(90) cost:text(9)", "id name:text(90) a:text(9)"}, "id name"},
		"with one of its type":         {cost, []string{"id title:text cost:text", "id name:text a:text"}, "id"},
		"with one of its type, undone": {cost, []string{"id title:text cost:text", "id name:text a:text", "id title:text cost:text"}, "id title"},
		"moved and widened":            {cost, []string{"id cost:decimal(9)", "a:decimal(12) weight:decimal(9) id"}, "id"},
		"retyped":                      {cost, []string{"id cost:decimal", "id a:text weight:decimal"}, "id"},
		"dropped, then added":          {cost, []string{"id cost", "id", "id", "id a", "id a color"}, "id color"},
		"dropped and restored":         {cost, []string{"id cost", "id", "id cost", "id cost color"}, "id color"},
		"under a name that was":        {cost, []string{"id note cost", "id cost", "id note"}, "id"},
		"table absent in between":      {cost, []string{"id cost", "", "id a"}, "id"},
		"missing from the start":       {cost, []string{"id", "id color"}, "id color"},
		"in one shard":                 {cost, []string{"id cost|id cost", "id cost|id a", "id cost color|id a color"}, "id color"},
		"in a new shard":               {cost, []string{"id cost", "id cost|id a"}, "id"},
		"foreseen":                     {foreseen, []string{"id cost", "id unit_cost color"}, "id color"},
		"optional, renamed":            {foreseen, []string{"id cost", "id a"}, "id"},
		"optional, dropped":            {foreseen, []string{"id cost", "id", "id color"}, "id color"},
		"secret renamed":               {secrets, []string{"id token", "id t"}, "id"},
		"secret renamed, one added":    {secrets, []string{"id token", "id t api_token"}, "id"},
		"secret dropped":               {secrets, []string{"id token", "id", "id color"}, "id color"},
	} {
		t.Run(name, func(t *testing.T) {
			var history History
			var shown []string
			for _, look := range c.looks {
				history = history.Observe(c.rule, tablesOf(look))
			}
			for _, table := range tablesOf(c.looks[len(c.looks)-1]) {
				for _, column := range table.ColumnNames() {
					if history.Allows(column) && !(comparison{Rule: c.rule}).hides(column) && !slices.Contains(shown, column) {
						shown = append(shown, column)
					}
				}
			}
			if got := strings.Join(shown, " "); got != c.shown {
				t.Errorf("shown: %q, want %q", got, c.shown)
			}
			if history.Allows("unseen") {
				t.Error("a column that no look has found is allowed")
			}
		})
	}
}
