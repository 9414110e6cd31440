package wire

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/cause"
)

func TestOnlyHarmlessMessagesPassWhole(t *testing.T) {
	for _, c := range []struct {
		code          uint16
		message, want string
	}{
		{1411, "Incorrect string value: 'secret' for function uuid_to_bin", "Incorrect … value: '…' for function …"},
		{1064, "You have an error in your SQL syntax near 'secret')' at line 1", "near '…'"},
		{3616, "Longitude secret is out of range in function st_distance.", "left out"},
		{1267, "Illegal mix of collations (utf8mb3_bin,IMPLICIT) and (utf8mb4_bin,COERCIBLE) for operation '='", "utf8mb3_bin"},
	} {
		packet := append(binary.LittleEndian.AppendUint16([]byte{0xff}, c.code), "#HY000"+c.message...)
		err := fmt.Errorf("reading: %w", serverError(packet))
		assert.Equal(t, c.code, ErrorCode(err))
		assert.NotContains(t, cause.Explain(err), "secret")
		assert.Contains(t, cause.Explain(err), c.want)
		assert.Contains(t, cause.Explain(err), cause.FixPrefix)
		assert.Equal(t, fmt.Sprintf("reading: ERROR %d (HY000): %s", c.code, c.message), Reveal(err).Error())
		assert.Equal(t, c.code, ErrorCode(Reveal(err)))
	}
}
