package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tailrace/internal/alter"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
)

// A mismatch is how MySQL compares a text column, where that is not the order of the column's index.
type mismatch struct {
	// as is the kind of value that the text is converted to. For text under another collation, the other two are set.
	as                 schema.Kind
	charset, collation string
}

// advise says why a source is scanned, and what cures that.
func (j *judge) advise(ctx context.Context, s *source, always []comparison, choices []choice) (Read, error) {
	options := choice{always}
	if len(choices) > 0 && len(columnsOf(always, true, equal)) == 0 {
		options = nil
		for _, option := range choices[0] {
			options = append(options, slices.Concat(always, option))
		}
	}
	var clauses, names []string
	for _, option := range options {
		if index, err := j.search(ctx, s, option); err != nil {
			return Read{}, err
		} else if index != "" {
			continue
		}
		constants, linked, err := j.indexable(ctx, s, option)
		if err != nil {
			return Read{}, err
		} else if len(linked) == 0 {
			return j.adviseJoin(ctx, s, option, constants)
		}
		if clause := alter.AddIndex(s.table, slices.Concat(constants, linked)); !slices.Contains(clauses, clause) {
			clauses, names = append(clauses, clause), append(names, linked[0].Name)
		}
	}
	return Read{Cause: "it has no index on " + strings.Join(names, " or ") + " that MySQL can use", Fix: alter.Statement(s.table.Name, clauses...)}, nil
}

// indexable gives the columns that an index could be searched by: those that equal a constant, and those that the keys lead to.
func (j *judge) indexable(ctx context.Context, s *source, comparisons []comparison) (constants, linked []*schema.Column, err error) {
	comparisons = slices.Clone(comparisons)
	slices.SortStableFunc(comparisons, func(a, b comparison) int { return cmp.Compare(a.form, b.form) })
	for _, c := range comparisons {
		// An index is of no use past a range, so one counts only where nothing else leads to the table.
		usable := c.form == equal || c.form == ranged && c.linked && len(linked) == 0
		if !usable || !alter.CanIndex(c.column) || slices.Contains(linked, c.column) {
			continue
		}
		found, err := j.mismatchOf(ctx, s, c)
		switch {
		case err != nil:
			return nil, nil, err
		case found != nil:
		case c.linked:
			constants = slices.DeleteFunc(constants, func(column *schema.Column) bool { return column == c.column })
			linked = append(linked, c.column)
		case !slices.Contains(constants, c.column):
			constants = append(constants, c.column)
		}
	}
	return constants, linked, nil
}

// mismatchOf asks MySQL how it makes a comparison. It gives nil if the column's index has the order that this needs.
func (j *judge) mismatchOf(ctx context.Context, s *source, c comparison) (*mismatch, error) {
	if c.column.Collation == "" && c.column.Kind != schema.Binary {
		return nil, nil
	}
	from, side, value := j.from(s, c.value), sqlplan.Print(c.side), sqlplan.Print(c.value)
	types, err := j.raw.Columns(ctx, fmt.Sprintf("SELECT %s FROM %s LIMIT 0", value, from))
	switch {
	case err != nil:
		return nil, err
	case types[0].Kind != schema.Text && types[0].Kind != schema.Binary:
		if c.column.Labels != nil { // a number is compared with the position, by which the index is ordered
			return nil, nil
		}
		return &mismatch{as: types[0].Kind}, nil
	case c.column.Kind == schema.Binary:
		return nil, nil
	}
	// CONCAT chooses between two collations as a comparison does, and MAX gives a row although none is read.
	chosen, err := j.raw.Value(ctx, fmt.Sprintf("SELECT CONCAT(CHARSET(%[1]s), ' ', COLLATION(%[1]s)) FROM %s WHERE FALSE", "MAX(CONCAT("+side+", "+value+"))", from))
	charset, collation, _ := strings.Cut(chosen, " ")
	if err != nil || collation == c.column.Collation {
		return nil, err
	}
	return &mismatch{as: schema.Text, charset: charset, collation: collation}, nil
}

const (
	linkTableFix = "no index can serve that. Keep the pairs in a link table with an index on each column, and join through it"
	generatedFix = "no index can serve that. Store the value in a generated column with an index, and join on that column"
)

// adviseJoin is for a source that no new index would help as the join is written.
func (j *judge) adviseJoin(ctx context.Context, s *source, all []comparison, constants []*schema.Column) (Read, error) {
	comparisons := slices.DeleteFunc(slices.Clone(all), func(c comparison) bool { return !c.linked })
	if len(comparisons) == 0 {
		return Read{
			Cause: "no condition ties its rows to the documents that are being built",
			Fix:   "join it by an equality of columns. In a derived table that groups or limits its rows, group by the column that is joined",
		}, nil
	}
	for i, c := range comparisons {
		comparisons[i] = j.asJoined(s, c)
	}
	c := slices.MinFunc(comparisons, func(a, b comparison) int { return cmp.Compare(a.form, b.form) })
	switch {
	case c.form == unusable && j.searchesList(c.expr):
		return Read{Cause: "the join looks for a value in a list of ids", Fix: linkTableFix}, nil
	case c.form == unusable:
		return Read{Cause: "the join is neither an equality nor a range of one of its columns", Fix: generatedFix}, nil
	case !alter.CanIndex(c.column):
		return Read{Cause: fmt.Sprintf("the join compares its %s column %s", c.column.Kind, c.column.Name), Fix: generatedFix}, nil
	case c.form == computed:
		return Read{Cause: "the join compares a value that is computed from its column " + c.column.Name, Fix: generatedFix}, nil
	}
	indexed, err := j.hasIndex(ctx, s, c.column, all)
	if err != nil {
		return Read{}, err
	}
	return j.adviseTypes(ctx, s, c, constants, indexed)
}

