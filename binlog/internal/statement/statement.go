// Package statement classifies the SQL text of binlog query events: which tables a statement touches, and whether it
// can change their values. It does not interpret the text, and where it is unsure it reports more tables, never fewer.
package statement

import "tailrace/internal/schema"

// A Kind is what a statement means to a reader of the binlog.
type Kind int

// The kinds. An XA PREPARE is Harmless, since the event that prepares is not a query event.
const (
	Harmless Kind = iota
	Begin
	Commit
	Rollback
	Savepoint
	RollbackTo
	XAStart
	XAEnd
	XACommit
	XARollback
	DDL
	DML
	Unknown
)

var kindNames = [...]string{"Harmless", "Begin", "Commit", "Rollback", "Savepoint", "RollbackTo",
	"XAStart", "XAEnd", "XACommit", "XARollback", "DDL", "DML", "Unknown"}

func (k Kind) String() string { return kindNames[k] }

// A Session is what the query event says of the connection that ran the statement.
type Session struct {
	Database                       string
	ANSIQuotes, NoBackslashEscapes bool
}

// A Statement is what Classify found. Names are spelled as in the text: the caller folds their case where the server does.
type Statement struct {
	Kind Kind
	// XID names an XA transaction as "gtridhex,bqualhex,formatid", in lower case.
	XID string
	// OpensTransaction marks CREATE TABLE ... START TRANSACTION, whose rows and commit follow.
	OpensTransaction bool
	// IfNotExists marks CREATE TABLE IF NOT EXISTS, which is logged even when the table was there and nothing happened.
	IfNotExists bool
	// Drops marks DROP TABLE, and a statement that has Databases.
	Drops bool
	// Truncates marks TRUNCATE TABLE.
	Truncates bool
	// Tables holds, once each: for DDL, the tables whose definition or rows may change; for DML, those that may be
	// written; for Unknown, every name that might be a table.
	Tables []Touch
	// Databases lose all their tables.
	Databases []string
	// Indirect marks a statement that may write tables that it does not name: SELECT f(), DO, CALL, and any DML or
	// CREATE TABLE ... SELECT that calls what may be a stored function. The text cannot reveal triggers or views.
	Indirect bool
}

// A Touch is what a statement may do to one table.
type Touch struct {
	Name schema.Name
	// Rows says that rows may appear, vanish or change wholesale. It is always set for DML and Unknown.
	Rows bool
	// Replaced are the columns whose values may differ although the definition looks the same afterwards:
	// added, dropped, both names of a rename, given AUTO_INCREMENT.
	Replaced []string
	// Modified are the columns redefined under the same name, or "*" for CONVERT TO CHARACTER SET.
	Modified []string
	// SameLayout is set when it is certain that no column, column order, primary, unique or foreign key changed, nor any row.
	SameLayout bool
}
