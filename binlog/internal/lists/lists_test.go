package lists

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUnionLeavesASharedArrayAlone(t *testing.T) {
	shared := []int{1, 2, 9}
	assert.Equal(t, []int{1, 2, 3}, Union(shared[:2], []int{2, 3, 3}))
	assert.Equal(t, []int{1, 2, 9}, shared)
}
