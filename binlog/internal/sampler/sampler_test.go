package sampler

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/binlog/internal/wire"
)

func TestBytesBehindSpanFiles(t *testing.T) {
	at := func(file string, offset uint64) wire.Position {
		return wire.Position{Server: "a", File: file, Offset: offset}
	}
	sizes := map[string]uint64{"b.1": 500, "b.2": 1000, "b.3": 2000, "b.4": 70}
	assert.EqualValues(t, 900+2000+50, bytesBetween(at("b.2", 100), at("b.4", 50), sizes))
	assert.EqualValues(t, 40, bytesBetween(at("b.4", 10), at("b.4", 50), nil))
	assert.EqualValues(t, 0, bytesBetween(at("b.4", 60), at("b.4", 50), nil))
	assert.EqualValues(t, -1, bytesBetween(at("b.2", 100), at("b.4", 50), nil))
}
