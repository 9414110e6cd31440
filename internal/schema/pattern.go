package schema

import "strings"

// IsPattern reports whether the name stands for many tables: each * in it matches any run of characters.
func (n Name) IsPattern() bool { return strings.Contains(n.Table, "*") }

// Matches reports whether table is this one, or one of this pattern's.
func (n Name) Matches(table Name) bool {
	if n.Database != table.Database {
		return false
	}
	pieces := strings.Split(n.Table, "*")
	rest, ok := strings.CutPrefix(table.Table, pieces[0])
	if !ok || len(pieces) == 1 {
		return ok && rest == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if _, rest, ok = strings.Cut(rest, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, pieces[len(pieces)-1])
}

// HasName reports whether names holds the column, ignoring case as MySQL does.
func HasName(names []string, column string) bool {
	for _, name := range names {
		if strings.EqualFold(name, column) {
			return true
		}
	}
	return false
}
