package kafka

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/queue/internal/record"
)

func TestJudgeStateTopic(t *testing.T) {
	t.Parallel()
	const defaults = "cleanup.policy=compact retention.ms=604800000 retention.bytes=-1 delete.retention.ms=86400000 max.message.bytes=1048588 "
	for given, want := range map[string]struct {
		refused  bool
		warnings int
	}{
		"":                              {},
		"retention.ms=1":                {},
		"cleanup.policy=delete":         {refused: true},
		"cleanup.policy=compact,delete": {refused: true},
		"cleanup.policy=compact,delete retention.ms=-1":              {},
		"cleanup.policy=delete retention.ms=-1":                      {warnings: 1},
		"cleanup.policy=delete retention.ms=-1 retention.bytes=1000": {refused: true},
		"delete.retention.ms=100 max.message.bytes=1000":             {warnings: 2},
	} {
		settings := map[string]string{}
		for each := range strings.FieldsSeq(defaults + given) {
			name, value, _ := strings.Cut(each, "=")
			settings[name] = value
		}
		warnings, err := judgeStateTopic("shop-state", settings)
		assert.Equal(t, want.refused, errors.Is(err, record.ErrInvalid), given)
		assert.Len(t, warnings, want.warnings, given)
	}
}
