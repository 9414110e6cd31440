package pause

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// During an upgrade, indexers of release 51aad2c watch this key.
func TestReleasedPauseKey(t *testing.T) { assert.Equal(t, "pause/index", stateKey) }
