package snapshot

import (
	"io"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/assert"

	"tailrace/internal/schema"
)

func TestABadRowIsToldFromOtherRefusals(t *testing.T) {
	badRow, denied := markRefusal(&mysql.MyError{Code: 1690, State: "22003"}), markRefusal(&mysql.MyError{Code: 1142, State: "42000"})
	assert.ErrorIs(t, badRow, schema.ErrBadRow)
	assert.ErrorIs(t, denied, schema.ErrRefused)
	assert.NotErrorIs(t, denied, schema.ErrBadRow)
	assert.Equal(t, io.EOF, markRefusal(io.EOF))
}
