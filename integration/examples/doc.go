// Package examples tests the rules under docs/examples, from the very files that users read.
//
// Each example has four files under testdata:
//
//   - expected.sql selects its documents. A name in braces stands for the rule's own sql, its where, or one of its fields.
//   - one_row.sql has statements that each change one row of the example's data, and so change a document.
//   - many_rows.sql has statements that follow those, and change more.
//   - grow.sql adds a document for each row of the table numbers. The statements of one_row.sql affect none of them.
//     That table has the columns i, which starts at 1000, and fifth, which is i rounded down to a multiple of 5.
package examples
