package config

import (
	"encoding/json"
	"time"

	"tailrace/internal/schema"
)

// An Index is the rule for one search index. Its JSON form is stored, to notice a changed rule.
type Index struct {
	Name string `json:"name"`
	Shape
	// SQL is a query whose result stands in place of the table.
	SQL string `json:"sql,omitempty"`
	// Compiled is never in the file. It is filled in when a rule that needs it is checked against the database.
	Compiled *Compiled `json:"compiled,omitempty"`

	ID       []string                   `json:"id,omitempty"`
	Mapping  map[string]json.RawMessage `json:"mapping,omitempty"`
	Settings json.RawMessage            `json:"settings,omitempty"`
	Adopt    bool                       `json:"-"`
	// OriginFields is what the key origin gives.
	OriginFields OriginFields `json:"origin,omitzero"`
	// Routing names the top-level field whose value chooses each document's shard.
	Routing string `json:"routing,omitempty"`
	// Generated has the dotted paths of the fields that the engine adds or changes.
	Generated []string `json:"generated,omitempty"`
	// Aliases are further search names, with the prefix. They are not stored, since they change nothing in the index.
	Aliases []string `json:"-"`
}

// Compiled is what the analysis of a rule's SQL has found.
type Compiled struct {
	Dependencies []schema.Dependency `json:"dependencies"`
	// Views are those that the rule uses, as they were defined then.
	Views []*schema.Table `json:"views,omitempty"`
}

// A Shape says how a table's rows become JSON objects.
type Shape struct {
	// Database is the source's own unless the rule names another. Either may be a pattern with *.
	Database string            `json:"database"`
	Table    string            `json:"table"`
	Columns  []string          `json:"columns,omitempty"`
	Exclude  []string          `json:"exclude,omitempty"`
	Rename   map[string]string `json:"rename,omitempty"`
	Where    string            `json:"where,omitempty"`
	Fields   []Field           `json:"fields,omitempty"`
	Embeds   []Embed           `json:"embeds,omitempty"`
	// Optional names the columns that the table need not have.
	Optional []string `json:"optional,omitempty"`
	// HideSecrets leaves out the columns for which LooksSecret holds, also those that are added later.
	HideSecrets bool `json:"hide_secrets,omitempty"`
	// Origin locates this rule in the file, for errors that only the database can reveal.
	Origin Origin `json:"-"`
}

// A Field is computed by SQL over the row.
type Field struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

// An Embed puts rows of another table inside a document.
type Embed struct {
	Name string `json:"name"`
	Shape
	Through string `json:"through,omitempty"`
	Join    string `json:"join,omitempty"`
	Many    bool   `json:"many,omitempty"`
	Value   string `json:"value,omitempty"`
	Nested  bool   `json:"nested,omitempty"`
	Selection
}

// A Selection says which of the matching rows an embed gives, and in what form. The zero value gives them as they are.
type Selection struct {
	Aggregate string `json:"aggregate,omitempty"`
	Order     string `json:"order,omitempty"`
	Limit     int    `json:"limit,omitempty"`
	Distinct  bool   `json:"distinct,omitempty"`
	Key       string `json:"key,omitempty"`
	Required  bool   `json:"required,omitempty"`
	Ancestors string `json:"ancestors,omitempty"`
}

// Verify schedules comparisons of the indexes with MySQL.
type Verify struct {
	Every  time.Duration // 0 for never
	Rate   int           // documents a second; 0 for no limit
	Repair bool
}
