package retry

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/sequencer"
)

func TestOnlyARealFailureIsLogged(t *testing.T) {
	var log strings.Builder
	logger := zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(&log), zap.InfoLevel))
	Warn(logger, "reading", progress.ErrStreamDown)
	Warn(logger, "reading", fmt.Errorf("a page: %w", sequencer.ErrInvalidated))
	assert.Empty(t, log.String())
	Warn(logger, "reading", io.EOF)
	assert.Contains(t, log.String(), "reading failed; trying again")
}
