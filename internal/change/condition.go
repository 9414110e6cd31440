package change

import "tailrace/internal/schema"

// A Condition is a `where` whose value follows from a row alone, where its columns have the right types.
type Condition struct {
	Test     Test
	Operands []*Condition // of And, Or and Not
	Column   string       // of the others
	Number   string       // that it is compared with: digits, with a sign and a fraction if need be
	// NeedsMySQL is set where MySQL's answer is not that of arithmetic.
	NeedsMySQL bool
}

// LackedBy names a column of the condition that a table does not have, or gives "".
func (c *Condition) LackedBy(table *schema.Table) string {
	for _, operand := range c.Operands {
		if column := operand.LackedBy(table); column != "" {
			return column
		}
	}
	if table.Find(c.Column) < 0 {
		return c.Column
	}
	return ""
}

// A Test is what a Condition does. And without operands is TRUE, and Or without any is FALSE.
type Test uint8

// The tests.
const (
	And Test = iota
	Or
	Not
	IsNull
	Less
	Equal
	Greater
)
