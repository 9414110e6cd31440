package change

import "tailrace/internal/schema"

// A TopicSpec says what goes into one topic.
type TopicSpec struct {
	Topic string
	// Inputs[0] is the source table, whose rows give the topic its keys. The others are joined tables, and need KeysOnly.
	Inputs []Input
	// KeysOnly makes the topic carry "build this key again" in place of rows.
	KeysOnly bool
	// Alias is what the inputs' Joins call the source table.
	Alias string
	// Compiled is set if the inputs come from the analysis of a query. The documents then hold no parent references for
	// a foreign key that is a part of a join, and only a few for any other. See ManyParents.
	Compiled bool
	// Tenants is set if each key starts with the name of its root table, and a root table whose joined tables are missing
	// or do not fit the rule waits by itself. See schema.Tenant.
	Tenants bool
	// Origin has each row carry the names of its database and its table, as OriginDatabase and OriginTable.
	Origin bool
}

// These members of a row's JSON name its origin. They end with a space, which a column's name cannot.
const (
	OriginDatabase = "database "
	OriginTable    = "table "
)

// ManyParents follows a foreign key's prefix, in place of the references of a document that has too many to list.
// Such a document is read again after each cascade of that key.
const ManyParents = "*"

// An Input is one table, or one pattern of tables, that a topic depends on. Its SQL may hold patterns too, which
// TopicSpec.For replaces.
type Input struct {
	Table schema.Name
	// Key lists the columns that identify a row of the source table: its own key by default. In a joined table, it lists
	// the columns that the join compares.
	Key []string
	// Uses reports whether a change of this column matters.
	Uses func(column string) bool
	// Decides lists the columns that say whether a row counts at all.
	Decides []string
	// Where is SQL that the source table's rows must meet to count. Condition is the same, if it is simple enough.
	Where     string
	Condition *Condition
	// Joins is the SQL that leads from the source table to Match, the columns that a joined table's Key equals.
	Joins string
	Match []string
	// Upper is the number of the input that has the columns of Match, and UpperKey names them without their alias.
	Upper    int
	UpperKey []string
	// The rest are as in a schema.Dependency, and only a compiled topic has them. Key then ends with the columns that only
	// Predicate uses.
	Predicate, Alias     string
	Via                  []int
	ViaFilter            string
	Unlinked, Suppresses bool
}

// InputOf gives the input for a dependency of a compiled rule.
func InputOf(d schema.Dependency) Input {
	return Input{
		Table: d.Table, Key: d.Key, Uses: d.Uses, Decides: d.Decides, Where: d.Where,
		Joins: d.Joins, Match: schema.QualifyAll(d.UpperAlias, d.UpperKey), Upper: d.Upper, UpperKey: d.UpperKey,
		Predicate: d.Predicate, Alias: d.Alias, Via: d.Via, ViaFilter: d.ViaFilter, Unlinked: d.Unlinked, Suppresses: d.Suppresses,
	}
}
