package reverse

import (
	"strings"
	"testing"

	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// That a condition finds enough rows is tested against the server. These are about its cost: an index serves only
// where the searched column stands bare.
func TestConditionKeepsTheIndexWhereItCan(t *testing.T) {
	text := func(collation string) *schema.Column {
		charset, _, _ := strings.Cut(collation, "_")
		return &schema.Column{Kind: schema.Text, Charset: charset, Collation: collation}
	}
	integer, long := &schema.Column{Kind: schema.Integer, Size: 4}, &schema.Column{Kind: schema.Integer, Size: 8, Unsigned: true}
	general := text("utf8mb4_general_ci")
	states := &schema.Column{Kind: schema.Enum, Labels: []string{"a", "b"}, Charset: general.Charset, Collation: general.Collation}
	for name, c := range map[string]struct {
		searched, changed *schema.Column
		keys              []string
		start             string
	}{
		"integers":            {integer, long, []string{"1", "2"}, "k IN (1,2)"},
		"text":                {general, general, []string{"a"}, "k IN (_utf8mb4 X'61')"},
		"numerals":            {integer, general, []string{"7", "08"}, "k IN (7,08)"},
		"labels":              {general, states, []string{"b"}, "k IN (CONVERT("},
		"narrower changed":    {general, text("utf8mb3_bin"), []string{"a"}, "k IN (CONVERT("},
		"half converted":      {text("utf8mb3_general_ci"), general, []string{"ä"}, "k IN (CONVERT("},
		"beyond utf8mb3":      {text("utf8mb3_general_ci"), general, []string{"😀"}, "CONVERT(k USING `utf8mb4`)"},
		"a date and a moment": {&schema.Column{Kind: schema.DateTime}, &schema.Column{Kind: schema.Date}, []string{"2024-01-02"}, "k BETWEEN '2024-01-01 "},
	} {
		e := Equality{SQL: "k", Searched: c.searched, Changed: c.changed, Codec: value.NewCodec(c.changed, new(value.Charsets))}
		if e.NeedsCollation() {
			e.Charset, e.Collation = general.Charset, general.Collation
		}
		var tuples [][]string
		for _, key := range c.keys {
			tuples = append(tuples, []string{key})
		}
		if got := Condition([]Equality{e}, tuples); !strings.HasPrefix(got, c.start) {
			t.Errorf("%s: %s, want it to start with %s", name, got, c.start)
		}
	}
}

func TestCompositeConditionSkipsKeysThatNoRowCanHave(t *testing.T) {
	integer := &schema.Column{Kind: schema.Integer, Size: 4}
	codec := value.NewCodec(integer, new(value.Charsets))
	join := []Equality{{SQL: "a", Searched: integer, Changed: integer, Codec: codec}, {SQL: "b", Searched: integer, Changed: integer, Codec: codec}}
	got := Condition(join, [][]string{{"1", "2"}, {"3", "0 OR TRUE"}, nil, {"5", "6"}})
	if want := "a=1 AND b=2 OR a=5 AND b=6"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
