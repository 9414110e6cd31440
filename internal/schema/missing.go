package schema

import "fmt"

// A MissingColumnError is a column that a rule depends on, and that its table no longer has.
type MissingColumnError struct {
	Table  Name
	Column string
}

func (e *MissingColumnError) Error() string {
	return fmt.Sprintf("column %q no longer exists in %s. To fix it: restore the column, or update the rule and restart Tailrace", e.Column, e.Table)
}
