package topics

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/config"
)

func TestATopicIsNeededWhileAnyOfItsIndexesIsConfigured(t *testing.T) {
	usage := Usage{"shop.shared": {"gone", "kept"}, "shop.own": {"gone"}}
	settings := &config.Config{Indexes: []config.Index{{Name: "kept"}}}
	for topic, want := range map[string]bool{"shop.shared": true, "shop.shared.work": true, "shop.own": false, "shop.own.work": false, "shop.other": false} {
		assert.Equal(t, want, usage.Needs(settings, topic), topic)
	}
	assert.True(t, usage.Needs(&config.Config{Discover: &config.Discover{}}, "shop.own"), "without a file, any stored index may still be wanted")
}
