package probes

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
)

type fakeServer struct{ err error }

func (s fakeServer) Ping(context.Context) error { return s.err }

type fakeEngine struct{}

func (fakeEngine) Ping(context.Context, string) error { return nil }
func (fakeEngine) AnsweredAt() time.Time              { return time.Time{} }

func TestTheDiskAndMovedTopicsCountOnlyInASource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := New(fakeServer{}, fakeEngine{}, filepath.Join(t.TempDir(), "missing", "probe"))
		stop := set.Start(t.Context())
		defer stop()
		time.Sleep(time.Minute)
		ok := lagmon.Health{OK: true}
		assert.Equal(t, lagmon.Dependencies{MySQL: ok, Engine: ok, Kafka: ok, Disk: ok}, set.Health())

		stopWatching := set.WatchSource(new(stages.Current), fakeServer{errors.New("connection refused")})
		defer stopWatching()
		time.Sleep(time.Minute)
		assert.Contains(t, set.Health().Kafka.Problem, "connection refused")
		assert.Contains(t, set.Health().Disk.Problem, "no such file")
	})
}
