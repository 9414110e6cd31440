package schema

import "fmt"

// IsNowAView follows a table's name in the problem of a job, if a view has taken that name.
const IsNowAView = " is a view, whose changes are not in the binlog"

// A MissingColumnError is a column that a rule depends on, and that its table no longer has.
type MissingColumnError struct {
	Table  Name
	Column string
}

func (e *MissingColumnError) Error() string {
	return fmt.Sprintf("column %q no longer exists in %s. To fix it: restore the column, or update the rule and run `tailrace reload`", e.Column, e.Table)
}
