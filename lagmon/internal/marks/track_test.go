package marks

import (
	"testing"
	"time"
)

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// observe admits a mark from the given second and shows the track one queue, all of it pulled.
func observe(track *Track, second int, appended, finished int64) {
	at := start.Add(time.Duration(second) * time.Second)
	track.Admit(Mark{Wait: Wait{Since: at}, Seq: uint64(second), At: at}, at)
	track.Observe(at, nil, Lane{{Appended: appended, Dispatched: appended, Pulled: appended, Finished: finished}}, Log{})
}

func TestReusedOffsetsKeepTheAgeAndCanBeReached(t *testing.T) {
	track := &Track{Limit: 8}
	observe(track, 1, 1000, 990)
	observe(track, 2, 5, 0)
	if waits, _ := track.Waits(); !waits[Index].Since.Equal(start.Add(time.Second)) {
		t.Fatalf("%+v", waits)
	}
	observe(track, 3, 5, 5)
	if !track.Acknowledged(3) {
		t.Fatal("the marks still wait for the old offsets")
	}
}

func TestARefreshCoversOnlyWhatPrecededIt(t *testing.T) {
	track := &Track{Limit: 8}
	observe(track, 1, 1, 1)
	observe(track, 2, 2, 1)
	receipt, _ := track.AwaitsRefresh()
	observe(track, 3, 2, 2)
	track.Refreshed(receipt, start, func(Stage, time.Duration) {})
	if waits, _ := track.Waits(); track.Pending() != 1 || !waits[Refresh].Since.Equal(start.Add(2*time.Second)) {
		t.Fatalf("%d marks are left: %+v", track.Pending(), waits)
	}
}
