package document

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// A side is one of the tables that a join speaks of.
type side int

const (
	parentSide side = iota
	throughSide
	childSide
)

// An edge equates columns of a table with those of the next one towards the embedded rows.
type edge struct{ upper, lower []string }

// A join is an embed's condition, taken apart.
type join struct {
	// up leaves the parent. With a link table it ends there, and down goes on to the child.
	up, down edge
	filters  [3][]string // by side: comparisons with constants, as SQL with aliases
	columns  [3][]string // by side: all that it uses
	filtered [3][]string // by side: those in its filters
	loose    []string    // names without a table, which must not be columns
}

// A reference is table.column.
type reference struct {
	side   side
	column string
}

var (
	// errGeneralJoin is a join that has more than equal columns, and comparisons of one table's columns with constants.
	errGeneralJoin = errors.New("the join is not a list of equal columns")
	errUnjoined    = errors.New("it must compare a column of each table with one of the next, as in table.column = other.column")
)

func (n *node) parseJoin(tokens []token) error {
	if hasSubquery(tokens) {
		return errGeneralJoin
	}
	for _, term := range splitAnd(tokens) {
		if err := n.addTerm(term); err != nil {
			return err
		}
	}
	if len(n.join.up.upper) == 0 || n.through != nil && len(n.join.down.upper) == 0 {
		return errUnjoined
	}
	return nil
}

func splitAnd(tokens []token) (terms [][]token) {
	depth, start, between, wrapped := 0, 0, false, len(tokens) > 2
	for i, t := range tokens {
		switch {
		case t.text == "(":
			depth++
		case t.text == ")":
			depth--
		case depth > 0:
		case t.is("or") || t.is("xor") || t.text == "||":
			return [][]token{tokens}
		case t.is("between"):
			between = true
		case t.is("and") && between:
			between = false
		case t.is("and") || t.text == "&&":
			terms, start = append(terms, splitAnd(tokens[start:i])...), i+1
		}
		wrapped = wrapped && (depth > 0 || i == len(tokens)-1)
	}
	if wrapped {
		return splitAnd(tokens[1 : len(tokens)-1])
	} else if start > 0 {
		return append(terms, splitAnd(tokens[start:])...)
	}
	return [][]token{tokens}
}

func (n *node) addTerm(term []token) error {
	var references []reference
	var sql []string
	for i := 0; i < len(term); i++ {
		space := ""
		if term[i].spaced {
			space = " "
		}
		isPair := func(at int) bool {
			return at+2 < len(term) && term[at].name != "" && term[at+1].text == "." && term[at+2].name != ""
		}
		if !isPair(i) {
			sql = append(sql, space+term[i].text)
			if term[i].name != "" {
				n.join.loose = append(n.join.loose, term[i].name)
			}
			continue
		}
		database := ""
		if isPair(i + 2) { // database.table.column
			database, i = term[i].name, i+2
		}
		s, err := n.sideOf(database, term[i].name)
		if err != nil {
			return err
		}
		references = append(references, reference{s, term[i+2].name})
		n.join.columns[s] = append(n.join.columns[s], term[i+2].name)
		sql = append(sql, space+schema.Qualify(n.aliasOf(s), term[i+2].name))
		i += 2
	}
	slices.SortStableFunc(references, func(a, b reference) int { return int(a.side - b.side) })
	if len(references) == 0 {
		return errors.New("each of its columns needs its table's name in front, as in table.column")
	}
	upper, lower := references[0], references[len(references)-1]
	e := &n.join.up
	switch {
	case upper.side == lower.side:
		n.join.filters[upper.side] = append(n.join.filters[upper.side], "("+strings.TrimSpace(strings.Join(sql, ""))+")")
		for _, each := range references {
			n.join.filtered[upper.side] = append(n.join.filtered[upper.side], each.column)
		}
		return nil
	case len(sql) != 3 || strings.TrimSpace(sql[1]) != "=":
		return errGeneralJoin
	case n.through != nil && upper.side == parentSide && lower.side == childSide:
		return fmt.Errorf("both ends must be joined to %s", n.through.Table)
	case upper.side == throughSide:
		e = &n.join.down
	}
	e.upper, e.lower = append(e.upper, upper.column), append(e.lower, lower.column)
	return nil
}

