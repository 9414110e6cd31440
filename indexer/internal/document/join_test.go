package document

import (
	"strings"
	"testing"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// joined gives the SQL of an entry "e" under the table p, with P, E and L for the aliases of parent, child and link.
func joined(table, through, join string) (string, error) {
	embed := config.Embed{Name: "e", Shape: config.Shape{Database: "d", Table: table}, Through: through, Join: join}
	layout, err := NewLayout(config.Index{Name: "index", Shape: config.Shape{Database: "d", Table: "p", Embeds: []config.Embed{embed}}})
	if err != nil {
		return "", err
	}
	return layout.nodes[1].joinSQL(table), nil
}

var shortAliases = strings.NewReplacer("tailrace_1_link", "L", "tailrace_1", "E", "tailrace_0", "P", "`", "")

var joins = []struct{ table, through, join, want string }{
	{"c", "", "c.p = p.id", " JOIN c AS E ON P.id=E.p"},
	{"c", "", "((d.p.a = `e`.a) && (c.b=p.b))", " JOIN c AS E ON P.a=E.a AND P.b=E.b"},
	{"p", "", "e.id = p.parent", " JOIN p AS E ON P.parent=E.id"},
	{"c", "", "c.n BETWEEN .5 AND 1e-3 AND c.p = p.id", " JOIN c AS E ON (E.n BETWEEN .5 AND 1e-3) AND P.id=E.p"},
	{"c", "", "c.p = p.id AND (p.t = 'a.b AND c' OR TRIM(p.t) IS NULL)", " JOIN c AS E ON (P.t = 'a.b AND c' OR TRIM(P.t) IS NULL) AND P.id=E.p"},
	{"c", "l", "c.id = l.c AND l.k = 1 AND l.p = p.id", " JOIN d.l AS L ON (L.k = 1) AND P.id=L.p JOIN c AS E ON L.c=E.id"},
}

func TestJoinsAreTakenApart(t *testing.T) {
	for _, c := range joins {
		if got, err := joined(c.table, c.through, c.join); err != nil || shortAliases.Replace(got) != c.want {
			t.Errorf("%s gives%s, want%s: %v", c.join, shortAliases.Replace(got), c.want, err)
		}
	}
}

func TestJoinsThatCannotBeFollowedBackAreRefused(t *testing.T) {
	for _, c := range []struct{ through, join, want string }{
		{"", "c.p = 1", "with one of the next"},
		{"", "p = id", "table's name in front"},
		{"", "c.p = p.id AND", "table's name in front"},
		{"", "cc.p = p.id", `"cc" is not one of them`},
		{"l", "l.p = p.id", "with one of the next"},
		{"l", "c.p = p.id", "both ends"},
	} {
		if _, err := joined("c", c.through, c.join); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v, want %q", c.join, err, c.want)
		}
	}
}

func TestOtherJoinsMakeTheRuleACompiledOne(t *testing.T) {
	for join, compiled := range map[string]bool{
		"c.p = p.id": false, "c.p = p.id OR c.q = p.id": true, "c.p = p.id AND c.a = 1 OR c.b = 2": true, "c.p + 1 = p.id": true, "c.p < p.id": true,
	} {
		embed := config.Embed{Name: "e", Shape: config.Shape{Database: "d", Table: "c"}, Join: join}
		layout, err := NewLayout(config.Index{Name: "i", Shape: config.Shape{Database: "d", Table: "p", Embeds: []config.Embed{embed}}})
		if err != nil || layout.compiled != compiled {
			t.Errorf("%s: compiled is %v, want %v: %v", join, layout.compiled, compiled, err)
		}
	}
}

func TestOneForeignKeyDecidesAJoin(t *testing.T) {
	table := func(name string, parents ...string) *schema.Table {
		made := &schema.Table{Name: schema.Name{Table: name}}
		for i, parent := range parents {
			column := strings.Repeat(parent, i+1)
			made.ForeignKeys = append(made.ForeignKeys, schema.ForeignKey{Name: column, Columns: []string{column}, Parent: schema.Name{Table: parent}, ParentColumns: []string{"id"}})
		}
		return made
	}
	for _, c := range []struct {
		parent, through, child *schema.Table
		many                   bool
		want                   string
	}{
		{table("p", "c"), nil, table("c"), false, "P.c=E.id"},
		{table("p"), nil, table("c", "p"), true, "E.p=P.id"},
		{table("p", "p"), nil, table("p", "p"), false, "P.p=E.id"},
		{table("p", "p"), nil, table("p", "p"), true, "E.p=P.id"},
		{table("p"), table("l", "p", "c"), table("c"), true, "l.p=P.id AND l.cc=E.id"},
		{table("p"), table("l", "p", "p"), table("p"), true, ""},
		{table("p", "c", "c"), nil, table("c"), false, ""},
		{table("p"), nil, table("c"), false, ""},
	} {
		n := &node{alias: "E", parent: &node{alias: "P"}, embed: config.Embed{Many: c.many}}
		if got, err := n.inferJoin(c.parent, c.through, c.child); shortAliases.Replace(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("got %q, want %q: %v", got, c.want, err)
		}
	}
}

// FuzzJoin requires that what is made of an accepted join is again SQL with closed quotes and without comments.
func FuzzJoin(f *testing.F) {
	for _, c := range joins {
		f.Add(c.join, c.through)
	}
	f.Fuzz(func(t *testing.T, join, through string) {
		if through != "" {
			through = "l"
		}
		if sql, err := joined("c", through, join); err == nil && len(sql) <= maxExpressionBytes {
			if _, err := lex(sql); err != nil {
				t.Errorf("%s: %v", sql, err)
			}
		}
	})
}
