package errkind

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMarkKeepsTheText(t *testing.T) {
	err := Mark(errors.New("no such index"), os.ErrNotExist)
	assert.EqualError(t, err, "no such index")
	assert.ErrorIs(t, err, os.ErrNotExist)
	assert.NotErrorIs(t, err, os.ErrExist)
}
