package schema

// A Dependency is one way in which the rows of one table reach the documents of a rule. It is stored with the rule.
//
// A rule has a list of them, whose first is the root table. Each of the others is joined to an earlier one, its upper
// table, unless it is Unlinked. A table that a query uses twice, or joins by an OR, has several.
type Dependency struct {
	Table Name `json:"table"`
	// Columns are the names that the rule may read from the table. AllColumns stands for a *.
	Columns    []string `json:"columns,omitempty"`
	AllColumns bool     `json:"all_columns,omitempty"`
	// Decides lists the columns that can create a document by becoming NULL.
	Decides []string `json:"decides,omitempty"`
	// Where is, for the root table, a condition that each row with a document meets.
	Where string `json:"where,omitempty"`

	// Key lists the columns that the join compares. For the root table, it lists those of the id.
	Key []string `json:"key,omitempty"`
	// Upper is the number of the upper table. The first columns of Key equal its columns in UpperKey.
	Upper    int      `json:"upper,omitempty"`
	UpperKey []string `json:"upper_key,omitempty"`
	// Predicate is the rest of the join, as SQL. It calls the table Alias, and the upper table UpperAlias.
	Predicate  string `json:"predicate,omitempty"`
	Alias      string `json:"alias,omitempty"`
	UpperAlias string `json:"upper_alias,omitempty"`
	// Via is the number of the table whose rows a lookup finds, and Joins is the SQL that leads from there to the upper
	// table. Unless Via is the root table, the rows that are found are then looked up in their turn.
	Via   int    `json:"via,omitempty"`
	Joins string `json:"joins,omitempty"`

	// Unlinked is set if no join leads to the root table, so that a change may affect any document.
	Unlinked bool `json:"unlinked,omitempty"`
	// Suppresses is set if the table's rows can keep a document from existing, as under NOT EXISTS.
	Suppresses bool `json:"suppresses,omitempty"`
}
