package schema

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// SystemDatabases are the server's own. No pattern matches them.
var SystemDatabases = []string{"mysql", "sys", "information_schema", "performance_schema"}

// onlySuffix ends a pattern that matches one database. It is stored in rules.
const onlySuffix = "=*"

// OnlyDatabase gives the pattern of databases that matches no other than this one.
func OnlyDatabase(database string) string { return database + onlySuffix }

// OneDatabase is the reverse of OnlyDatabase. It returns any other name or pattern as it is.
func OneDatabase(pattern string) (database string, isOne bool) {
	return strings.CutSuffix(pattern, onlySuffix)
}

// IsPattern reports whether the name stands for many tables: each * in it matches any run of characters.
func (n Name) IsPattern() bool { return n.SpansDatabases() || n.SpansTables() }

// SpansDatabases reports whether the database's name is a pattern.
func (n Name) SpansDatabases() bool { return strings.Contains(n.Database, "*") }

// SpansTables reports whether the table's own name is a pattern.
func (n Name) SpansTables() bool { return strings.Contains(n.Table, "*") }

// Matches reports whether table is this one, or one of this pattern's. It also holds for a narrower pattern.
func (n Name) Matches(table Name) bool {
	return n.MatchesDatabase(table.Database) && MatchesPattern(n.Table, table.Table)
}

// MatchesDatabase is Matches for the database alone.
func (n Name) MatchesDatabase(database string) bool {
	if only, isOne := OneDatabase(n.Database); isOne {
		return database == only || database == n.Database
	}
	return n.Database == database || MatchesPattern(n.Database, database) && !HasName(SystemDatabases, database)
}

// MatchesPattern reports whether a name fits a pattern, in which * stands for any text.
func MatchesPattern(pattern, name string) bool {
	piece, pattern, isPattern := strings.Cut(pattern, "*")
	rest, ok := strings.CutPrefix(name, piece)
	if !isPattern {
		return ok && rest == ""
	}
	for ok {
		if piece, pattern, isPattern = strings.Cut(pattern, "*"); !isPattern {
			return strings.HasSuffix(rest, piece)
		}
		_, rest, ok = strings.Cut(rest, piece)
	}
	return false
}

// scratchTable matches the shadow tables of gh-ost and pt-online-schema-change, and the server's own.
var scratchTable = regexp.MustCompile(`^(_.+_(gho|ghc|ghk|del|new|old)|#sql.*)$`)

// Covers reports whether a rule's table name or pattern stands for this table. A pattern leaves out scratch tables,
// whose rows would otherwise be indexed twice for the length of a migration, and a database that has a * in its name.
func (n Name) Covers(table Name) bool {
	return n == table || n.Matches(table) && !table.SpansDatabases() && (!n.SpansTables() || !scratchTable.MatchString(table.Table))
}

// AnyMatches reports whether any of the names or patterns matches a table.
func AnyMatches(patterns []Name, table Name) bool {
	return slices.ContainsFunc(patterns, func(pattern Name) bool { return pattern.Matches(table) })
}

// Compare orders names by database, and then by table.
func (n Name) Compare(other Name) int {
	return cmp.Or(strings.Compare(n.Database, other.Database), strings.Compare(n.Table, other.Table))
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
