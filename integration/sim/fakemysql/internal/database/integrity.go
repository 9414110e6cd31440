package database

import (
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// A step is a change whose cascade is under way.
type step struct {
	table    string
	isUpdate bool
}

// InnoDB follows a chain of foreign keys only so far.
const (
	maxCascadeDepth   = 15
	errCascadeTooDeep = 3008
)

// change applies the change of one row. As InnoDB does, it enforces keys and runs cascades at once, and not at the end
// of the statement. causes are the changes that cascaded into this one.
func (s State) change(name string, change Change, causes []step) (State, error) {
	if len(causes) >= maxCascadeDepth {
		return s, mysql.NewError(errCascadeTooDeep, "Foreign key cascade delete/update exceeds max depth of 15.")
	}
	table, err := s.find(name).changed(change)
	if err != nil {
		return s, err
	}
	s = s.with(table)
	if change.Before != nil {
		causes = append(slices.Clip(causes), step{name, change.After != nil})
		for _, key := range s.referencesTo(name) {
			s, err = s.cascade(key, table.positions(key.parentColumns), change, causes)
			if err != nil {
				return s, err
			}
		}
	}
	if change.After == nil {
		return s, nil
	}
	return s, s.requireParents(table.Definition, change)
}

func (t *Table) search(row Row) (at int, found bool) {
	key := t.PrimaryKey()
	return slices.BinarySearchFunc(t.Rows, row, func(a, b Row) int { return compareAt(a, key, b, key) })
}

// current returns the row that now has this row's primary key, or nil.
func (t *Table) current(row Row) Row {
	at, found := t.search(row)
	if !found {
		return nil
	}
	return t.Rows[at]
}

// matching returns the rows whose columns equal those of another row. NULL equals nothing.
func (t *Table) matching(columns []*Column, other Row, otherPositions []int) (rows []Row) {
	if hasNullAt(other, otherPositions) {
		return nil
	}
	positions := t.positions(columns)
	for _, row := range t.Rows {
		if compareAt(row, positions, other, otherPositions) == 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

// changed returns a copy of the table with one row changed, unless that would break a unique key.
func (t *Table) changed(change Change) (*Table, error) {
	next := &Table{t.Definition, append(make([]Row, 0, len(t.Rows)+1), t.Rows...)}
	if change.Before != nil {
		at, _ := next.search(change.Before)
		next.Rows = slices.Delete(next.Rows, at, at+1)
	}
	if change.After == nil {
		return next, nil
	}
	for _, key := range t.indexes {
		if key.unique && next.matching(key.columns, change.After, t.positions(key.columns)) != nil {
			return nil, mysql.NewError(mysql.ER_DUP_ENTRY, fmt.Sprintf("Duplicate entry for key '%s.%s'", t.Name, key.name))
		}
	}
	at, _ := next.search(change.After)
	next.Rows = slices.Insert(next.Rows, at, change.After)
	return next, nil
}

func (s State) requireParents(child *Definition, change Change) error {
	for _, key := range child.foreignKeys {
		positions := child.positions(key.columns)
		if hasNullAt(change.After, positions) || change.Before != nil && !differsAt(change.Before, change.After, positions) {
			continue
		}
		if s.find(key.parent).matching(key.parentColumns, change.After, positions) == nil {
			return mysql.NewDefaultError(mysql.ER_NO_REFERENCED_ROW_2, key.name)
		}
	}
	return nil
}

// cascade does to the children of a changed row what one foreign key says. referenced are positions in that row.
func (s State) cascade(key reference, referenced []int, parent Change, causes []step) (_ State, err error) {
	act := key.onDelete
	if parent.After != nil {
		act = key.onUpdate
		if !differsAt(parent.Before, parent.After, referenced) {
			return s, nil
		}
	}
	deletes := act == cascade && parent.After == nil
	// InnoDB refuses to update a table twice in one chain, since that might never end.
	restricts := act != cascade && act != setNull || !deletes && slices.Contains(causes, step{key.child, true})
	children := s.find(key.child)
	for _, child := range children.matching(key.columns, parent.Before, referenced) {
		if restricts {
			return s, mysql.NewDefaultError(mysql.ER_ROW_IS_REFERENCED_2, key.name)
		}
		change := Change{Before: s.find(key.child).current(child)}
		if change.Before == nil { // the cascade from another child has deleted it
			continue
		}
		if !deletes {
			change.After = slices.Clone(change.Before)
			for i, at := range children.positions(key.columns) {
				change.After[at] = nil
				if act == cascade {
					change.After[at] = parent.After[referenced[i]]
				}
			}
		}
		s, err = s.change(key.child, change, causes)
		if err != nil {
			return s, err
		}
	}
	return s, nil
}
