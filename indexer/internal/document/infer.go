package document

import (
	"fmt"
	"slices"

	"tailrace/internal/schema"
)

// inferJoin writes the join that the foreign keys decide.
func (n *node) inferJoin(parent, through, child *schema.Table) (string, error) {
	var choices []string
	if through == nil {
		for _, key := range keysTo(child, parent) {
			if child.Name != parent.Name || n.embed.Many {
				choices = append(choices, written(n.alias, key, n.parent.alias))
			}
		}
		for _, key := range keysTo(parent, child) {
			if child.Name != parent.Name || !n.embed.Many {
				choices = append(choices, written(n.parent.alias, key, n.alias))
			}
		}
	} else {
		choices = n.joinsThrough(parent, through, child)
	}
	if len(choices) != 1 {
		return "", fmt.Errorf("%d foreign keys connect %s and %s, and Tailrace needs exactly one to infer the join: write it as `join: %s.COLUMN = %s.COLUMN`",
			len(choices), parent.Name.Table, child.Name.Table, n.embed.Name, parent.Name.Table)
	}
	return choices[0], nil
}

// joinsThrough lists the joins by way of a middle table. A link table, which refers to both ends, comes first. Failing
// that, each of the two keys may point either way, as from a film to its copies, and from those to their rentals.
func (n *node) joinsThrough(parent, through, child *schema.Table) (choices []string) {
	middle := through.Name.Table
	for _, up := range keysTo(through, parent) {
		for _, down := range keysTo(through, child) {
			if up.Name != down.Name {
				choices = append(choices, written(middle, up, n.parent.alias)+" AND "+written(middle, down, n.alias))
			}
		}
	}
	if len(choices) > 0 {
		return choices
	}
	between := func(end *schema.Table, alias string) (joins map[string]string) {
		joins = map[string]string{}
		for _, key := range keysTo(through, end) {
			joins[key.Name] = written(middle, key, alias)
		}
		for _, key := range keysTo(end, through) {
			joins[key.Name] = written(alias, key, middle)
		}
		return joins
	}
	for upName, up := range between(parent, n.parent.alias) {
		for downName, down := range between(child, n.alias) {
			if upName != downName || parent.Name != child.Name {
				choices = append(choices, up+" AND "+down)
			}
		}
	}
	return choices
}

// written gives a foreign key as a join between two aliases.
func written(from string, key schema.ForeignKey, to string) string {
	return edge{key.Columns, key.ParentColumns}.sql(from, to)
}

func keysTo(from, to *schema.Table) []schema.ForeignKey {
	return slices.DeleteFunc(slices.Clone(from.ForeignKeys), func(key schema.ForeignKey) bool { return key.Parent != to.Name })
}
