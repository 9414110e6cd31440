package proposal

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tailrace/internal/schema"
)

// A guesser finds the table that a column without a foreign key refers to, from its name and type. It knows the
// tables whose key is a single column.
type guesser struct {
	byName map[string]*schema.Table   // by the table's loose name
	byKey  map[string][]*schema.Table // by the loose name of its key
}

func newGuesser(tables []*schema.Table) guesser {
	g := guesser{byName: map[string]*schema.Table{}, byKey: map[string][]*schema.Table{}}
	for _, table := range tables {
		if key := table.Key(); len(key) == 1 {
			g.byName[loose(table.Name.Table)] = table
			g.byKey[loose(key[0])] = append(g.byKey[loose(key[0])], table)
		}
	}
	return g
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// wordsOf cuts snake_case and camelCase into lower-case words.
func wordsOf(name string) []string {
	return strings.Split(strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2")), "_")
}

// loose gives the same text for order_item, orderItem and orderitem.
func loose(name string) string { return strings.Join(wordsOf(name), "") }

// parentOf gives the table whose key a column seems to hold, or nil.
func (g guesser) parentOf(child *schema.Table, column schema.Column) *schema.Table {
	subject := subjectOf(column.Name)
	// A column such as owner_id beside owner_type refers to another table in each row.
	polymorphic := slices.ContainsFunc(child.Columns, func(other schema.Column) bool { return loose(other.Name) == strings.Join(subject, "")+"type" })
	if len(subject) == 0 || column.AutoIncrement || polymorphic {
		return nil
	}
	for _, parent := range g.candidates(child, column.Name, subject) {
		// Otherwise item_id would lead from order_items back to order_items.
		wrongSelf := parent == child && (subject[0] != "parent" || isWholeKey(child, column.Name))
		if parent != nil && !wrongSelf && isComparable(column, parent.Columns[parent.Find(parent.Key()[0])]) {
			return parent
		}
	}
	return nil
}

// subjectOf gives the words that say what a column is the id of: "brand" for brand_id, brandId, brandid and id_brand.
func subjectOf(column string) []string {
	words := wordsOf(column)
	last := len(words) - 1
	switch {
	case words[last] == "id":
		return words[:last]
	case words[0] == "id":
		return words[1:]
	case strings.HasSuffix(words[last], "id"):
		return append(words[:last], strings.TrimSuffix(words[last], "id"))
	}
	return nil
}

// candidates lists the tables that a column's name suggests, the likeliest first. Some may be nil.
func (g guesser) candidates(child *schema.Table, column string, subject []string) []*schema.Table {
	found := g.named(child, subject)
	// A table's own key refers to another table only if it names it. Of film.film_id and film_text.film_id, only the second does.
	if isWholeKey(child, column) {
		if slices.Contains(found, child) {
			return nil
		}
		return found
	}
	if sameKey := g.byKey[loose(column)]; len(sameKey) == 1 {
		found = append(found, sameKey[0])
	}
	for from := 1; from < len(subject); from++ { // the first words may be a role, as in original_language_id
		found = append(found, g.named(child, subject[from:])...)
	}
	if slices.Equal(subject, []string{"parent"}) {
		found = append(found, g.byName[loose(child.Name.Table)])
	}
	return found
}

// named lists the tables that are called after a subject, with or without some first words of the child's own name.
// From wp_2_postmeta, "post" leads to wp_2_posts, then to wp_posts, and then to posts.
func (g guesser) named(child *schema.Table, subject []string) []*schema.Table {
	var likely, unlikely []*schema.Table
	words := wordsOf(child.Name.Table)
	for count := len(words) - 1; count >= 0; count-- {
		found := g.called(slices.Concat(words[:count], subject))
		// Words that name a table are no prefix: from user_profiles, "role" means roles rather than user_roles.
		if count > 0 && len(g.called(words[:count])) > 0 {
			unlikely = append(unlikely, found...)
		} else {
			likely = append(likely, found...)
		}
	}
	return append(likely, unlikely...)
}

// called lists the tables whose name is these words, in the singular or the plural.
func (g guesser) called(words []string) (tables []*schema.Table) {
	start, last := strings.Join(words[:len(words)-1], ""), words[len(words)-1]
	for _, ending := range []string{last, last + "s", english.PluralWord(2, last, irregularPlurals[last])} {
		if table := g.byName[start+ending]; table != nil {
			tables = append(tables, table)
		}
	}
	return tables
}

var irregularPlurals = map[string]string{"person": "people", "child": "children"}

func isWholeKey(table *schema.Table, column string) bool {
	return slices.Equal(table.Key(), []string{column})
}

// isComparable reports whether MySQL can join the columns without converting either.
func isComparable(a, b schema.Column) bool {
	keyKinds := []schema.Kind{schema.Integer, schema.Decimal, schema.Text, schema.Binary, schema.UUID}
	return a.Kind == b.Kind && a.Collation == b.Collation && slices.Contains(keyKinds, a.Kind)
}