// asJoined puts the changed table's column back in place of a lookup's keys, which undoes the lookup's own conversions.
func (j *judge) asJoined(s *source, c comparison) comparison {
	for _, join := range j.query.Joins {
		if c.form != unusable && j.hasKeys(c.value) && join.Searched.Name == s.table.Name && strings.EqualFold(join.SearchedColumn, c.column.Name) {
			changed := j.addSource("", &scope{})
			changed.table = j.query.Changed
			c.form, c.side, c.value = equal, s.column(c.column.Name), changed.column(join.ChangedColumn)
			c.expr = equality(c.side, c.value)
		}
	}
	return c
}

func (j *judge) searchesList(expr sqlparser.Expr) bool {
	isFindInSet := func(call *sqlparser.FuncExpr) bool { return call.Name.EqualString("find_in_set") }
	return slices.ContainsFunc(nodesOf[*sqlparser.FuncExpr](expr), isFindInSet) ||
		len(nodesOf[*sqlparser.MemberOfExpr](expr))+len(nodesOf[*sqlparser.JSONContainsExpr](expr)) > 0 ||
		slices.ContainsFunc(j.sourcesOf(expr), func(s *source) bool { return len(s.needs) > 0 })
}

// adviseTypes is for a comparison that converts the searched column. It offers to change the column's type where that is
// safe, and always a second comparison, which converts the other side instead.
func (j *judge) adviseTypes(ctx context.Context, s *source, c comparison, constants []*schema.Column, indexed bool) (Read, error) {
	found, err := j.mismatchOf(ctx, s, c)
	if err != nil {
		return Read{}, err
	}
	read, value := Read{Cause: "the join converts its column " + c.column.Name}, j.written(c.value)
	changed, clause := *c.column, ""
	switch other := j.columnOf(c.value); {
	case found == nil && c.form != converted: // only the lookup converts it, so a second comparison would be the same
		read.Cause, read.Fix = fmt.Sprintf("its column %s has another type than %s", c.column.Name, value), "give both columns the same type"
		return read, nil
	case found == nil:
	case found.as == schema.Text:
		read.Cause = fmt.Sprintf("the join compares its column %s under the collation %s, and the column has %s", c.column.Name, found.collation, c.column.Collation)
		clause, err = alter.ToCollation(ctx, j.raw, s.table, c.column, found.charset, found.collation)
	default:
		read.Cause = fmt.Sprintf("the join converts its %s column %s to compare it with the %s %s", c.column.Type, c.column.Name, found.as, value)
		if other != nil && len(constants) == 0 { // in a key-value table, the rows of other keys hold other types
			changed = *other
			changed.Name = c.column.Name
			clause, err = alter.ToInteger(ctx, j.raw, s.table, c.column, other)
		}
	}
	if err != nil {
		return Read{}, err
	}
	if found != nil {
		value = alter.Collated(j.written(withoutConversions(c.value)), c.column)
	}
	addition := fmt.Sprintf("add to the join: AND %s = %s", j.written(s.column(c.column.Name)), value)
	switch {
	case clause == "" && indexed:
		read.Fix = addition
	case clause == "":
		read.Fix = "run " + alter.Statement(s.table.Name, alter.AddIndex(s.table, append(constants, c.column))) + " and " + addition
	default:
		clauses, also := []string{clause}, ""
		if !indexed {
			clauses = append(clauses, alter.AddIndex(s.table, append(constants, &changed)))
		}
		if c.form == converted {
			also = " and take the conversion out of the join,"
		}
		read.Fix = alter.Statement(s.table.Name, clauses...) + also + " or leave the column as it is, and " + addition
	}
	return read, nil
}

// hasIndex reports whether MySQL could search a column by a value of its own type, given the constant comparisons.
func (j *judge) hasIndex(ctx context.Context, s *source, column *schema.Column, comparisons []comparison) (bool, error) {
	twin := j.addSource("", &scope{})
	twin.table = s.table
	c := j.compare(equality(s.column(column.Name), twin.column(column.Name)), s)
	c.linked = true
	index, err := j.search(ctx, s, append(slices.DeleteFunc(slices.Clone(comparisons), func(c comparison) bool { return c.linked }), c))
	return index != "", err
}

// columnOf gives the column that an expression is, or nil.
func (j *judge) columnOf(expr sqlparser.Expr) *schema.Column {
	name, ok := expr.(*sqlparser.ColName)
	if !ok {
		return nil
	}
	if table := j.tableOf(j.sourceOf(name)); table != nil && table.Find(name.Name.String()) >= 0 {
		return &table.Columns[table.Find(name.Name.String())]
	}
	return nil
}

// tableOf gives the table that a source is, or that a list of keys stands in for. It is nil for other made-up rows.
func (j *judge) tableOf(s *source) *schema.Table {
	if s.hasKeys {
		return j.query.Changed
	}
	return s.table
}

// written gives an expression as a rule would have it, with the names of the tables.
func (j *judge) written(expr sqlparser.Expr) string {
	return sqlparser.String(sqlparser.CopyOnRewrite(expr, nil, func(cursor *sqlparser.CopyOnWriteCursor) {
		if column, ok := cursor.Node().(*sqlparser.ColName); ok {
			own := j.sourceOf(column)
			name := own.alias
			if table := j.tableOf(own); table != nil {
				name = table.Name.Table
			}
			cursor.Replace(sqlparser.NewColNameWithQualifier(column.Name.String(), sqlparser.NewTableName(name)))
		}
	}, nil))
}
