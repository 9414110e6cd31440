package value

import (
	"slices"
	"strings"

	"tailrace/internal/schema"
)

// SameValues reports whether an ALTER from one definition of a column to the other is sure to leave every row's JSON
// as it was. For a generated column, that holds only if it does for the columns that the expression reads.
func SameValues(before, after *schema.Column) bool {
	if before.Name != after.Name || before.Kind != after.Kind || before.Generated != after.Generated ||
		before.Nullable && !after.Nullable || // NULLs become defaults
		!before.AutoIncrement && after.AutoIncrement { // zeros are numbered
		return false
	}
	switch before.Kind {
	case schema.Integer:
		if before.Unsigned == after.Unsigned {
			return after.Size >= before.Size
		}
		return before.Unsigned && after.Size > before.Size
	case schema.Bit:
		return after.Size == before.Size || before.Size > 1 && after.Size > before.Size
	case schema.Decimal:
		return after.Scale == before.Scale && after.Size >= before.Size && (before.Unsigned || !after.Unsigned)
	case schema.Text:
		return keepsCharacters(before, after) && holdsAsMuch(before, after)
	case schema.Binary:
		return holdsAsMuch(before, after) && (!before.Fixed || after.Size == before.Size)
	case schema.Enum, schema.Set:
		return keepsCharacters(before, after) && keepsLabels(before, after)
	}
	return before.Type == after.Type && before.Charset == after.Charset && before.SRID == after.SRID
}

func keepsCharacters(before, after *schema.Column) bool {
	return before.Charset == after.Charset || modernName(before.Charset) == "utf8mb3" && after.Charset == "utf8mb4"
}

func holdsAsMuch(before, after *schema.Column) bool {
	return before.Fixed == after.Fixed && after.Size >= before.Size && after.Octets >= before.Octets
}

func keepsLabels(before, after *schema.Column) bool {
	n := len(before.Labels)
	if before.LossyLabels || len(after.Labels) < n || !slices.Equal(before.Labels, after.Labels[:n]) {
		return false
	}
	if before.Collation == after.Collation {
		return true
	}
	// Rows are converted by label, and another collation may take two labels for one.
	seen := map[string]bool{}
	for _, label := range after.Labels {
		folded := strings.ToLower(label)
		if seen[folded] || !isASCII([]byte(label)) {
			return false
		}
		seen[folded] = true
	}
	return true
}
