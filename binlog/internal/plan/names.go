package plan

import (
	"regexp"
	"strings"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// Fold spells a name the one way in which this server knows it.
func Fold(server wire.Server, name schema.Name) schema.Name {
	if server.FoldsNames() {
		return schema.Name{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
	}
	return name
}

// scratchTable matches the shadow tables of gh-ost and pt-online-schema-change, and the server's own.
var scratchTable = regexp.MustCompile(`^(_.+_(gho|ghc|ghk|del|new|old)|#sql.*)$`)

// Covers reports whether a rule's table name or pattern stands for this table. A pattern leaves out scratch tables,
// whose rows would otherwise be indexed twice for the length of a migration.
func Covers(pattern, table schema.Name) bool {
	return pattern == table || pattern.Matches(table) && !scratchTable.MatchString(table.Table)
}
