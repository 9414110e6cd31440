package schema

// A Kind is a family of column types whose values are written alike.
type Kind string

// Every type of MySQL and MariaDB is one of these.
const (
	Integer   Kind = "integer"
	Year      Kind = "year"
	Bit       Kind = "bit"
	Decimal   Kind = "decimal"
	Float     Kind = "float"
	Double    Kind = "double"
	Text      Kind = "text"   // CHAR, VARCHAR, TEXT
	Binary    Kind = "binary" // BINARY, VARBINARY, BLOB
	Enum      Kind = "enum"
	Set       Kind = "set"
	Date      Kind = "date"
	DateTime  Kind = "datetime"
	Timestamp Kind = "timestamp"
	Time      Kind = "time"
	JSON      Kind = "json" // MariaDB's checked LONGTEXT too
	Point     Kind = "point"
	Geometry  Kind = "geometry" // every other spatial type
	Vector    Kind = "vector"
	UUID      Kind = "uuid"
	Inet      Kind = "inet" // INET4, INET6
)

// A Column is one column's definition.
type Column struct {
	Name     string `json:"name"`
	Kind     Kind   `json:"kind"`
	Type     string `json:"type"` // as the server spells it: "decimal(10,2) unsigned"
	Nullable bool   `json:"nullable,omitempty"`
	Unsigned bool   `json:"unsigned,omitempty"`
	// Size is the bytes of an Integer or Inet, the bits of a Bit, the digits of a Decimal,
	// and the most characters or bytes of a Text or Binary.
	Size int64 `json:"size,omitempty"`
	// Scale is the digits after the point, of a Decimal or of a time.
	Scale     int      `json:"scale,omitempty"`
	Fixed     bool     `json:"fixed,omitempty"` // CHAR or BINARY
	Charset   string   `json:"charset,omitempty"`
	Collation string   `json:"collation,omitempty"`
	Labels    []string `json:"labels,omitempty"`
	SRID      uint32   `json:"srid,omitempty"`
	Generated string   `json:"generated,omitempty"` // the expression

	// Octets is the most bytes of a column that has a length, in its own charset. The binlog states lengths so.
	Octets        int64 `json:"octets,omitempty"`
	AutoIncrement bool  `json:"auto_increment,omitempty"`
	// LossyLabels says that a "?" in Labels may stand for a character that the server would not show.
	LossyLabels bool `json:"lossy_labels,omitempty"`
	// RowEnd marks the declared end of a system-versioned row's life.
	RowEnd bool `json:"row_end,omitempty"`
	// HashedKeys counts MariaDB's long unique keys that begin with this column. Each adds a hidden column to the binlog.
	HashedKeys int `json:"hashed_keys,omitempty"`
}
