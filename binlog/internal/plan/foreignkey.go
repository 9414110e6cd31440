package plan

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/change"
	"tailrace/internal/jsontext"
	"tailrace/internal/schema"
)

// A ForeignKey is a cascading foreign key: its action changes child rows, and the binlog does not show those changes.
// Each child's document therefore holds a parent reference, by which an index can tell later which rows a cascade hit.
type ForeignKey struct {
	Definition schema.ForeignKey
	Prefix     string // starts each of its parent references
	Columns    []int
	// Where the collation ignores case or trailing spaces, references do too.
	foldCase, trimSpaces []bool
}

// inexactMark ends a second reference that a child gets if its value is outside ASCII. Under its collation, such a
// value may equal a parent that is spelled differently, so the child is read again after every cascade of that key.
const inexactMark = "~"

// IgnoresCase reports whether the collation of any of the key's columns does.
func (fk *ForeignKey) IgnoresCase() bool { return slices.Contains(fk.foldCase, true) }

// ForeignKeysOf returns the cascading foreign keys of a table, which may be nil.
func ForeignKeysOf(table *schema.Table) (keys []ForeignKey) {
	if table == nil {
		return nil
	}
	for _, key := range table.ForeignKeys {
		if key.OnDelete == "" && key.OnUpdate == "" {
			continue
		}
		// An online schema change renames the constraint, so its name stays out of this.
		identity := fmt.Sprintf("%q", []any{table.Name, key.Columns, key.Parent, key.ParentColumns, key.OnDelete, key.OnUpdate})
		fk := ForeignKey{Definition: key, Prefix: fmt.Sprintf("%.3x", sha256.Sum256([]byte(identity))), Columns: Positions(table, key.Columns)}
		if slices.Contains(fk.Columns, -1) {
			continue
		}
		for _, column := range fk.Columns {
			collation := table.Columns[column].Collation
			text := table.Columns[column].Kind == schema.Text
			fk.foldCase = append(fk.foldCase, text && strings.HasSuffix(collation, "_ci"))
			fk.trimSpaces = append(fk.trimSpaces, text && !strings.Contains(collation, "_0900_") && !strings.Contains(collation, "_nopad_"))
		}
		keys = append(keys, fk)
	}
	return keys
}

// ForeignKeyPrefixes returns the sorted prefixes of a table's cascading foreign keys.
func ForeignKeyPrefixes(table *schema.Table) (prefixes []string) {
	for _, fk := range ForeignKeysOf(table) {
		prefixes = append(prefixes, fk.Prefix)
	}
	slices.Sort(prefixes)
	return prefixes
}

// CascadingParents returns the tables whose changes cascade directly into this one, which may be nil.
func CascadingParents(table *schema.Table) (parents []schema.Name) {
	if table != nil {
		for _, key := range table.ForeignKeys {
			if key.OnDelete != "" || key.OnUpdate != "" {
				parents = append(parents, key.Parent)
			}
		}
	}
	return parents
}

// ParentRef appends the reference to the parent that these columns of a row name. The row is a child, or the parent
// itself. The result is nil if a column is NULL.
func (fk *ForeignKey) ParentRef(dst []byte, columns []int, row, earlier Image) (ref []byte, exact bool, err error) {
	dst, exact = append(dst, fk.Prefix...), true
	for i := range columns {
		from := len(dst) + 1
		var whole bool
		dst, whole, err = appendParts(append(dst, ':'), columns[i:i+1], true, row, earlier)
		if !whole {
			return nil, true, err
		}
		if fk.trimSpaces[i] {
			dst = dst[:from+len(bytes.TrimRight(dst[from:], " "))]
		}
		for at := from; fk.foldCase[i] && at < len(dst); at++ {
			switch c := dst[at]; {
			case c == '%':
				at += 2
			case 'A' <= c && c <= 'Z':
				dst[at] += 'a' - 'A'
			case c < ' ' || c > '~':
				exact = false
			}
		}
	}
	return dst, exact, nil
}

// AppendParentRefs adds a row's parent references to the members of a JSON array.
func AppendParentRefs(dst []byte, keys []ForeignKey, row Image) ([]byte, error) {
	if len(keys) == 0 {
		return dst, nil
	}
	add := func(ref []byte) {
		if len(dst) > 0 {
			dst = append(dst, ',')
		}
		dst = jsontext.AppendString(dst, ref)
	}
	scratch := make([]byte, 0, 64)
	for i := range keys {
		ref, exact, err := keys[i].ParentRef(scratch, keys[i].Columns, row, Image{})
		if err != nil {
			return dst, err
		}
		if ref != nil {
			add(ref)
		}
		if !exact {
			add([]byte(keys[i].Prefix + inexactMark))
		}
	}
	return dst, nil
}

// MarksOf returns what a document may hold in place of a reference: the mark of children whose values are outside
// ASCII, and that of documents with too many parents to list.
func MarksOf(ref string) []string {
	prefix, _, _ := strings.Cut(ref, ":")
	return []string{prefix + inexactMark, prefix + change.ManyParents}
}
