package cause

import "regexp"

// quotedSQL matches what MySQL and the SQL parser quote of a statement that they refuse, or of a constant in it.
var quotedSQL = regexp.MustCompile(`(?s)\b(near|value:) '.*'`)

// WithoutQuotedSQL makes the refusal of a rule fit for the status, which anyone may read. It keeps the names of tables
// and columns.
func WithoutQuotedSQL(text string) string { return quotedSQL.ReplaceAllString(text, "$1 '…'") }
