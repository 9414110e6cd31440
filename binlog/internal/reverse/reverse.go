// Package reverse writes the condition that follows a join backwards: given the values that a changed row had in the
// join's columns, it finds the rows on the other side that were or are joined to it.
//
// The changed row may be gone, so its values have to be written as literals, and MySQL does not compare a column with
// a literal as it compares two columns. A literal takes on the column's collation, an ENUM is its label to text and
// its position to a number, and so on. Each condition here finds at least the rows that the join itself does. A row
// too many only has its document built again, while a row too few would leave it stale.
package reverse

import (
	"slices"
	"strings"

	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// An Equality is one comparison of a join.
type Equality struct {
	// SQL names the searched column in the statement.
	SQL string
	// Searched is the column whose rows are wanted, and Changed the one whose values are known.
	Searched, Changed *schema.Column
	// Codec is the changed column's.
	Codec *value.Codec
	// Charset and Collation are those under which the server compares the two. See NeedsCollation.
	Charset, Collation string
}

// A term is the condition for one value: "left = right", or all of left if there is no right.
// The zero term holds for no row.
type term struct{ left, right string }

func (t term) sql() string {
	if t.right == "" {
		return t.left
	}
	return t.left + "=" + t.right
}

// Condition finds the rows that are joined to any of the tuples, each of which has a key's text for each equality.
// It is empty if there can be none.
func Condition(join []Equality, tuples [][]string) string {
	var terms []term
	for _, tuple := range tuples {
		if len(tuple) == len(join) {
			terms = append(terms, allOf(join, tuple))
		}
	}
	return anyOf(terms)
}

func allOf(join []Equality, tuple []string) term {
	if len(join) == 1 {
		return join[0].term(tuple[0])
	}
	parts := make([]string, len(join))
	for i := range join {
		parts[i] = join[i].term(tuple[i]).sql()
	}
	if slices.Contains(parts, "") {
		return term{}
	}
	return term{left: strings.Join(parts, " AND ")}
}

// anyOf gathers the comparisons of one expression in an IN, which MySQL searches faster than a chain of ORs.
func anyOf(terms []term) string {
	var choices []string
	lists := map[string][]string{}
	for _, t := range terms {
		if t.left != "" && !slices.Contains(choices, t.left) {
			choices = append(choices, t.left)
		}
		if t.right != "" {
			lists[t.left] = append(lists[t.left], t.right)
		}
	}
	for i, left := range choices {
		if list := lists[left]; list != nil {
			choices[i] = left + " IN (" + strings.Join(list, ",") + ")"
		}
	}
	return strings.Join(choices, " OR ")
}

func (e *Equality) term(key string) term {
	if e.Changed.Kind == schema.JSON || e.Searched.Kind == schema.JSON {
		return everyRow
	}
	literal, err := e.Codec.Literal(key)
	if err != nil { // the key was queued before the column's type changed, and that has the index copied
		return term{}
	}
	searched, changed := familyOf(e.Searched), familyOf(e.Changed)
	switch {
	case alike(e.Searched, e.Changed):
		return term{e.SQL, literal}
	case searched == texts && changed == texts:
		return e.textTerm(key, literal)
	case searched == numbers && (changed == numbers || changed == texts), searched == texts && changed == numbers:
		return e.numberTerm(key, literal)
	case searched == dates && (changed == dates || changed == texts), searched == texts && changed == dates:
		return e.dateTerm(key)
	case e.Searched.Kind == schema.UUID && e.Changed.Kind == schema.Text && usualUUID.MatchString(key):
		return term{e.SQL, "'" + key + "'"}
	case e.Searched.Kind == schema.Text && e.Changed.Kind == schema.UUID:
		return term{e.SQL, "CAST(" + literal + " AS UUID)"}
	}
	return everyRow
}

// everyRow is for comparisons that no literal is sure to repeat, such as those of a TIME with a date, which depend on
// the present day.
var everyRow = term{left: "TRUE"}

// A family is the kinds of column that MySQL compares with each other in one way.
type family int

const (
	others family = iota
	numbers
	texts
	dates
)

func familyOf(column *schema.Column) family {
	switch column.Kind {
	case schema.Integer, schema.Decimal, schema.Float, schema.Double, schema.Year, schema.Bit:
		return numbers
	case schema.Text, schema.Binary, schema.Enum, schema.Set:
		return texts
	case schema.Date, schema.DateTime, schema.Timestamp:
		return dates
	}
	return others
}

// alike reports whether a plain literal of one column is compared with the other just as the column itself is.
func alike(a, b *schema.Column) bool {
	if a.Kind != b.Kind {
		return false
	}
	switch a.Kind {
	case schema.Integer, schema.Bit, schema.Binary:
		return true
	case schema.Text:
		return a.Collation == b.Collation
	case schema.Enum, schema.Set: // their literals are positions, though two labels may be equal under the collation
		return false
	case schema.Float, schema.Double:
		return !hasFixedDigits(a) && !hasFixedDigits(b)
	case schema.Decimal:
		return a.Scale == b.Scale
	}
	return a.Type == b.Type
}
