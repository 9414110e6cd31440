package catalog

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAnEntryThatTheReleaseWouldMisreadHasANewerFormat(t *testing.T) {
	assert.Equal(t, 1, (&Entry{Live: PhysicalIndex{Booleans: []string{"sold"}}}).StoredFormat())
	assert.Equal(t, 3, (&Entry{Live: PhysicalIndex{Points: []string{"location"}}}).StoredFormat())
}