// sideOf tells which table a join means. The entry's own name comes first, which decides a self-join.
// database is empty unless it is written.
func (n *node) sideOf(database, name string) (side, error) {
	if s, found := n.sideOfFullName(schema.Name{Database: database, Table: name}); found {
		return s, nil
	}
	parent := n.parent.table
	// Where both tables have one name, that name is left for the parent once the entry's own name stands for the child.
	self := parent == n.table || parent.Table == n.table.Table && n.mentions(n.embed.Name) && !n.mentions(n.parent.embed.Name)
	switch {
	case name == n.alias:
		return childSide, nil
	case name == n.parent.alias:
		return parentSide, nil
	case n.through != nil && name == n.through.Table:
		return throughSide, nil
	case name == n.embed.Name && (self || name != parent.Table), name == n.table.Table && !self:
		return childSide, nil
	case name == n.parent.embed.Name, parent.Matches(schema.Name{Database: parent.Database, Table: name}):
		return parentSide, nil
	}
	known := []string{parent.Table, n.table.Table, n.embed.Name}
	if parent == queryResult {
		known[0] = n.parent.embed.Name
	}
	if n.through != nil {
		known = append(known, n.through.Table)
	}
	return 0, fmt.Errorf("this join can only use the tables %s, and %q is not one of them%s",
		strings.Join(slices.Compact(known), ", "), name, config.Nearest(name, known))
}

// sideOfFullName finds a table that is written with its database, unless the join has that table twice.
func (n *node) sideOfFullName(name schema.Name) (s side, found bool) {
	switch isParent := n.parent.table.Matches(name); {
	case name.Database == "" || isParent && name == n.table:
		return 0, false
	case n.through != nil && name == *n.through:
		return throughSide, true
	case isParent:
		return parentSide, true
	}
	return childSide, name == n.table
}

// mentions reports whether the join puts a name other than the embedded table's in front of a column.
func (n *node) mentions(name string) bool {
	tokens, _ := lex(n.embed.Join) // readJoin has reported any error
	for i := 1; i < len(tokens); i++ {
		if tokens[i].text == "." && tokens[i-1].name == name && name != n.table.Table {
			return true
		}
	}
	return false
}

func (n *node) aliasOf(s side) string {
	return [...]string{n.parent.alias, n.alias + "_link", n.alias}[s]
}

func (e edge) sql(upper, lower string, filters ...[]string) string {
	terms := slices.Concat(filters...)
	for i := range e.upper {
		terms = append(terms, schema.Qualify(upper, e.upper[i])+"="+schema.Qualify(lower, e.lower[i]))
	}
	return strings.Join(terms, " AND ")
}

// linkSQL joins the link table to the parent.
func (n *node) linkSQL() string {
	j, link := &n.join, n.aliasOf(throughSide)
	return fmt.Sprintf(" JOIN %s AS %s ON %s", n.through.SQL(), schema.Quote(link), j.up.sql(n.parent.alias, link, j.filters[parentSide], j.filters[throughSide]))
}

// joinSQL joins the embedded table, given as SQL, to the parent.
func (n *node) joinSQL(table string) string {
	j := &n.join
	if n.through == nil {
		return fmt.Sprintf(" JOIN %s AS %s ON %s", table, schema.Quote(n.alias), j.up.sql(n.parent.alias, n.alias, j.filters[parentSide], j.filters[childSide]))
	}
	return n.linkSQL() + n.belowLinkSQL(table)
}

// belowLinkSQL joins the embedded table, given as SQL, to the link table.
func (n *node) belowLinkSQL(table string) string {
	j := &n.join
	return fmt.Sprintf(" JOIN %s AS %s ON %s", table, schema.Quote(n.alias), j.down.sql(n.aliasOf(throughSide), n.alias, j.filters[childSide]))
}
