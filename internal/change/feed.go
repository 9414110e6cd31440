package change

import "tailrace/internal/schema"

// A Feed says what goes into one topic.
type Feed struct {
	Topic string
	// Taps[0] is the table whose rows the topic is keyed by. Further taps need KeysOnly.
	Taps []Tap
	// KeysOnly makes the topic carry "build this key again" in place of rows.
	KeysOnly bool
	// Alias is what the taps' Joins call the first table.
	Alias string
}

// A Tap is one table, or one pattern of tables, that a feed depends on.
type Tap struct {
	Table schema.Name
	// Key lists the columns that name a row: the table's own key by default. In a further tap they lead to the first.
	Key []string
	// Uses reports whether a change of this column matters.
	Uses func(column string) bool
	// Decides lists the columns that say whether a row counts at all.
	Decides []string
	// Where is SQL that the first table's rows must meet to count. Condition is the same, if it is simple enough.
	Where     string
	Condition *Condition
	// Joins extends the first table until it reaches Match, the columns that a further tap's Key equals.
	Joins string
	Match []string
	// Upper is the tap whose table has the columns of Match, and UpperKey names them without their alias.
	Upper    int
	UpperKey []string
}
