package groups

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"tailrace/lagmon"
)

// A fullLog is held by the first of its indexes, until the group is reset.
type fullLog struct {
	recorder
	log        lagmon.Log
	indexes    []lagmon.Index
	servers    lagmon.Dependencies
	progresses bool
}

func (f *fullLog) Log() lagmon.Log                   { return f.log }
func (f *fullLog) Dependencies() lagmon.Dependencies { return f.servers }

func (f *fullLog) Indexes() ([]lagmon.Index, bool) {
	if f.progresses {
		f.indexes[0].Written++
	}
	return f.indexes, true
}

func (f *fullLog) Reset(_ context.Context, group, _ string, _ time.Time) ([]int64, error) {
	f.log = lagmon.Log{}
	return nil, f.note("reset " + group)
}

func TestOnlyABacklogThatStopsHealthyIndexesIsDropped(t *testing.T) {
	stepsAfter := func(change func(*fullLog)) []string {
		ok := lagmon.Health{OK: true}
		f := &fullLog{
			log: lagmon.Log{Waiting: "cap", HeldBy: "own"}, servers: lagmon.Dependencies{MySQL: ok, Engine: ok},
			indexes: []lagmon.Index{{Documents: lagmon.Lane{Group: "own", Topic: "t"}, Problem: "blocked"}, {}},
		}
		change(f)
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			NewGuard(nil, f, zap.NewNop()).DropStuckBacklogs(ctx, f, f, f)
		})
		return f.steps
	}
	assert.Equal(t, []string{"copy: true", "reset own", "copy: true"}, stepsAfter(func(*fullLog) {}))
	for name, change := range map[string]func(*fullLog){
		"the log has room":          func(f *fullLog) { f.log.Waiting = "" },
		"another group holds it":    func(f *fullLog) { f.log.HeldBy = "outside" },
		"the index is only paused":  func(f *fullLog) { f.indexes[0].Problem = "" },
		"some writes go through":    func(f *fullLog) { f.progresses = true },
		"every index is blocked":    func(f *fullLog) { f.indexes[1].Unusable = "blocked" },
		"the engine is unreachable": func(f *fullLog) { f.servers.Engine.OK = false },
		"MySQL is unreachable":      func(f *fullLog) { f.servers.MySQL.OK = false },
	} {
		assert.Empty(t, stepsAfter(change), name)
	}
}
