package sink

import (
	"testing"
	"testing/synctest"
	"time"

	"tailrace/indexer/internal/engine"
)

func TestReplicasAreAwaitedWhileTheyMayCome(t *testing.T) {
	unplaced, filling, started := engine.Health{Nodes: 2, Unassigned: 1}, engine.Health{Nodes: 2, Initializing: 1}, engine.Health{Nodes: 2}
	for name, c := range map[string]struct {
		bySecond []engine.Health // the last one lasts
		want     time.Duration
	}{
		"one node":              {[]engine.Health{{Nodes: 1, Unassigned: 1}}, 0},
		"placed after a moment": {[]engine.Health{unplaced, filling, filling, started}, 3 * time.Second},
		"slow to fill":          {[]engine.Health{filling, filling, filling, filling, filling, filling, filling, unplaced, filling, started}, 9 * time.Second},
		"never placed":          {[]engine.Health{unplaced}, 5 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := awaitReplicas(t.Context(), func() (engine.Health, error) {
				return c.bySecond[min(int(time.Since(began)/time.Second), len(c.bySecond)-1)], nil
			})
			if took := time.Since(began); err != nil || took != c.want {
				t.Errorf("%s: waited %v, want %v (%v)", name, took, c.want, err)
			}
		})
	}
}
